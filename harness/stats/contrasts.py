"""Paired differences between arms that were run on the same samples."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from .intervals import Estimate, Floats, jackknife_variance, t_interval, t_quantile
from .permutations import PERMUTATIONS, seeded_permutations
from .statistics import Statistic

_Z_FOR_80_PERCENT_POWER = 0.8416

SharedResults = dict[object, Any]
"""What is already computed: each score's value, and the permuted differences of pairs of scores."""


class Effect(Struct, frozen=True):
    """A difference with its 95% interval. What is undefined, or was not tested, is None."""

    value: float | None
    low: float | None = None
    high: float | None = None
    p: float | None = None
    detectable: float | None = None
    """The smallest true difference that a 5% test would find four times in five."""
    clusters: int = 0


class Contrast:
    """A weighted sum of paired differences, given as (weight, after, before) terms.

    The terms are not independent replicates, so a cluster is left out or permuted in all of them at
    once.
    """

    def __init__(
        self,
        terms: Sequence[tuple[float, Statistic, Statistic]],
        known: SharedResults | None = None,
    ) -> None:
        """Contrasts with terms in common can share `known`, so that each term is computed once."""
        self._terms, self._known = terms, {} if known is None else known
        self._present = np.flatnonzero(
            np.bincount(np.concatenate([s.present for _, *two in terms for s in two]))
        )
        self._size = int(self._present.max(initial=0)) + 1

    def effect(self, *, test: bool, offset: float = 0) -> Effect:
        """Estimate the contrast plus `offset`, with a jackknife interval.

        With `test`, the effect also gets the p-value of a permutation test.
        """
        value = sum(w * (self._value(a) - self._value(b)) for w, a, b in self._terms)
        clusters, size = len(self._present), self._size
        if math.isnan(value) or clusters < 2:
            return Effect(None if math.isnan(value) else value + offset, clusters=clusters)
        left_out = sum(w * (a.jackknife(size) - b.jackknife(size)) for w, a, b in self._terms)
        variance = jackknife_variance(np.asarray(left_out)[self._present])
        error = math.sqrt(variance)
        detectable = (t_quantile(clusters - 1) + _Z_FOR_80_PERCENT_POWER) * error
        return Effect(
            value + offset,
            *t_interval(value + offset, variance, clusters),
            self._p_value(value) if test else None,
            detectable if error > 1e-12 else None,
            clusters,
        )

    def t_test(self) -> Effect:
        """The effect with the p-value of a t-test, for too many or too few clusters to permute."""
        from scipy.special import stdtr

        effect = self.effect(test=False)
        if effect.value is None or effect.high is None:
            return effect
        freedom = effect.clusters - 1
        error = max((effect.high - effect.value) / t_quantile(freedom), 1e-12)
        return replace(effect, p=float(2 * stdtr(freedom, -abs(effect.value) / error)))

    def _p_value(self, observed: float) -> float:
        """The share of random permutations of clusters that give a difference at least as large."""
        if abs(observed) < 1e-12:
            return 1.0
        chance = sum(w * self._permuted(after, before) for w, after, before in self._terms)
        extreme = np.count_nonzero(~(np.abs(chance) < abs(observed) - 1e-12))
        return (1 + int(extreme)) / (1 + PERMUTATIONS)

    def _value(self, score: Statistic) -> float:
        if score not in self._known:
            self._known[score] = score.value()
        return float(self._known[score])

    def _permuted(self, after: Statistic, before: Statistic) -> Floats:
        if (key := (after, before, self._size)) not in self._known:
            ours, theirs = after.permuted(before, seeded_permutations(self._size))
            self._known[key] = ours - theirs
        return np.broadcast_to(self._known[key], PERMUTATIONS)


def unpaired_difference(first: Estimate, second: Estimate) -> Effect:
    """The difference of two estimates on separate samples, with a one-sided Welch's test.

    The test is in the direction of the observed difference. As in Newcombe's method, each
    estimate's error is read from the side of its interval that faces the other, so that a few
    clusters that are all wrong do not pass for certain.
    """
    from scipy.special import stdtr

    if first.value is None or second.value is None:
        return Effect(None)
    value, clusters = first.value - second.value, min(first.clusters, second.clusters)
    if first.low is None or first.high is None or second.low is None or second.high is None:
        return Effect(value, clusters=clusters)
    down = first.value - first.low, second.high - second.value
    up = first.high - first.value, second.value - second.low
    freedoms = first.clusters - 1, second.clusters - 1
    variances = np.square(np.divide(down if value > 0 else up, [*map(t_quantile, freedoms)]))
    p = None
    if variances.all():
        freedom = variances.sum() ** 2 / (variances**2 / freedoms).sum()
        p = float(stdtr(freedom, -abs(value) / math.sqrt(variances.sum())))
    return Effect(value, value - math.hypot(*down), value + math.hypot(*up), p, clusters=clusters)


def holm(effects: Sequence[Effect]) -> list[Effect]:
    """The same effects, with Holm's correction for multiple testing applied to their p-values."""
    tested = sorted((e.p, index) for index, e in enumerate(effects) if e.p is not None)
    corrected, floor = list(effects), 0.0
    for place, (p, index) in enumerate(tested):
        floor = max(floor, min(1.0, p * (len(tested) - place)))
        corrected[index] = replace(effects[index], p=floor)
    return corrected
