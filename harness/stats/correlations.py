"""Rank correlations with bootstrap intervals. Tied values share their mean rank."""

import numpy as np
from numpy.typing import ArrayLike

from .intervals import Floats
from .statistics import ratio

RESAMPLES = 5_000


def rank_correlations(x: ArrayLike, y: ArrayLike) -> dict[str, dict[str, float | None]]:
    """Spearman's rho and Kendall's tau-b, each with its value and 95% percentile interval."""
    signs = [np.sign(np.subtract.outer(v, v)) for v in (np.asarray(x), np.asarray(y))]
    size = len(signs[0])
    if size < 2:
        return {name: dict.fromkeys(("value", "low", "high")) for name in ("spearman", "kendall")}
    # A resample is how often it holds each point. The first row is the data as they are.
    drawn = np.random.default_rng(0).multinomial(size, np.full(size, 1 / size), RESAMPLES)
    counts = np.vstack([np.ones(size), drawn])
    ranks = [counts @ sign.T for sign in signs]

    def spearman(a: int, b: int) -> Floats:
        total: Floats = (counts * ranks[a] * ranks[b]).sum(1)
        return total

    def kendall(a: int, b: int) -> Floats:
        total: Floats = (counts @ (signs[a] * signs[b]) * counts).sum(1)
        return total

    return {
        product.__name__: _summary(
            ratio(product(0, 1), np.sqrt(product(0, 0) * product(1, 1))), size
        )
        for product in (spearman, kendall)
    }


def _summary(values: Floats, size: int) -> dict[str, float | None]:
    if np.isnan(values[0]):
        return dict.fromkeys(("value", "low", "high"))
    low, high = np.nanpercentile(values[1:], [2.5, 97.5]).tolist() if size > 3 else (None, None)
    return {"value": float(values[0]), "low": low, "high": high}
