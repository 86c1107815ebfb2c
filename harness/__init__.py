"""Prompt and judge vision-language models on biodiversity benchmarks.

The names below are the public interface. Everything in the subpackages is internal.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .api.ablation import ablate as ablate
    from .api.browse import list_prompts as list_prompts
    from .api.browse import list_runs as list_runs
    from .api.browse import list_tasks as list_tasks
    from .api.browse import show_prompt as show_prompt
    from .api.browse import show_task as show_task
    from .api.cache import export_cache as export_cache
    from .api.cache import import_cache as import_cache
    from .api.cache import prune_cache as prune_cache
    from .api.cache import show_cache as show_cache
    from .api.checking import check as check
    from .api.checking import init as init
    from .api.comparing import compare as compare
    from .api.comparing import drift as drift
    from .api.costs import CostEstimate as CostEstimate
    from .api.evaluation import estimate as estimate
    from .api.evaluation import evaluate as evaluate
    from .api.frames import history as history
    from .api.frames import load_runs as load_runs
    from .api.judging import judge as judge
    from .api.ranking import rank as rank
    from .api.reporting import write_report as write_report
    from .api.rescoring import score as score
    from .api.rescoring import score_replies as score_replies
    from .api.rescoring import score_submission as score_submission
    from .api.result import Interrupted as Interrupted
    from .api.result import Result as Result
    from .api.study import run_study as run_study
    from .api.validating import export_sheet as export_sheet
    from .api.validating import validate_judge as validate_judge
    from .core import InputError as InputError

_NAMES = {
    "api.ablation": ["ablate"],
    "api.browse": ["list_prompts", "list_runs", "list_tasks", "show_prompt", "show_task"],
    "api.cache": ["export_cache", "import_cache", "prune_cache", "show_cache"],
    "api.checking": ["check", "init"],
    "api.comparing": ["compare", "drift"],
    "api.costs": ["CostEstimate"],
    "api.evaluation": ["estimate", "evaluate"],
    "api.frames": ["history", "load_runs"],
    "api.ranking": ["rank"],
    "api.reporting": ["write_report"],
    "api.rescoring": ["score", "score_replies", "score_submission"],
    "api.result": ["Interrupted", "Result"],
    "api.study": ["run_study"],
    "api.judging": ["judge"],
    "api.validating": ["export_sheet", "validate_judge"],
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
