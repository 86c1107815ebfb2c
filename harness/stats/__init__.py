"""Scores with intervals. This package knows arrays and cluster ids, and nothing about biology."""

from .statistics import Change, Kappa, Mean
from .ranking import Ranking, consistency
from .intervals import Estimate, Floats
from .statistics import Combined, Difference, Ints, MacroF1, Share, Statistic, codes

__all__ = ["Change", "Kappa", "Mean", "Ranking", "consistency", 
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
