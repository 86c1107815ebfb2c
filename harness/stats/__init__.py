"""Scores with intervals. This package knows arrays and cluster ids, and nothing about biology."""

from .intervals import Estimate, Floats
from .statistics import Combined, Difference, Ints, MacroF1, Share, Statistic, codes

__all__ = [
    "Combined",
    "Difference",
    "Estimate",
    "Floats",
    "Ints",
    "MacroF1",
    "Share",
    "Statistic",
    "codes",
]
