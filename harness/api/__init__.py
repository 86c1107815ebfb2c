"""The functions behind the commands. `harness` exports the public ones."""

from .study import run_study
from .reporting import write_report
from .frames import history, load_runs
from .comparing import compare, drift
from .ablation import ablate
from ..core import InputError
from ..dispatch import Progress
from .browse import list_prompts, list_runs, list_tasks, show_prompt, show_task
from .cache import export_cache, import_cache, prune_cache, show_cache
from .costs import CostEstimate
from .evaluation import estimate, evaluate
from .rescoring import score, score_replies
from .result import Interrupted, Result

__all__ = ["run_study", "write_report", "history", "load_runs", "compare", "drift", "ablate", 
    "CostEstimate",
    "InputError",
    "Interrupted",
    "Progress",
    "Result",
    "estimate",
    "evaluate",
    "export_cache",
    "import_cache",
    "list_prompts",
    "list_runs",
    "list_tasks",
    "prune_cache",
    "score",
    "score_replies",
    "show_cache",
    "show_prompt",
    "show_task",
]
