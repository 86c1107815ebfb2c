"""The score of all the samples outside a slice, found by subtracting the slice from the whole.

Scoring the rest afresh takes a pass over every sample for each slice. Subtracting takes a pass over
the slice alone, but is right only if each sample counts the same among any other samples.
"""

import math
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from .intervals import Estimate, Floats
from .statistics import Combined, Difference, MacroF1, Share, Statistic, newcombe_interval, ratio


class PartScore(NamedTuple):
    """What is tested of a slice, or of the samples outside it."""

    value: float
    size_independent: Estimate

    @classmethod
    def of(cls, score: Statistic) -> "PartScore":
        return cls(score.value(), score.size_independent().estimate())


def subtracting_from(whole: Statistic) -> Callable[[Any], PartScore] | None:
    """Make the function from a slice's score to the rest's, if this kind of score allows that."""
    if isinstance(whole, MacroF1):
        accuracy_without = _estimator(whole.size_independent())
        return lambda own: PartScore(
            whole.value_without(own), accuracy_without(own.size_independent())
        )
    if not all(isinstance(leaf, Share) for leaf in _leaves(whole)):
        return None
    estimate_without = _estimator(whole)

    def rest_of(own: Statistic) -> PartScore:
        estimate = estimate_without(own)
        return PartScore(math.nan if estimate.value is None else estimate.value, estimate)

    return rest_of


def _estimator(whole: Statistic) -> Callable[[Any], Estimate]:
    """Make the function from a slice's score to the rest's estimate, for a formula of shares."""
    tallies = _Tallies(whole)
    if not isinstance(whole, Difference):
        return tallies.estimate_without
    first, second = map(_estimator, whole.parts)

    def estimate_without(own: Difference) -> Estimate:
        both = tallies.estimate_without(own)
        low, high = newcombe_interval(first(own.parts[0]), second(own.parts[1]))
        return Estimate(both.value, low, high, both.n, both.clusters)

    return estimate_without


class _Tallies:
    """A formula of shares, with the hits and the samples that each cluster gives each share.

    Clusters with equal tallies are of one kind, and the jackknife leaves out each kind only once.
    There are few kinds however many clusters there are.
    """

    def __init__(self, whole: Statistic) -> None:
        self._whole = whole
        self._kinds, self._kind_of, self._repeats = np.unique(
            _by_cluster(whole), axis=1, return_inverse=True, return_counts=True
        )

    def estimate_without(self, own: Statistic) -> Estimate:
        touched = self._kind_of.ravel()[self._whole.present.searchsorted(own.present)]
        untouched = self._repeats - np.bincount(touched, minlength=len(self._repeats))
        kinds = np.hstack([self._kinds, self._kinds[:, touched] - _by_cluster(own)])
        repeats = np.concatenate([untouched, np.ones_like(touched)])
        are_left = (repeats > 0) & (kinds[-1] > 0)
        kinds, repeats = kinds[:, are_left], repeats[are_left]
        totals, clusters = kinds @ repeats, int(repeats.sum())
        value = float(_from_tallies(self._whole, iter(totals)))
        if math.isnan(value):
            return Estimate(None, None, None, int(totals[-1]), clusters)
        low, high = None, None
        if clusters > 1:
            left_out = _from_tallies(self._whole, iter(totals[:, None] - kinds))
            low, high = self._whole.jackknife_interval(value, left_out, repeats)
        return Estimate(value, low, high, int(totals[-1]), clusters)


def _leaves(score: Statistic) -> Iterator[Any]:
    """The scores that a score is combined from, in order, or else that score itself."""
    if isinstance(score, Combined):
        for part in score.parts:
            yield from _leaves(part)
    else:
        yield score


def _by_cluster(score: Statistic) -> Floats:
    """A column for each cluster present: each share's hits and samples, and last all samples."""

    def summed(part: Statistic, weights: Floats | None = None) -> Any:
        return np.bincount(score.present.searchsorted(part.clusters), weights, len(score.present))

    rows = [row for share in _leaves(score) for row in (summed(share, share.hits), summed(share))]
    return np.array([*rows, summed(score)], np.float64)


def _from_tallies(score: Statistic, rows: Iterator[Floats]) -> Floats:
    """Apply a score's formula to rows of tallies, which are in the order of `_by_cluster`."""
    if isinstance(score, Combined):
        return score.formula(*(_from_tallies(part, rows) for part in score.parts))
    return ratio(next(rows), next(rows))
