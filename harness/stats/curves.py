"""Scores of a confidence: AUROC, average precision, calibration and more.

Each sample has a confidence, and is a hit or a miss. The distinct confidences are called levels.
There may be as many levels as samples, so nothing here builds a table of levels by clusters or by
permutations.
"""

import math
from abc import abstractmethod
from collections.abc import Iterator
from itertools import groupby
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from .intervals import Floats, Ints
from .permutations import Permutations
from .statistics import Statistic, ratio, runs_of

CALIBRATION_BINS = 10

_ALMOST_NONE = 1e-300
"""A count of samples starts here and not at 0, so that it is always safe to divide by."""


def counts_by_level(scores: ArrayLike, hits: ArrayLike) -> tuple[Floats, Floats, Floats]:
    """The levels, highest first, and the number of misses and of hits at each."""
    negated, places = np.unique(-np.asarray(scores, np.float64), return_inverse=True)
    is_hit = np.asarray(hits, bool)
    counts = np.array([np.bincount(places, kind) for kind in (~is_hit, is_hit)], np.float64)
    return -negated, counts[0], counts[1]


def calibration_bins(scores: Floats) -> Ints:
    """The number of the calibration bin that each confidence falls in."""
    return np.searchsorted(np.linspace(0, 1, CALIBRATION_BINS + 1)[1:-1], scores)


class CalibrationError(Statistic):
    """The gap between confidence and accuracy in each bin, weighted by the bin's size."""

    def __init__(self, scores: ArrayLike, hits: ArrayLike, clusters: Ints) -> None:
        stated, self.clusters = np.asarray(scores, np.float64), clusters
        self._bins, self._gaps = calibration_bins(stated), stated - np.asarray(hits, bool)

    def value(self) -> float:
        gaps = np.bincount(self._bins, self._gaps)
        return float(ratio(np.abs(gaps).sum(), len(self.clusters)))

    def left_out(self, size: int) -> Floats:
        tallies = self._tallies(size)
        return self._from_totals(tallies.sum(1, keepdims=True) - tallies)

    def permuted(self, other: Self, permutations: Permutations) -> tuple[Floats, Floats]:
        size = permutations.clusters
        ours, theirs = permutations.totals(self._tallies(size), other._tallies(size))
        return self._from_totals(ours), self._from_totals(theirs)

    def _tallies(self, size: int) -> Floats:
        """A column for each cluster: its summed gap in each bin, and last its number of samples."""
        gaps = np.bincount(self._bins * size + self.clusters, self._gaps, CALIBRATION_BINS * size)
        counts = np.bincount(self.clusters, minlength=size)
        return np.vstack([gaps.reshape(-1, size), counts], dtype=np.float64)

    @staticmethod
    def _from_totals(totals: Floats) -> Floats:
        return ratio(np.abs(totals[:-1]).sum(0), totals[-1])


