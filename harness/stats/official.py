"""Scores as a challenge's own scorer reports them: on its scale, rounded, or undefined."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any, Self

import numpy as np

from .intervals import Floats
from .permutations import Permutations
from .statistics import Combined, Statistic

Rounding = Callable[[Any, int], Any]


class Official(Combined):
    """A formula of scores on the same samples, rounded as the challenge's scorer rounds.

    The formula's first argument is the rounding function. The interval is computed without
    rounding, which would hide the effect of leaving out one cluster.
    """

    def __init__(
        self, formula: Callable[..., Floats], *parts: Statistic, bounds: tuple[float, float]
    ) -> None:
        clusters = max((part.clusters for part in parts), key=len)
        super().__init__(partial(formula, np.round), *parts, clusters=clusters, bounds=bounds)
        self._exact = Combined(partial(formula, lambda value, digits: value), *parts)

    def size_independent(self) -> Statistic:
        return Combined(
            lambda score: score,
            self._exact.size_independent(),
            clusters=self.clusters,
            bounds=self.bounds,
        )

    def left_out(self, size: int) -> Floats:
        return self._exact.left_out(size)


class Undefined(Statistic):
    """A score that these labels do not allow, and why."""

    def __init__(self, reason: str) -> None:
        self.reason, self.clusters = reason, np.zeros(0, np.int64)

    def value(self) -> float:
        return math.nan

    def left_out(self, size: int) -> Floats:
        return np.full(size, np.nan)

    def permuted(self, other: Self, permutations: Permutations) -> tuple[Floats, Floats]:
        return np.full(1, np.nan), np.full(1, np.nan)
