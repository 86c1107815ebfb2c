"""Retrieval scores: means over queries."""

import math
from collections import defaultdict
from collections.abc import Iterable

import numpy as np

from ..stats import Share, Statistic, consistency
from .interactions import REVERSAL_OF, TRUE_WORDINGS
from .searches import Search, searches
from .sheet import Sheet

TOP, HIT_WITHIN = 50, 10

Values = dict[str, float]


def inquire_metrics(sheet: Sheet) -> dict[str, Statistic]:
    """AP, nDCG and MRR over each query's own candidates, overall and by supercategory."""
    rated = []
    for search in searches(sheet):
        ranking = search.ranking()
        values = {
            "ap": ranking.threshold_average_precision(),
            "ndcg": ranking.ndcg(),
            "mrr": ranking.reciprocal_rank(),
        }
        rated.append((search.cluster, values | _under(search.tags["topic"].lower(), values)))
    return _means(["ap", "ndcg", "mrr"], rated)


def biointeract_retrieval_metrics(sheet: Sheet) -> dict[str, Statistic]:
    """AP@50, MRR and the hit rate at 10 over the five true wordings, Consistency@50 among those
    wordings, and how often a triplet's photos fit it better than its reversal (0.5 is blind)."""
    triplets: defaultdict[str, dict[str, Search]] = defaultdict(dict)
    for search in searches(sheet):
        triplets[search.tags["group"]][search.tags["wording"]] = search
    rated: list[tuple[int, Values]] = []
    for worded in triplets.values():
        cluster = next(iter(worded.values())).cluster
        true = {wording: worded[wording] for wording in TRUE_WORDINGS if wording in worded}
        for wording, search in true.items():
            ranking = search.ranking()
            values = {
                "ap": ranking.average_precision(TOP),
                "mrr": ranking.reciprocal_rank(),
                "hit_rate": ranking.hit_rate(HIT_WITHIN),
            }
            rated.append((cluster, values | _under(wording, values)))
        spread = consistency([search.scores for search in true.values()], TOP)
        rated.append(
            (cluster, _under("consistency", dict(zip(["mean", "sd", "min"], spread, strict=True))))
        )
        rated += [
            (cluster, {"direction/preference": _preference(worded[wording], worded[reversal])})
            for wording, reversal in REVERSAL_OF.items()
            if wording in worded and reversal in worded
        ]
    return _means(["ap", "mrr", "hit_rate", "direction/preference"], rated)


def _preference(true: Search, reversal: Search) -> float:
    gaps = (true.scores - reversal.scores)[true.relevant]
    gaps = gaps[~np.isnan(gaps)]
    return float((1 + np.sign(gaps).mean()) / 2) if len(gaps) else math.nan


def _under(prefix: str, values: Values) -> Values:
    return {f"{prefix}/{name}": value for name, value in values.items() if prefix}


def _means(always: list[str], rated: Iterable[tuple[int, Values]]) -> dict[str, Statistic]:
    """A value that is undefined for a query is left out of its mean."""
    columns: dict[str, list[tuple[float, int]]] = {name: [] for name in always}
    for cluster, values in rated:
        for name, value in values.items():
            if not math.isnan(value):
                columns.setdefault(name, []).append((value, cluster))
    return {
        name: Share([value for value, _ in column], np.array([c for _, c in column], np.int64))
        for name, column in columns.items()
    }
