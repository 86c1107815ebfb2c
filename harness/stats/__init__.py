"""Scores with intervals. This package knows arrays and cluster ids, and nothing about biology."""

from . import curves
from .contrasts import Contrast, Effect, holm
from .curves import Curve
from .intervals import Estimate, Floats
from .ranking import Ranking, consistency
from .statistics import (
    Change,
    Combined,
    Difference,
    Ints,
    Kappa,
    MacroF1,
    Mean,
    RaterKappa,
    Share,
    Statistic,
    codes,
    ratio,
)

__all__ = [
    "Change",
    "Combined",
    "Contrast",
    "Curve",
    "Difference",
    "Effect",
    "Estimate",
    "Floats",
    "Ints",
    "Kappa",
    "MacroF1",
    "Mean",
    "Ranking",
    "RaterKappa",
    "Share",
    "Statistic",
    "codes",
    "consistency",
    "curves",
    "holm",
    "ratio",
]
