"""Questions about several runs: do they differ, which factor matters, and what drifted."""

from .agreement import panel_scores, validation_scores
from .arms import Arm, paired_sheets
from .comparison import compare_arms, ties_with_best
from .drift import Drift, split_drift
from .factorial import Factorial, lower_is_better

__all__ = [
    "Arm",
    "Drift",
    "Factorial",
    "compare_arms",
    "lower_is_better",
    "paired_sheets",
    "panel_scores",
    "split_drift",
    "ties_with_best",
    "validation_scores",
]
