"""Questions about several runs: do they differ, which factor matters, and what drifted."""

from .arms import Arm, paired_sheets
from .comparison import compare_arms, ties_with_best
from .drift import split_drift
from .factorial import Factorial
from .leaderboard import leaderboard, mean_of_figures, mean_of_tasks
