"""The functions behind the commands. `harness` exports the public ones."""

from ..core import InputError
from ..dispatch import Progress
from .browse import list_prompts, list_runs, list_tasks, show_prompt, show_task
from .evaluation import evaluate
from .rescoring import score, score_replies
from .result import Interrupted, Result

__all__ = [
    "InputError",
    "Interrupted",
    "Progress",
    "Result",
    "evaluate",
    "list_prompts",
    "list_runs",
    "list_tasks",
    "score",
    "score_replies",
    "show_prompt",
    "show_task",
]
