"""Scores that can say, in linear time, what they would be without each cluster."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .intervals import Estimate, Floats, t_interval, wilson_interval

Ints = NDArray[np.int64]


def codes(labels: Iterable[Hashable], known: dict[Any, int] | None = None) -> Ints:
    """Number labels in order of appearance, adding to `known` to share numbers between calls."""
    known = {} if known is None else known
    return np.array([known.setdefault(label, len(known)) for label in labels], dtype=np.int64)


class Statistic(ABC):
    """A score, or NaN where it is undefined."""

    bounds: tuple[float, float] = (0, 1)

    clusters: Ints
    """The cluster of each sample that counts."""

    @abstractmethod
    def value(self) -> float: ...

    @abstractmethod
    def left_out(self, size: int) -> Floats:
        """The score without cluster 0, without cluster 1, and so on up to `size`."""

    @abstractmethod
    def mixed(self, other: Self, swaps: Floats) -> tuple[Floats, Floats]:
        """Both scores after each row of `swaps` has exchanged the clusters that it marks with 1."""

    def estimate(self) -> Estimate:
        value, present = self.value(), np.unique(self.clusters)
        low, high = None, None
        if len(present) > 1 and not math.isnan(value):
            low, high = self._interval(value, present)
        defined = None if math.isnan(value) else value
        return Estimate(defined, low, high, len(self.clusters), len(present))

    def _interval(self, value: float, present: Ints) -> tuple[float | None, float | None]:
        left_out = self.left_out(present[-1] + 1)[present]
        if self.bounds == (0, 1):
            return wilson_interval(value, left_out)
        low, high = t_interval(value, left_out)
        return max(low, self.bounds[0]), min(high, self.bounds[1])


class Share(Statistic):
    """The mean of one number from 0 to 1 per sample."""

    def __init__(self, hits: ArrayLike, clusters: Ints) -> None:
        self.hits = np.asarray(hits, dtype=np.float64)
        self.clusters = clusters

    def value(self) -> float:
        return float(self.hits.mean()) if len(self.hits) else math.nan

    def left_out(self, size: int) -> Floats:
        hits = self.hits.sum() - np.bincount(self.clusters, self.hits, size)
        return ratio(hits, len(self.hits) - np.bincount(self.clusters, minlength=size))

    def mixed(self, other: Self, swaps: Floats) -> tuple[Floats, Floats]:
        size = swaps.shape[1]
        ours, theirs = (
            np.array(
                [np.bincount(s.clusters, s.hits, size), np.bincount(s.clusters, minlength=size)]
            )
            for s in (self, other)
        )
        moved = (theirs - ours) @ swaps.T
        return ratio(*(ours.sum(1)[:, None] + moved)), ratio(*(theirs.sum(1)[:, None] - moved))


class Mean(Share):
    """The mean of one number per sample, on any scale."""

    bounds = (-math.inf, math.inf)


class _Confusion(Statistic):
    """Hits, true and predicted per class. A prediction of -1 is a miss that has no class."""

    def __init__(
        self, truth: Ints, predicted: Ints, clusters: Ints, names: Sequence[Hashable] = ()
    ) -> None:
        """`names` says what each class number stands for, to match classes between two scores."""
        self.clusters = clusters
        named = predicted >= 0
        classes = int(max(truth.max(initial=0), predicted.max(initial=0))) + 1
        self._names = [*names, *range(len(names), classes)][:classes]
        # Tallies are kept per (cluster, class) pair that occurs: a full table would be quadratic.
        cells = [clusters * classes + truth, (clusters * classes + predicted)[named]]
        pairs, index = np.unique(np.concatenate(cells), return_inverse=True)
        self._cluster, self._class = np.divmod(pairs, classes)
        true_pair, predicted_pair = index[: len(truth)], index[len(truth) :]
        self._tallies = np.array(
            [
                np.bincount(occurrences, minlength=len(pairs))
                for occurrences in (true_pair[truth == predicted], true_pair, predicted_pair)
            ],
            dtype=np.float64,
        )
        self._totals: Floats = np.array(
            [np.bincount(self._class, row, classes) for row in self._tallies]
        )

    @abstractmethod
    def _terms(self, hits: Floats, true: Floats, predicted: Floats) -> tuple[Floats, ...]:
        """What each class adds to the sums that the score is made from."""

    @abstractmethod
    def _from_sums(self, *sums: Floats) -> Floats: ...

    def value(self) -> float:
        return float(self._from_sums(*(term.sum() for term in self._terms(*self._totals))))

    def left_out(self, size: int) -> Floats:
        before = self._terms(*self._totals)
        after = self._terms(*(self._totals[:, self._class] - self._tallies))
        return self._from_sums(
            *(
                old.sum() + np.bincount(self._cluster, new - old[self._class], size)
                for old, new in zip(before, after, strict=True)
            )
        )

    def mixed(self, other: Self, swaps: Floats) -> tuple[Floats, Floats]:
        from scipy.sparse import csr_array

        numbers: dict[Hashable, int] = {}
        classes = [codes(score._names, numbers)[score._class] for score in (self, other)]
        shape = (len(numbers), swaps.shape[1])
        ours, theirs = (
            [csr_array((tally, (found, score._cluster)), shape) for tally in score._tallies]
            for score, found in zip((self, other), classes, strict=True)
        )
        gaps = [b - a for a, b in zip(ours, theirs, strict=True)]
        moving = sum(abs(gap).sum(axis=1) for gap in gaps) > 0  # Most classes stay as they are.
        moved = np.array([gap[moving] @ swaps.T for gap in gaps])

        def score(tallies: list[Any], change: Floats) -> Floats:
            totals = np.array([tally.sum(axis=1) for tally in tallies])
            fixed = self._terms(*totals[:, ~moving])
            varying = self._terms(*(totals[:, moving, None] + change))
            return self._from_sums(
                *(a.sum() + b.sum(0) for a, b in zip(fixed, varying, strict=True))
            )

        return score(ours, moved), score(theirs, -moved)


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

    def _terms(self, hits: Floats, true: Floats, predicted: Floats) -> tuple[Floats, ...]:
        counts = (true + predicted if self._count_predicted else true) > 0
        return 2 * hits / np.maximum(true + predicted, 1), counts.astype(np.float64)

    def _from_sums(self, *sums: Floats) -> Floats:
        total, classes = sums
        return ratio(total, classes if self._over is None else self._over * (classes > 0))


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
        """Give `clusters` where the parts are of the same samples, which would else count twice."""
        self._formula, self._parts, self.bounds = formula, parts, bounds
        self.clusters = (
            np.concatenate([p.clusters for p in parts]) if clusters is None else clusters
        )

    def value(self) -> float:
        return float(self._formula(*(np.float64(part.value()) for part in self._parts)))

    def left_out(self, size: int) -> Floats:
        return self._formula(*(part.left_out(size) for part in self._parts))

    def mixed(self, other: Self, swaps: Floats) -> tuple[Floats, Floats]:
        pairs = [a.mixed(b, swaps) for a, b in zip(self._parts, other._parts, strict=True)]
        ours, theirs = zip(*pairs, strict=True)
        return self._formula(*ours), self._formula(*theirs)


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
        # Newcombe's method. A plain jackknife would claim certainty when both rates are 0 or 1.
        a, b = (part.estimate() for part in self._parts)
        if a.value is None or a.low is None or a.high is None:
            return None, None
        if b.value is None or b.low is None or b.high is None:
            return None, None
        below = math.hypot(a.value - a.low, b.high - b.value)
        above = math.hypot(a.high - a.value, b.value - b.low)
        return value - below, value + above


def ratio(top: ArrayLike, bottom: ArrayLike) -> Floats:
    """Divide elementwise, giving NaN where the divisor is not above 0."""
    bottom = np.asarray(bottom, dtype=np.float64)
    return np.asarray(top, dtype=np.float64) / np.where(bottom > 0, bottom, np.nan)
