"""Scores with intervals. This package knows arrays and cluster ids, and nothing about biology."""

from .contrasts import Contrast, Effect, holm
from .correlations import rank_correlations
from .curves import Auroc, Curve
from .intervals import Estimate, Floats, Interval
from .official import Official, Rounding, Undefined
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
