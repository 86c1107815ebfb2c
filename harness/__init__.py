"""Prompt and judge vision-language models on biodiversity benchmarks.

The names below are the public interface. Everything in the subpackages is internal.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .api.ablate import ablate as ablate
    from .api.browse import list_prompts as list_prompts
    from .api.browse import list_runs as list_runs
    from .api.browse import list_tasks as list_tasks
    from .api.browse import show_prompt as show_prompt
    from .api.browse import show_task as show_task
    from .api.cache import export_cache as export_cache
    from .api.cache import import_cache as import_cache
    from .api.cache import prune_cache as prune_cache
    from .api.cache import show_cache as show_cache
    from .api.check import check as check
    from .api.check import init as init
    from .api.compare import compare as compare
    from .api.compare import drift as drift
    from .api.evaluate import estimate as estimate
    from .api.evaluate import evaluate as evaluate
    from .api.history import history as history
    from .api.history import load_runs as load_runs
    from .api.judge import judge as judge
    from .api.rank import rank as rank
    from .api.report import write_report as write_report
    from .api.score import score as score
    from .api.score import score_replies as score_replies
    from .api.score import score_submission as score_submission
    from .api.study import run_study as run_study
    from .api.validate import export_sheet as export_sheet
    from .api.validate import validate_judge as validate_judge
    from .core import InputError as InputError
    from .engine.costs import CostEstimate as CostEstimate
    from .engine.result import Interrupted as Interrupted
    from .engine.result import Result as Result

_NAMES = {
    "api.ablate": ["ablate"],
    "api.browse": ["list_prompts", "list_runs", "list_tasks", "show_prompt", "show_task"],
    "api.cache": ["export_cache", "import_cache", "prune_cache", "show_cache"],
    "api.check": ["check", "init"],
    "api.compare": ["compare", "drift"],
    "engine.costs": ["CostEstimate"],
    "api.evaluate": ["estimate", "evaluate"],
    "api.history": ["history", "load_runs"],
    "api.rank": ["rank"],
    "api.report": ["write_report"],
    "api.score": ["score", "score_replies", "score_submission"],
    "engine.result": ["Interrupted", "Result"],
    "api.study": ["run_study"],
    "api.judge": ["judge"],
    "api.validate": ["export_sheet", "validate_judge"],
    "core": ["InputError"],
}


def __getattr__(name: str) -> Any:
    """Import on first use, so that no command waits for what only another needs."""
    for module, names in _NAMES.items():
        if name in names:
            return getattr(import_module(f".{module}", __name__), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return [name for names in _NAMES.values() for name in names]
