"""Metrics of a ranking. None of them depends on the order in which tied scores are given."""

import math
from itertools import combinations
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from .intervals import Floats


class _Places(NamedTuple):
    """Arrays that describe, for each position in the ranking, the block of ties that it is in."""

    start: Floats
    size: Floats
    hits: Floats
    hits_before: Floats


class Ranking:
    """Items in the order of their scores, with the measures of how good that order is."""

    def __init__(self, scores: ArrayLike, relevant: ArrayLike, total: int | None = None) -> None:
        """`total` counts the relevant items, if some are not among those scored."""
        values = -np.asarray(scores, dtype=np.float64)
        _, block, sizes = np.unique(values, return_inverse=True, return_counts=True)
        hits = np.bincount(block, np.asarray(relevant, dtype=np.float64), len(sizes))
        per_block = (np.cumsum(sizes) - sizes, sizes, hits, np.cumsum(hits) - hits)
        self._at = _Places(*(np.repeat(column, sizes).astype(np.float64) for column in per_block))
        self._place = np.arange(1.0, len(values) + 1)
        self.total = round(hits.sum()) if total is None else total

    def average_precision(self, k: int) -> float:
        """Precision summed at each hit in the top k, over min(relevant, k), averaged over all
        orders of ties. It is 0 when nothing is relevant."""
        at = self._at
        others = (self._place - at.start - 1) * (at.hits - 1) / np.maximum(at.size - 1, 1)
        precision = (at.hits_before + 1 + others) / self._place
        return float((at.hits / at.size * precision)[:k].sum() / max(1, min(self.total, k)))

    def threshold_average_precision(self) -> float:
        """Average precision over thresholds, or NaN when nothing is relevant.

        Every hit in a tie gets the precision at the end of the tie.
        """
        at = self._at
        precision = (at.hits_before + at.hits) / (at.start + at.size)
        most = min(self.total, len(self._place))
        return float((at.hits / at.size * precision).sum() / most) if most else math.nan

    def ndcg(self) -> float:
        discount = 1 / np.log2(self._place + 1)
        ideal = discount[: self.total].sum()
        return float((self._at.hits / self._at.size * discount).sum() / ideal) if ideal else 0.0

    def reciprocal_rank(self) -> float:
        return float((self._first_hit() / self._place).sum())

    def hit_rate(self, k: int) -> float:
        """The chance that the top k holds any hit."""
        return min(1.0, float(self._first_hit()[:k].sum()))

    def _first_hit(self) -> Floats:
        """For each position, the chance that the first hit is there, over all orders of ties."""
        at = self._at
        chance = np.minimum(1, at.hits / (at.start + at.size - self._place + 1))
        none_before = np.cumprod(np.concatenate([[1], 1 - chance]))[:-1]
        first: Floats = none_before * chance
        return first


def consistency(score_lists: list[Floats], k: int) -> tuple[float, float, float]:
    """The mean, population SD and minimum of the top-k overlap between pairs of rankings.

    A NaN score marks an item that is not in that ranking.
    """
    tops = [_chance_in_top(scores, k) for scores in score_lists]
    shares = [
        a @ b / min(a.sum(), b.sum()) for a, b in combinations(tops, 2) if a.any() and b.any()
    ]
    if not shares:
        return math.nan, math.nan, math.nan
    return float(np.mean(shares)), float(np.std(shares)), float(min(shares))


def _chance_in_top(scores: Floats, k: int) -> Floats:
    held = np.sort(scores[~np.isnan(scores)])
    if not len(held):
        return np.zeros(len(scores))
    cut = held[-min(k, len(held))]
    above, tied = scores > cut, scores == cut
    chance: Floats = above + tied * (min(k, len(held)) - above.sum()) / tied.sum()
    return chance