class _Sweep(Statistic):
    """The mean, over some of the samples, of a rate with the threshold at each one's confidence."""

    _averaged_over: tuple[bool, ...]
    """Whether the mean is over the misses (False), the hits (True) or both."""

    def __init__(self, scores: ArrayLike, hits: ArrayLike, clusters: Ints) -> None:
        self._scores, self._hits = np.asarray(scores, np.float64), np.asarray(hits, bool)
        self.clusters = clusters
        negated, self._places = np.unique(-self._scores, return_inverse=True)
        self._levels = len(negated)

    @abstractmethod
    def _rate(self, kept: Floats, kept_hits: Floats, tied_hits: Any, all_hits: Any) -> Any:
        """The rate at a threshold that keeps so many samples and hits.

        `tied_hits` are the hits that lie exactly on the threshold, which are among those kept.
        """

    def _divisor(self, misses: Any, hits: Any) -> Any:
        """What the summed rates are divided by. It is 0 where the score is undefined."""
        return (hits if True in self._averaged_over else misses) * (misses * hits > 0)

    def value(self) -> float:
        return self._value_of(self._places, self._hits)

    def _value_of(self, places: Ints, is_hit: Any) -> float:
        misses, hits = (np.bincount(places, kind, self._levels) for kind in (~is_hit, is_hit))
        rates = self._rate(_ALMOST_NONE + (misses + hits).cumsum(), hits.cumsum(), hits, hits.sum())
        averaged = sum(hits if kind else misses for kind in self._averaged_over)
        return float(ratio((averaged * rates).sum(), self._divisor(misses.sum(), hits.sum())))

    def _tallies(self, size: int) -> Floats:
        """The number of misses in each cluster, and below that the number of hits."""
        kinds = (~self._hits, self._hits)
        return np.array([np.bincount(self.clusters, kind, size) for kind in kinds], np.float64)

    def _counts_left(self, size: int) -> Floats:
        """The number of misses, and of hits, that are left without each cluster."""
        tallies = self._tallies(size)
        left: Floats = tallies.sum(1, keepdims=True) - tallies
        return left

    def permuted(self, other: Self, permutations: Permutations) -> tuple[Floats, Floats]:
        """Lower the threshold a level at a time, for both arms and all permutations at once."""
        size = permutations.clusters
        totals = permutations.totals(self._tallies(size), other._tallies(size))
        all_misses, all_hits = np.stack(totals, axis=1)
        kept = np.full((2, permutations.count), _ALMOST_NONE)
        kept_hits, summed = np.zeros_like(kept), np.zeros_like(kept)
        for counts in self._permuted_levels(other, permutations):
            for is_hit, count in counts.items():
                kept += count
                if is_hit:
                    kept_hits += count
            for is_hit, count in counts.items():
                if is_hit in self._averaged_over:
                    summed += count * self._rate(kept, kept_hits, counts.get(True, 0), all_hits)
        ours, theirs = ratio(summed, self._divisor(all_misses, all_hits))
        return ours, theirs

    def _permuted_levels(
        self, other: Self, permutations: Permutations
    ) -> Iterator[dict[bool, Floats]]:
        """Yield the number of misses (False) and of hits (True) at each level, highest first.

        A count has a row for each arm and a column for each permutation.
        """
        scores = np.concatenate([self._scores, other._scores])
        is_hit = np.concatenate([self._hits, other._hits])
        clusters = np.concatenate([self.clusters, other.clusters])
        is_ours = np.arange(len(scores)) < len(self._scores)
        # A group is the misses or the hits of one level, and a cell is one cluster's part of that.
        groups = 2 * np.unique(-scores, return_inverse=True)[1] + is_hit
        cells, cell_of = np.unique(groups * permutations.clusters + clusters, return_inverse=True)
        groups, clusters = np.divmod(cells, permutations.clusters)
        gaps = np.bincount(cell_of, np.where(is_ours, -1.0, 1.0)).astype(np.float64)
        ours, theirs = (np.bincount(groups[cell_of], arm) for arm in (is_ours, ~is_ours))

        def count(group: int, cells: slice) -> Floats:
            moved = permutations.moved(gaps[cells], clusters[cells])
            both = np.empty((2, permutations.count))
            np.add(ours[group], moved, out=both[0])
            np.subtract(theirs[group], moved, out=both[1])
            return both

        for _, at_level in groupby(runs_of(groups), lambda run: run[0] // 2):
            yield {bool(group % 2): count(group, cells) for group, cells in at_level}


class Auroc(_Sweep):
    """The area under the ROC curve: the chance that a hit outscores a miss. A tie counts half."""

    _averaged_over = (False,)

    def _rate(self, kept: Floats, kept_hits: Floats, tied_hits: Any, all_hits: Any) -> Any:
        return kept_hits - tied_hits / 2

    def _divisor(self, misses: Any, hits: Any) -> Any:
        return misses * hits

    def left_out(self, size: int) -> Floats:
        hit, clusters, level = self._hits, self.clusters, self._levels - 1 - self._places
        offset = clusters * self._levels  # Separates the clusters' levels.
        wins = _below(level[hit], level[~hit])
        losses = hit.sum() - _below(level[~hit], level[hit])
        rivals = (offset + level)[~hit]
        within = _below((offset + level)[hit], rivals) - _below(offset[hit] - 0.5, rivals)
        pairs_lost = np.bincount(clusters[hit], wins - within, size)
        pairs_lost = pairs_lost + np.bincount(clusters[~hit], losses, size)
        return ratio(wins.sum() - pairs_lost, self._divisor(*self._counts_left(size)))


def _below(values: Any, others: Any) -> Floats:
    """How many of the others lie below each value; a tie counts half."""
    ordered = np.sort(others)
    count: Floats = (ordered.searchsorted(values) + ordered.searchsorted(values, "right")) / 2
    return count


class FalsePositivesAt95(_Sweep):
    """The share of misses let in by the highest threshold that admits 95% of the hits."""

    _averaged_over = (False,)

    def _rate(self, kept: Floats, kept_hits: Floats, tied_hits: Any, all_hits: Any) -> Any:
        return kept_hits - tied_hits < 0.95 * all_hits - 1e-9

    def left_out(self, size: int) -> Floats:
        """Find each cluster's threshold by bisection, for all the clusters at once."""
        misses, hits = self._counts_left(size)
        low, high = np.zeros(size, np.int64), np.full(size, self._levels)
        for _ in range(self._levels.bit_length()):
            middle = (low + high) // 2
            is_short = self._among_highest(middle, self._hits) < 0.95 * hits - 1e-9
            low, high = np.where(is_short, middle + 1, low), np.where(is_short, high, middle)
        return ratio(self._among_highest(high, ~self._hits), self._divisor(misses, hits))

    def _among_highest(self, levels: Ints, chosen: Any) -> Ints:
        """For each cluster, count the other clusters' chosen samples in so many highest levels."""
        places, offsets = self._places[chosen], np.arange(len(levels)) * self._levels
        by_cluster = np.sort(offsets[self.clusters[chosen]] + places)
        own = by_cluster.searchsorted(offsets + levels) - by_cluster.searchsorted(offsets)
        return np.sort(places).searchsorted(levels) - own


class _MeanShareOfHits(_Sweep):
    """A sweep whose rate is the share of hits among the samples kept."""

    def _rate(self, kept: Floats, kept_hits: Floats, tied_hits: Any, all_hits: Any) -> Any:
        return kept_hits / kept

    def left_out(self, size: int) -> Floats:
        """Score afresh without each large cluster, of which there are few, and sum for the rest."""
        is_large = np.bincount(self.clusters, minlength=size) > math.sqrt(len(self.clusters))
        summed = self._summed_without(~is_large[self.clusters], size)
        scores = ratio(summed, self._divisor(*self._counts_left(size)))
        for cluster in np.flatnonzero(is_large):
            others = self.clusters != cluster
            scores[cluster] = self._value_of(self._places[others], self._hits[others])
        return scores

    def _summed_without(self, chosen: Any, size: int) -> Floats:
        """The sum of the rates without each cluster whose samples are chosen.

        From a cluster's nth sample down to its next, leaving the cluster out takes n from the
        samples kept, and a fixed number from the hits. So one running sum over the levels serves
        the nth stretch of every cluster.
        """
        is_averaged = np.isin(self._hits, self._averaged_over)
        weights = np.bincount(self._places, is_averaged, self._levels)
        kept = np.bincount(self._places, minlength=self._levels).cumsum()
        kept_hits = np.bincount(self._places, self._hits, self._levels).cumsum()
        terms = weights * kept_hits / kept
        summed: Floats = np.full(size, terms.sum())

        order = np.flatnonzero(chosen)[np.lexsort((self._places[chosen], self.clusters[chosen]))]
        clusters, places, hits = self.clusters[order], self._places[order], self._hits[order]
        first = clusters.searchsorted(clusters)
        lost = np.arange(len(order)) - first + 1
        lost_hits = hits.cumsum() - (hits.cumsum() - hits)[first]
        is_last = np.diff(clusters, append=-1) != 0
        ends = np.where(is_last, self._levels, np.roll(places, -1))
        running = np.zeros((2, self._levels + 1))
        for count in range(1, lost.max(initial=0) + 1):
            nth, each = lost == count, weights / np.maximum(kept - count, 1)
            np.cumsum([each * kept_hits - terms, each], axis=1, out=running[:, 1:])
            gained, per_hit = running[:, ends[nth]] - running[:, places[nth]]
            summed[clusters[nth]] += gained - lost_hits[nth] * per_hit

        # The cluster's own samples leave the mean, too. Tied ones take the rate after the last.
        cells = clusters * self._levels + places
        tied = cells.searchsorted(cells, "right") - 1
        rates = (kept_hits[places] - lost_hits[tied]) / np.maximum(kept[places] - lost[tied], 1)
        summed -= np.bincount(clusters, is_averaged[order] * rates, size)
        return summed


class AveragePrecision(_MeanShareOfHits):
    """The precision at each hit, averaged over the hits. It needs both hits and misses."""

    _averaged_over = (True,)


class AreaUnderRisk(_MeanShareOfHits):
    """The error rate among the answers kept, averaged over how many are kept, surest first."""

    _averaged_over = (False, True)

    def __init__(self, scores: ArrayLike, hits: ArrayLike, clusters: Ints) -> None:
        super().__init__(scores, ~np.asarray(hits, bool), clusters)  # The errors are counted.

    def _divisor(self, misses: Any, hits: Any) -> Any:
        return misses + hits
