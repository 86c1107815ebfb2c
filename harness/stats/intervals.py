"""The delete-one-cluster jackknife with a Wilson interval."""

import math

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from .student import t_quantile

Floats = NDArray[np.float64]


class Estimate(Struct, frozen=True):
    """A score and its 95% interval over `n` samples. What is undefined is None."""

    value: float | None
    low: float | None
    high: float | None
    n: int
    clusters: int


def jackknife_variance(left_out: Floats) -> float:
    """Scores that are undefined without their cluster carry no information and are skipped."""
    scores = left_out[~np.isnan(left_out)]
    return float(np.var(scores) * (len(scores) - 1)) if len(scores) > 1 else 0.0


def wilson_interval(score: float, left_out: Floats) -> tuple[float, float]:
    """Treat the score as a proportion of the sample size that its jackknife variance implies."""
    clusters = len(left_out)
    variance = jackknife_variance(left_out)
    spread = max(0.0, score * (1 - score))
    size = spread / variance if variance > 1e-20 and spread > 0 else clusters
    if not 0.1 <= score <= 0.9:
        size = min(size, clusters)
    width = t_quantile(clusters - 1) ** 2 / size
    centre = (score + width / 2) / (1 + width)
    half = math.sqrt(width * spread + width**2 / 4) / (1 + width)
    return max(0.0, min(score, centre - half)), min(1.0, max(score, centre + half))


def t_interval(score: float, left_out: Floats) -> tuple[float, float]:
    """For a score that is no proportion, such as a difference."""
    half = t_quantile(len(left_out) - 1) * math.sqrt(jackknife_variance(left_out))
    return score - half, score + half
