"""How far down the ranks a model goes, and at which rank it goes wrong."""

import numpy as np

from ..parsing.lineage_format import LINEAGE
from ..stats.statistics import Combined, Statistic, ratio
from ..taxa.ranks import ALL_RANKS
from .metric import Metric
from .ranks import SPLITS, Names
from .scored_samples import ScoredSamples
from .terms import Term


def hierarchy_metrics(scored: ScoredSamples) -> dict[str, Statistic]:
    """How far down the ranks a model goes, and at which rank it goes wrong.

    A model can err by naming more than it knows or by stopping too early, and these scores tell the
    two apart. `SPLIT` is `known` or `novel`.

    - `commitment/over`: the share of novel samples that are given a species.
    - `commitment/needless_abstention`: the share of labelled samples whose answer is Unknown at
      some rank that has a label.
    - `hierarchy/SPLIT/precision`: the right names as a share of the names given, pooled over all
      labelled ranks.
    - `hierarchy/SPLIT/recall`: the right names as a share of the labels, pooled in the same way.
      Stopping early costs only recall, and a wrong name costs both.
    - `hierarchy/SPLIT/depth`: the mean share of the ranks that are named without a gap, from the
      top down.
    - `first_error/SPLIT/RANK`: the share of samples whose highest wrong name is at that rank.
    - `first_error/SPLIT/none`: the share of samples with no wrong name at any labelled rank.
    """
    names = Names.of(scored)
    labelled, named = names.labelled, names.predicted.astype(bool)
    right, abstained = names.right, names.abstained
    wrong = labelled & named & ~right
    in_split = {split: scored.splits == split for split in SPLITS}
    share = scored.share_among
    scores: dict[str, Statistic] = {
        "commitment/over": share(named[:, -1], in_split["novel"] & ("species" in scored.ranks)),
        "commitment/needless_abstention": share((labelled & abstained).any(1), labelled.any(1)),
    }
    for split, rows in in_split.items():
        has_label = rows & labelled.any(1)
        hits = share(right.mean(1), has_label)
        for name, counted in (("precision", right | wrong), ("recall", labelled)):
            total = share(counted.mean(1), has_label)
            scores[f"hierarchy/{split}/{name}"] = Combined(
                ratio, hits, total, clusters=hits.clusters
            )
        scores[f"hierarchy/{split}/depth"] = share(named.cumprod(1).mean(1), rows)
        first = np.where(wrong.any(1), wrong.argmax(1), len(scored.ranks))
        for place, rank in enumerate([*scored.ranks, "none"]):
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
        is_additive=True,
        lower_is_better=("commitment/*", *(f"first_error/*/{rank}" for rank in ALL_RANKS)),
    )
]
