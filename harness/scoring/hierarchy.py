"""How far down the ranks a model goes, and where it goes wrong. None of this needs a confidence."""

import numpy as np

from ..parsing.frames import LINEAGE
from ..stats.statistics import Combined, Statistic, ratio
from ..taxa.ranks import ALL_RANKS
from .metric import Metric
from .ranks import SPLITS, Names
from .sheet import Sheet
from .terms import Term


def hierarchy_metrics(sheet: Sheet) -> dict[str, Statistic]:
    """Precision and recall pool the names at all labelled ranks: stopping early costs only
    recall, and a wrong name costs both. Depth is the share of the ranks named in a row."""
    names = Names.of(sheet)
    labelled, named = names.labelled, names.said.astype(bool)
    right, withheld = names.right, names.withheld
    wrong = labelled & named & ~right
    in_split = {split: sheet.splits == split for split in SPLITS}
    share = sheet.share_among
    scores: dict[str, Statistic] = {
        "commitment/over": share(named[:, -1], in_split["novel"] & ("species" in sheet.ranks)),
        "commitment/needless_abstention": share((labelled & withheld).any(1), labelled.any(1)),
    }
    for split, rows in in_split.items():
        scored = rows & labelled.any(1)
        hits = share(right.mean(1), scored)
        for name, counted in (("precision", right | wrong), ("recall", labelled)):
            total = share(counted.mean(1), scored)
            scores[f"hierarchy/{split}/{name}"] = Combined(
                ratio, hits, total, clusters=hits.clusters
            )
        scores[f"hierarchy/{split}/depth"] = share(named.cumprod(1).mean(1), rows)
        first = np.where(wrong.any(1), wrong.argmax(1), len(sheet.ranks))
        for place, rank in enumerate([*sheet.ranks, "none"]):
            scores[f"first_error/{split}/{rank}"] = share(first == place, rows)
    return scores


_TERMS = {
    "commitment/over": Term(
        "Invented species", "The share of novel photos that are given a species."
    ),
    "commitment/needless_abstention": Term(
        "Needless Unknown", "The share of photos left Unknown at a rank that has a label."
    ),
    "hierarchy/{split}/precision": Term(
        "Precision over ranks ({split})",
        "The share of the names given, at any labelled rank, that are right.",
    ),
    "hierarchy/{split}/recall": Term(
        "Recall over ranks ({split})", "The share of the labels, at any rank, that are given."
    ),
    "hierarchy/{split}/depth": Term(
        "Depth ({split})", "The share of the ranks that are named in a row, from the top."
    ),
    "first_error/{split}/none": Term(
        "No wrong name ({split})",
        "The share of photos that get no wrong name at any labelled rank.",
    ),
    "first_error/{split}/{rank}": Term(
        "First wrong at {rank} ({split})",
        "The share of photos whose first wrong name is at this rank.",
    ),
}
PARTS = [
    Metric(
        "hierarchy",
        hierarchy_metrics,
        _TERMS,
        reads=(LINEAGE.kind,),
        splits=SPLITS,
        lower_is_better=("commitment/*", *(f"first_error/*/{rank}" for rank in ALL_RANKS)),
    )
]
