"""How far down the ranks a model goes, and where it goes wrong. None of this needs a confidence."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..parsing.lineage import LINEAGE
from ..stats.statistics import Combined, Share, Statistic, ratio
from ..taxa.lineage import read_lineage
from ..taxa.ranks import RANKS
from .metric import Metric
from .ranks import SPLITS
from .sheet import Sheet


def hierarchy_metrics(sheet: Sheet) -> dict[str, Statistic]:
    """Precision and recall pool the names at all labelled ranks: stopping early costs only
    recall, and a wrong name costs both. Depth is the share of the four ranks named in a row."""
    truths = [[field.value for field in read_lineage(row.sample.target).values()] for row in sheet]
    answers = [[row.answer.fields[rank] for rank in RANKS] for row in sheet]
    true = np.array(truths, object).reshape(-1, len(RANKS))
    said = np.array([[f.value for f in fields] for fields in answers], object).reshape(true.shape)
    withheld = np.array([[f.status == "abstained" for f in x] for x in answers], bool).reshape(
        true.shape
    )
    labelled, named = true.astype(bool), said.astype(bool)
    right, wrong = labelled & (true == said), labelled & named & (true != said)
    in_split = {
        split: np.array([row.sample.split == split for row in sheet], bool) for split in SPLITS
    }

    def share(values: NDArray[Any], rows: Any) -> Share:
        return Share(values[rows], sheet.clusters[rows])

    scores: dict[str, Statistic] = {
        "commitment/over": share(named[:, -1], in_split["novel"]),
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
        first = np.where(wrong.any(1), wrong.argmax(1), len(RANKS))
        for place, rank in enumerate([*RANKS, "none"]):
            scores[f"first_error/{split}/{rank}"] = share(first == place, rows)
    return scores


PARTS = [
    Metric(
        "hierarchy",
        hierarchy_metrics,
        reads=(LINEAGE.kind,),
        splits=SPLITS,
        lower_is_better=("commitment/*", *(f"first_error/*/{rank}" for rank in RANKS)),
        only_in_json=("first_error/*",),
    )
]
