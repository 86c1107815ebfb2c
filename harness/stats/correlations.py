"""Rank correlations with bootstrap intervals. Tied values share their mean rank."""

import warnings
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from .intervals import Floats, Interval

RESAMPLES = 5_000
_FEWEST_FOR_AN_INTERVAL = 4


def rank_correlations(
    x: Sequence[float], y: Sequence[float], *, intervals: bool = True
) -> dict[str, Interval]:
    """Spearman's rho and Kendall's tau-b, under the names `spearman` and `kendall`."""
    from scipy import stats

    def correlation(formula: Callable[..., Any]) -> Interval:
        if len(set(x)) < 2 or len(set(y)) < 2:
            return Interval(value=None, low=None, high=None)
        low = high = None
        if intervals and len(x) >= _FEWEST_FOR_AN_INTERVAL:
            # A resample that repeats one point has no correlation, and is left out.
            with warnings.catch_warnings(action="ignore"):
                drawn = stats.bootstrap(
                    (x, y),
                    formula,
                    n_resamples=RESAMPLES,
                    batch=100,
                    paired=True,
                    method="percentile",
                    rng=0,
                )
            low, high = np.nanpercentile(drawn.bootstrap_distribution, [2.5, 97.5]).tolist()
        return Interval(value=float(formula(np.array(x), np.array(y), -1)), low=low, high=high)

    return {"spearman": correlation(_spearman), "kendall": correlation(_kendall)}


def _spearman(x: Floats, y: Floats, axis: int) -> Any:
    from scipy.stats import rankdata

    a, b = (rankdata(values, axis=axis) - (values.shape[axis] + 1) / 2 for values in (x, y))
    return _cosine(a, b, axis)


def _kendall(x: Floats, y: Floats, axis: int) -> Any:
    """Kendall's tau-b along the last axis. scipy's takes one resample at a time, which is slow."""
    a, b = (np.sign(values[..., :, None] - values[..., None, :]) for values in (x, y))
    return _cosine(a, b, (-1, -2))


def _cosine(a: Floats, b: Floats, axis: int | tuple[int, int]) -> Any:
    return (a * b).sum(axis) / np.sqrt((a * a).sum(axis) * (b * b).sum(axis))
