"""The functions behind the commands. `harness` exports the public ones."""

from ..core import InputError
from ..dispatch import Progress
from .ablation import ablate
from .browse import list_prompts, list_runs, list_tasks, show_prompt, show_task
from .cache import export_cache, import_cache, prune_cache, show_cache
from .comparing import compare, drift
from .costs import CostEstimate
from .evaluation import estimate, evaluate
from .frames import history, load_runs
from .reporting import write_report
from .rescoring import score, score_replies
from .result import Interrupted, Result
from .study import run_study

__all__ = [
    "CostEstimate",
    "InputError",
    "Interrupted",
    "Progress",
    "Result",
    "ablate",
    "compare",
    "drift",
    "estimate",
    "evaluate",
    "export_cache",
    "history",
    "import_cache",
    "list_prompts",
    "list_runs",
    "list_tasks",
    "load_runs",
    "prune_cache",
    "run_study",
    "score",
    "score_replies",
    "show_cache",
    "show_prompt",
    "show_task",
    "write_report",
]
