"""Scores with intervals. This package knows arrays and cluster ids, and nothing about biology."""

from .contrasts import Contrast, Effect, holm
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
    Share,
    Statistic,
    codes,
)

__all__ = [
    "Change",
    "Combined",
    "Contrast",
    "Difference",
    "Effect",
    "Estimate",
    "Floats",
    "Ints",
    "Kappa",
    "MacroF1",
    "Mean",
    "Ranking",
    "Share",
    "Statistic",
    "codes",
    "consistency",
    "holm",
]
