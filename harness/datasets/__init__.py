"""From what a loader lists to the samples that are asked. No benchmark is named here."""

from .audit import (
    conflicting_lineages,
    duplicate_photos,
    garbled_labels,
    specimens_in_two_splits,
    unreadable_photos,
)
from .classes import (
    categories,
    is_below_species,
    spellings,
    with_distinct_names,
    with_merged_labels,
)
from .custom import custom_loader
from .dataset import Dataset, Item, Listing, LoadContext, Loader, Purpose, build_dataset
from .hints import build_with_hints, with_views
from .hub import download_dataset
from .labels import (
    CONTEXT,
    CONTEXT_ALIASES,
    check_labels,
    cluster_of,
    context_of,
    meaning_of,
    names_of,
    report_unmatched,
    target_of,
)
from .replies_file import read_replies
from .score_table import read_scores
from .submissions import ScoreSubmission, SetSubmission, Submission, class_id, class_ids
