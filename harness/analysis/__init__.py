"""Questions about several runs: do they differ, which factor matters, and what drifted."""

from .agreement import panel_scores, validation_scores
from .arms import Arm, paired_sheets
from .comparison import compare_arms, ties_with_best
from .drift import Drift, split_drift
from .factorial import Factorial
from .leaderboard import leaderboard, mean_of_figures, mean_of_tasks

__all__ = [
    "Arm",
    "Drift",
    "Factorial",
    "compare_arms",
    "leaderboard",
    "mean_of_figures",
    "mean_of_tasks",
    "paired_sheets",
    "panel_scores",
    "split_drift",
    "ties_with_best",
    "validation_scores",
]
