"""Everything that reads a benchmark's files: tables, photographs and downloads."""

from .audit import (
    conflicting_lineages,
    duplicate_photos,
    specimens_in_two_splits,
    unreadable_photos,
)
from .biointeract import load_biointeract, load_biointeract_retrieval
from .birdclef import load_birdclef
from .checklist_index import Checklist
from .class_folders import load_class_folders, load_classes, own_task
from .classes import with_distinct_names
from .custom import custom_loader
from .dataset import Dataset, Item, Listing, Loader, Loading, build_dataset
from .hints import build_with_hints
from .hub import download_dataset
from .inquire import load_inquire
from .labels import names_of
from .multispecies import load_multispecies, load_steering
from .observations import load_fungiclef, load_snakeclef
from .pairs import pair_up
from .photo_table import load_photo_table
from .photos import Editor, Missing, PhotoError, Photos, read_photo
from .plots import load_geolifeclef, load_plantclef
from .regrouping import for_probing, with_choices, with_views
from .replies_file import read_replies
from .score_table import read_scores
from .submissions import SUBMISSIONS, Submission
from .tables import header_of, read_table, unique_rows
from .terraincognita import load_terraincognita
from .text_files import read_lines, read_text, read_toml
from .wildvision import load_beluga, load_fishnet, load_iwildcam, load_kabr, load_mammalnet

__all__ = [
    "SUBMISSIONS",
    "Checklist",
    "Dataset",
    "Editor",
    "Item",
    "Listing",
    "Loader",
    "Loading",
    "Missing",
    "PhotoError",
    "Photos",
    "Submission",
    "build_dataset",
    "build_with_hints",
    "conflicting_lineages",
    "custom_loader",
    "download_dataset",
    "duplicate_photos",
    "for_probing",
    "header_of",
    "load_beluga",
    "load_biointeract",
    "load_biointeract_retrieval",
    "load_birdclef",
    "load_class_folders",
    "load_classes",
    "load_fishnet",
    "load_fungiclef",
    "load_geolifeclef",
    "load_inquire",
    "load_iwildcam",
    "load_kabr",
    "load_mammalnet",
    "load_multispecies",
    "load_photo_table",
    "load_plantclef",
    "load_snakeclef",
    "load_steering",
    "load_terraincognita",
    "names_of",
    "own_task",
    "pair_up",
    "read_lines",
    "read_photo",
    "read_replies",
    "read_scores",
    "read_table",
    "read_text",
    "read_toml",
    "specimens_in_two_splits",
    "unique_rows",
    "unreadable_photos",
    "with_choices",
    "with_distinct_names",
    "with_views",
]
