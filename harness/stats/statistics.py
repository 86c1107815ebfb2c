"""Scores that can compute, in linear time, their value with each cluster left out."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from functools import cached_property, partial
from itertools import pairwise, starmap
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from .intervals import Estimate, Floats, Ints, jackknife_variance, t_interval, wilson_interval
from .permutations import Permutations

_CELLS_AT_ONCE = 32
"""How many pairs of a class and a cluster a permutation test works on at a time."""


def codes(labels: Iterable[Hashable], known: dict[Any, int] | None = None) -> Ints:
    """Number labels in order of appearance, adding to `known` to share numbers between calls."""
    known = {} if known is None else known
    listed = list(labels)
    for label in dict.fromkeys(listed):
        known.setdefault(label, len(known))
    return np.fromiter(map(known.__getitem__, listed), np.int64, len(listed))


def runs_of(ordered: Ints) -> Iterator[tuple[int, slice]]:
    """Each distinct value of a sorted array, with the slice of the array that it fills."""
    values, starts = np.unique(ordered, return_index=True)
    slices = starmap(slice, pairwise([*starts.tolist(), len(ordered)]))
    return zip(values.tolist(), slices, strict=True)


class Statistic(ABC):
    """A score, or NaN where it is undefined."""

    bounds: tuple[float, float] = (0, 1)

    clusters: Ints
    """The cluster of each sample that counts."""
    _jackknife: Floats = np.zeros(0)

    @abstractmethod
    def value(self) -> float: ...

    @abstractmethod
    def left_out(self, size: int) -> Floats:
        """The score without cluster 0, without cluster 1, and so on up to `size`."""

    @abstractmethod
    def permuted(self, other: Self, permutations: Permutations) -> tuple[Floats, Floats]:
        """This score and the other under each permutation, for a paired permutation test.

        A score that no permutation changes may be returned as a single value.
        """

    def size_independent(self) -> "Statistic":
        """A similar score that does not depend on sample size, for comparing unequal slices."""
        return self

    @cached_property
    def present(self) -> Ints:
        """The ids of the clusters that have samples, in order."""
        return np.flatnonzero(np.bincount(self.clusters))

    def jackknife(self, size: int) -> Floats:
        """`left_out`, kept so that an interval and a later contrast need it only once."""
        if len(self._jackknife) != size:
            self._jackknife = self.left_out(size)
        return self._jackknife

    def estimate(self) -> Estimate:
        value, present = self.value(), self.present
        low, high = None, None
        if len(present) > 1 and not math.isnan(value):
            low, high = self._interval(value, present)
        defined = None if math.isnan(value) else value
        return Estimate(defined, low, high, len(self.clusters), len(present))

    def _interval(self, value: float, present: Ints) -> tuple[float | None, float | None]:
        return self.jackknife_interval(value, self.jackknife(int(present[-1]) + 1)[present])

    def jackknife_interval(
        self, value: float, left_out: Floats, repeats: Ints | None = None
    ) -> tuple[float, float]:
        """The interval that suits the score's bounds. `repeats` is as for `jackknife_variance`."""
        variance = jackknife_variance(left_out, repeats)
        clusters = len(left_out) if repeats is None else int(repeats.sum())
        if self.bounds == (0, 1):
            return wilson_interval(value, variance, clusters)
        low, high = t_interval(value, variance, clusters)
        return max(low, self.bounds[0]), min(high, self.bounds[1])


class Share(Statistic):
    """The mean of one number from 0 to 1 per sample."""

    def __init__(self, hits: ArrayLike, clusters: Ints) -> None:
        self.hits = np.asarray(hits, dtype=np.float64)
        self.clusters = clusters

    def value(self) -> float:
        return float(self.hits.sum()) / len(self.hits) if len(self.hits) else math.nan

    def tallies(self, size: int) -> Floats:
        """The sum of the hits in each cluster, and below that the number of samples."""
        sums = [np.bincount(self.clusters, weights, size) for weights in (self.hits, None)]
        return np.array(sums, np.float64)

    def left_out(self, size: int) -> Floats:
        hits, counts = self.tallies(size)
        return ratio(self.hits.sum() - hits, len(self.hits) - counts)

    def permuted(self, other: Self, permutations: Permutations) -> tuple[Floats, Floats]:
        size = permutations.clusters
        ours, theirs = permutations.totals(self.tallies(size), other.tallies(size))
        return ratio(*ours), ratio(*theirs)


