"""The delete-one-cluster jackknife with a Wilson interval."""

import math
from functools import lru_cache
from typing import TypedDict

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]

_NORMAL = 1.959963984540054
_T_TABLE = (
    12.706204736, 4.302652730, 3.182446305, 2.776445105, 2.570581836, 2.446911851,
    2.364624252, 2.306004135, 2.262157163, 2.228138852, 2.200985160, 2.178812830,
    2.160368656, 2.144786688, 2.131449546, 2.119905299, 2.109815578, 2.100922040,
    2.093024054, 2.085963447, 2.079613845, 2.073873068, 2.068657610, 2.063898562,
    2.059538553, 2.055529439, 2.051830516, 2.048407142, 2.045229642, 2.042272456,
)  # fmt: skip
"""The 97.5th percentile of Student's t, for 1 to 30 degrees of freedom."""
FEWEST_CLUSTERS = 30
"""An interval over fewer clusters than this is marked as rough."""


class Estimate(Struct, frozen=True):
    """A score and its 95% interval over `n` samples. What is undefined is None."""

    value: float | None
    low: float | None
    high: float | None
    n: int
    clusters: int


NO_ESTIMATE = Estimate(None, None, None, n=0, clusters=0)
"""Stands for a score that a run lacks."""


def is_same_number(first: float | None, second: float | None) -> bool:
    """Whether two numbers are equal, apart from floating-point differences between machines."""
    if first is None or second is None:
        return first is second
    return math.isclose(first, second, rel_tol=1e-9, abs_tol=1e-9)


def jackknife_variance(left_out: Floats, repeats: Ints | None = None) -> float:
    """The variance of a score, from its values without each cluster. NaN values are skipped.

    If one value stands for several clusters, `repeats` says for how many.
    """
    is_defined = ~np.isnan(left_out)
    scores = left_out[is_defined]
    weights = np.ones_like(scores) if repeats is None else repeats[is_defined]
    if (count := float(weights.sum())) < 2:
        return 0.0
    deviations = scores - weights @ scores / count
    return float(weights @ deviations**2) * (count - 1) / count


def wilson_interval(score: float, variance: float, clusters: int) -> tuple[float, float]:
    """Wilson's 95% interval, at the effective sample size that the jackknife variance implies."""
    spread = max(0.0, score * (1 - score))
    size = spread / variance if variance > 1e-20 and spread > 0 else clusters
    if not 0.1 <= score <= 0.9:
        size = min(size, clusters)
    return wilson_bounds(score, size, clusters - 1)


def wilson_bounds(score: float, size: float, freedom: int) -> tuple[float, float]:
    """Wilson's 95% interval for a proportion of `size` independent samples."""
    spread = max(0.0, score * (1 - score))
    width = t_quantile(freedom) ** 2 / size
    centre = (score + width / 2) / (1 + width)
    half = math.sqrt(width * spread + width**2 / 4) / (1 + width)
    return max(0.0, min(score, centre - half)), min(1.0, max(score, centre + half))


def t_interval(score: float, variance: float, clusters: int) -> tuple[float, float]:
    """Student's 95% interval, for a score that is not a proportion, such as a difference."""
    half = t_quantile(clusters - 1) * math.sqrt(variance)
    return score - half, score + half


@lru_cache(maxsize=4096)
def t_quantile(freedom: int) -> float:
    """The 97.5th percentile of Student's t with so many degrees of freedom, to within 1e-7.

    Beyond the table, this is the series of Abramowitz and Stegun 26.7.5. scipy has the function,
    but importing it would make a small cached run a quarter slower.
    """
    if freedom <= len(_T_TABLE):
        return _T_TABLE[freedom - 1]
    z = _NORMAL
    terms = (
        z,
        (z**3 + z) / 4,
        (5 * z**5 + 16 * z**3 + 3 * z) / 96,
        (3 * z**7 + 19 * z**5 + 17 * z**3 - 15 * z) / 384,
        (79 * z**9 + 776 * z**7 + 1482 * z**5 - 1920 * z**3 - 945 * z) / 92_160,
    )
    return float(sum(term / freedom**power for power, term in enumerate(terms)))


class Interval(TypedDict):
    """A value and its 95% interval, as they appear in JSON. What is undefined is None."""

    value: float | None
    low: float | None
    high: float | None
