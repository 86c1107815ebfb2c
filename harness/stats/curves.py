"""Scores that sweep a threshold over a confidence: AUROC, average precision, calibration and more.

A formula takes the distinct confidences, highest first, and how many misses and hits have each.
The counts may have a further axis, of resamples.
"""

from collections.abc import Callable
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from .intervals import Floats
from .statistics import Ints, Statistic, ratio

Formula = Callable[[Floats, Floats, Floats], Floats]

CALIBRATION_BINS = 10
_CELLS_AT_ONCE = 2_000_000


class Curve(Statistic):
    """A score that a formula makes from the hits and misses at each level of confidence."""

    def __init__(
        self, formula: Formula, scores: ArrayLike, hits: ArrayLike, clusters: Ints
    ) -> None:
        self._formula, self.clusters = formula, clusters
        self._scores, self._hits = np.asarray(scores, np.float64), np.asarray(hits, bool)
        self.levels = np.unique(self._scores)[::-1]

    def counts(self) -> list[Floats]:
        """The number of misses, and the number of hits, at each level of confidence."""
        places = np.searchsorted(-self.levels, -self._scores)
        tallies = (
            np.bincount(places, self._hits == hit, len(self.levels)) for hit in (False, True)
        )
        return [tally.astype(np.float64) for tally in tallies]

    def value(self) -> float:
        return float(self._formula(self.levels, *self.counts())) if len(self.levels) else np.nan

    def left_out(self, size: int) -> Floats:
        if not len(self.levels):
            return np.full(size, np.nan)
        tallies, step = self._tallies(self.levels, size), max(1, _CELLS_AT_ONCE // len(self.levels))
        parts = (
            self._formula(
                self.levels, *(t.sum(1)[:, None] - t[:, at : at + step].toarray() for t in tallies)
            )
            for at in range(0, size, step)
        )
        return np.concatenate(list(parts))

    def permuted(self, other: Self, permutations: Floats) -> tuple[Floats, Floats]:
        blocks = np.array_split(permutations, 1 + len(permutations) // 1200)  # To bound the memory.
        ours, theirs = zip(*(self._permuted_block(other, block) for block in blocks), strict=True)
        return np.concatenate(ours), np.concatenate(theirs)

    def _permuted_block(self, other: Self, permutations: Floats) -> tuple[Floats, Floats]:
        levels = np.union1d(self.levels, other.levels)[::-1]
        ours, theirs = (curve._tallies(levels, permutations.shape[1]) for curve in (self, other))
        moved = [(b - a) @ permutations.T for a, b in zip(ours, theirs, strict=True)]
        return (
            self._formula(
                levels, *(t.sum(1)[:, None] + m for t, m in zip(ours, moved, strict=True))
            ),
            self._formula(
                levels, *(t.sum(1)[:, None] - m for t, m in zip(theirs, moved, strict=True))
            ),
        )

    def _tallies(self, levels: Floats, size: int) -> list[Any]:
        """The misses and the hits, each as a sparse matrix of levels by clusters."""
        from scipy.sparse import csc_array

        cells = np.searchsorted(-levels, -self._scores), self.clusters
        return [
            csc_array((1.0 * (self._hits == kind), cells), (len(levels), size))
            for kind in (False, True)
        ]


class Auroc(Curve):
    """The area under the ROC curve. It counts pairs, which stays quick with many levels."""

    def __init__(self, scores: ArrayLike, hits: ArrayLike, clusters: Ints) -> None:
        super().__init__(auroc, scores, hits, clusters)

    def left_out(self, size: int) -> Floats:
        hit, clusters = self._hits, self.clusters
        level = np.searchsorted(self.levels[::-1], self._scores)
        offset = clusters * len(self.levels)  # Separates the clusters' levels.
        wins = _below(level[hit], level[~hit])
        losses = hit.sum() - _below(level[~hit], level[hit])
        rivals = (offset + level)[~hit]
        within = _below((offset + level)[hit], rivals) - _below(offset[hit] - 0.5, rivals)
        pairs_lost = np.bincount(clusters[hit], wins - within, size)
        pairs_lost = pairs_lost + np.bincount(clusters[~hit], losses, size)
        hits, misses = (k.sum() - np.bincount(clusters[k], minlength=size) for k in (hit, ~hit))
        return ratio(wins.sum() - pairs_lost, hits * misses)


def _below(values: Any, others: Any) -> Floats:
    """How many of the others lie below each value; a tie counts half."""
    ordered = np.sort(others)
    count: Floats = (ordered.searchsorted(values) + ordered.searchsorted(values, "right")) / 2
    return count


def auroc(levels: Floats, misses: Floats, hits: Floats) -> Floats:
    """The chance that a hit outscores a miss; a tie counts half."""
    return ratio((misses * (hits.cumsum(0) - hits / 2)).sum(0), misses.sum(0) * hits.sum(0))


def average_precision(levels: Floats, misses: Floats, hits: Floats) -> Floats:
    """The precision at each hit, averaged over the hits. It is NaN without both hits and misses."""
    precision = hits.cumsum(0) / np.maximum((hits + misses).cumsum(0), 1)
    return ratio((hits * precision).sum(0), hits.sum(0) * (misses.sum(0) > 0))


def false_positives_at_95(levels: Floats, misses: Floats, hits: Floats) -> Floats:
    """The share of misses let in by the highest threshold that admits 95% of the hits."""
    still_short = hits.cumsum(0) - hits < 0.95 * hits.sum(0) - 1e-9
    return ratio((misses * still_short).sum(0), misses.sum(0) * (hits.sum(0) > 0))


def area_under_risk(levels: Floats, misses: Floats, hits: Floats) -> Floats:
    """The error rate among the answers kept, averaged over how many are kept, surest first."""
    counts = hits + misses
    risk = misses.cumsum(0) / np.maximum(counts.cumsum(0), 1)
    return ratio((counts * risk).sum(0), counts.sum(0))


def calibration_error(levels: Floats, misses: Floats, hits: Floats) -> Floats:
    """The gap between confidence and accuracy in each bin, weighted by the bin's size."""
    bins = in_bins(levels)
    return ratio(
        np.abs((bins * levels) @ (hits + misses) - bins @ hits).sum(0), (hits + misses).sum(0)
    )


def in_bins(levels: Floats) -> Floats:
    """A matrix with a row for each calibration bin, and a 1 for each level in that bin."""
    edges = np.linspace(0, 1, CALIBRATION_BINS + 1)[1:-1]
    marks: Floats = 1.0 * (np.searchsorted(edges, levels) == np.arange(CALIBRATION_BINS)[:, None])
    return marks