class Mean(Share):
    """The mean of one number per sample, on any scale."""

    bounds = (-math.inf, math.inf)


class _Confusion(Statistic):
    """A score made from each class's counts of hits, true labels and predictions.

    A prediction of -1 is a miss that names no class, and a truth of -1 makes a false positive.
    """

    _count_predicted = False
    """Whether a class that is predicted, but is no sample's truth, adds anything to the sums."""

    def __init__(
        self, truth: Ints, predicted: Ints, clusters: Ints, names: Sequence[Hashable] = ()
    ) -> None:
        """`names` says what each class number stands for, to match classes between two scores."""
        self._truth, self._predicted, self.clusters = truth, predicted, clusters
        classes = int(max(truth.max(initial=0), predicted.max(initial=0))) + 1
        self._names = [*names, *range(len(names), classes)][:classes]
        self._totals = self._tally(truth, predicted, classes)

    def _tally(self, true: Ints, predicted: Ints, size: int) -> Floats:
        """Count the hits, true labels and predictions at each number. A number of -1 is skipped."""
        counted = (true[self._truth == self._predicted], true, predicted)
        return np.array([np.bincount(one + 1, minlength=size + 1)[1:] for one in counted], float)

    @cached_property
    def _cells(self) -> tuple[Ints, Ints, Floats]:
        """The cluster, class and tallies of each pair that occurs. A full table is quadratic."""
        classes, named = len(self._names), np.array([self._truth, self._predicted])
        is_named, numbers = named >= 0, np.full_like(named, -1)
        pairs = (self.clusters * classes + named)[is_named]
        pairs, numbers[is_named] = np.unique(pairs, return_inverse=True)
        return pairs // classes, pairs % classes, self._tally(numbers[0], numbers[1], len(pairs))

    @abstractmethod
    def _terms(self, hits: Floats, true: Floats, predicted: Floats) -> tuple[Floats, ...]:
        """What each class adds to the sums that the score is made from."""

    @abstractmethod
    def _from_sums(self, *sums: Floats) -> Floats: ...

    @cached_property
    def _sums(self) -> Floats:
        return np.array([term.sum() for term in self._terms(*self._totals)])

    def value(self) -> float:
        return float(self._from_sums(*self._sums))

    def value_without(self, part: Self) -> float:
        """The score without some of the samples, whose own score is `part`."""
        before = self._totals[:, [self._numbers[name] for name in part._names]]
        old, new = self._terms(*before), self._terms(*(before - part._totals))
        changes = np.subtract(new, old).sum(1)
        return float(self._from_sums(*(self._sums + changes)))

    @cached_property
    def _numbers(self) -> dict[Hashable, int]:
        return {name: number for number, name in enumerate(self._names)}

    def left_out(self, size: int) -> Floats:
        clusters, classes, tallies = self._cells
        before = self._terms(*self._totals)
        after = self._terms(*(self._totals[:, classes] - tallies))
        return self._from_sums(
            *(
                old.sum() + np.bincount(clusters, new - old[classes], size)
                for old, new in zip(before, after, strict=True)
            )
        )

    def permuted(self, other: Self, permutations: Permutations) -> tuple[Floats, Floats]:
        totals, classes, clusters, gaps = self._differences(other, permutations.clusters)
        is_shared = np.bincount(classes, minlength=totals.shape[-1]) > 1
        before = self._terms_of_arms(totals, 0)
        sums = before[..., ~is_shared].sum(-1, keepdims=True)
        if len(classes):
            # A class that differs in one cluster alone changes by a fixed amount, so these add up.
            alone = ~is_shared[classes]
            after = self._terms_of_arms(totals[..., classes[alone]], gaps[:, alone])
            changes = np.zeros((*before.shape[:2], permutations.clusters))
            np.add.at(changes.T, clusters[alone], (after - before[..., classes[alone]]).T)
            changing = np.flatnonzero(changes.any((0, 1)))
            sums = sums + permutations.moved(changes[..., changing], changing)
        for cells in _cells_of_shared_classes(classes):
            terms = partial(self._terms_of_arms, totals[..., classes[cells[:, :1]]])
            sums += permutations.sum_over_rows(terms, gaps[:, cells], clusters[cells])
        return self._from_sums(*sums[0]), self._from_sums(*sums[1])

    def _terms_of_arms(self, totals: Floats, moved: Floats | int) -> Floats:
        """Each arm's terms, once some tallies have moved from the second arm to the first."""
        return np.array([self._terms(*(totals[0] + moved)), self._terms(*(totals[1] - moved))])

    def _differences(self, other: Self, size: int) -> tuple[Floats, Ints, Ints, Floats]:
        """Both scores' totals by class, and the cells in which their tallies differ.

        The cells are in order of class. Each has a class, a cluster, and a column of the other
        score's tallies minus this one's.
        """
        numbers: dict[Hashable, int] = {}
        ours, theirs = (codes(score._names, numbers) for score in (self, other))
        totals = np.zeros((2, 3, len(numbers)))
        totals[0][:, ours], totals[1][:, theirs] = self._totals, other._totals
        our_clusters, our_classes, our_tallies = self._cells
        their_clusters, their_classes, their_tallies = other._cells
        cells = [
            ours[our_classes] * size + our_clusters,
            theirs[their_classes] * size + their_clusters,
        ]
        pairs, index = np.unique(np.concatenate(cells), return_inverse=True)
        signed = np.concatenate([-our_tallies, their_tallies], axis=1)
        gaps = np.array([np.bincount(index, row, len(pairs)) for row in signed], np.float64)
        differ = gaps.any(axis=0)
        if not self._count_predicted:
            differ &= totals[:, 1, pairs // size].any(axis=0)
        classes, clusters = np.divmod(pairs[differ], size)
        return totals, classes, clusters, gaps[:, differ]


def _cells_of_shared_classes(classes: Ints) -> Iterator[Ints]:
    """The indices in a sorted array of the classes that occur more than once, as 2-D arrays.

    Each row has one class's indices. Each array is small, so that work on it stays in the
    processor's cache.
    """
    _, starts, counts = np.unique(classes, return_index=True, return_counts=True)
    for count in np.unique(counts[counts > 1]).tolist():
        places = starts[counts == count, None] + np.arange(count)
        rows = max(1, _CELLS_AT_ONCE // count)
        for start in range(0, len(places), rows):
            yield places[start : start + rows]


class MacroF1(_Confusion):
    """The mean of 2·TP / (true + predicted) over the classes present in the truth.

    With `count_predicted`, a class that is only ever predicted joins the mean with an F1 of 0.
    With `over`, the sum is divided by that number of classes instead.
    """

    def __init__(
        self,
        truth: Ints,
        predicted: Ints,
        clusters: Ints,
        names: Sequence[Hashable] = (),
        *,
        count_predicted: bool = False,
        over: int | None = None,
    ) -> None:
        super().__init__(truth, predicted, clusters, names)
        self._count_predicted, self._over = count_predicted, over

    def size_independent(self) -> Statistic:
        """Use accuracy in place of F1.

        F1 is higher in a slice with few classes, since few wrong predictions name one of those.
        """
        return Share(self._truth == self._predicted, self.clusters)

    def _terms(self, hits: Floats, true: Floats, predicted: Floats) -> tuple[Floats, ...]:
        both = true + predicted
        counts = (both if self._count_predicted else true) > 0
        return hits / np.maximum(both, 1), counts.astype(np.float64)

    def _from_sums(self, *sums: Floats) -> Floats:
        total, classes = sums
        return ratio(2 * total, classes if self._over is None else self._over * (classes > 0))


class Kappa(_Confusion):
    """Cohen's agreement beyond chance between two sets of answers; 0 where both are constant."""

    bounds = (-1, 1)

    def _terms(self, hits: Floats, true: Floats, predicted: Floats) -> tuple[Floats, ...]:
        return hits, true * predicted, true

    def _from_sums(self, *sums: Floats) -> Floats:
        agreed, by_chance, count = sums
        room = np.where(count > 0, np.maximum(count**2 - by_chance, 1), 0)
        return ratio(agreed * count - by_chance, room)


class RaterKappa(Kappa):
    """Kappa between two graders, undefined where both always give the same one grade.

    That shows no agreement beyond chance, but no disagreement either.
    """

    def _from_sums(self, *sums: Floats) -> Floats:
        _, by_chance, count = sums
        return np.where(by_chance < count**2, super()._from_sums(*sums), np.nan)


class Combined(Statistic):
    """An elementwise function of other scores."""

    def __init__(
        self,
        formula: Callable[..., Floats],
        *parts: Statistic,
        clusters: Ints | None = None,
        bounds: tuple[float, float] = (0, 1),
    ) -> None:
        """Pass `clusters` if the parts share their samples, which would otherwise count twice."""
        self.formula, self.parts, self.bounds = formula, parts, bounds
        self.clusters = (
            np.concatenate([p.clusters for p in parts]) if clusters is None else clusters
        )

    def size_independent(self) -> Statistic:
        parts = tuple(part.size_independent() for part in self.parts)
        if parts == self.parts:
            return self
        return Combined(self.formula, *parts, clusters=self.clusters, bounds=self.bounds)

    def value(self) -> float:
        return float(self.formula(*(np.float64(part.value()) for part in self.parts)))

    def left_out(self, size: int) -> Floats:
        return self.formula(*(part.left_out(size) for part in self.parts))

    def permuted(self, other: Self, permutations: Permutations) -> tuple[Floats, Floats]:
        pairs = [a.permuted(b, permutations) for a, b in zip(self.parts, other.parts, strict=True)]
        ours, theirs = zip(*pairs, strict=True)
        return self.formula(*ours), self.formula(*theirs)


class Change(Combined):
    """One score minus another on the same samples. A cluster is left out of both at once."""

    def __init__(self, after: Statistic, before: Statistic) -> None:
        span = after.bounds[1] - after.bounds[0]
        clusters = max(after.clusters, before.clusters, key=len)
        super().__init__(np.subtract, after, before, clusters=clusters, bounds=(-span, span))


class Difference(Combined):
    """One score minus another on separate samples."""

    def __init__(self, first: Statistic, second: Statistic) -> None:
        super().__init__(np.subtract, first, second, bounds=(-1, 1))

    def _interval(self, value: float, present: Ints) -> tuple[float | None, float | None]:
        return newcombe_interval(*(part.estimate() for part in self.parts))


def newcombe_interval(a: Estimate, b: Estimate) -> tuple[float | None, float | None]:
    """The interval of one share minus another, by Newcombe's method.

    A plain jackknife would claim certainty when both shares are 0 or 1.
    """
    if a.value is None or a.low is None or a.high is None:
        return None, None
    if b.value is None or b.low is None or b.high is None:
        return None, None
    below = math.hypot(a.value - a.low, b.high - b.value)
    above = math.hypot(a.high - a.value, b.value - b.low)
    return a.value - b.value - below, a.value - b.value + above


def ratio(top: ArrayLike, bottom: ArrayLike) -> Floats:
    """Divide elementwise, giving NaN where the divisor is not above 0."""
    bottom = np.asarray(bottom, dtype=np.float64)
    return np.asarray(top, dtype=np.float64) / np.where(bottom > 0, bottom, np.nan)
