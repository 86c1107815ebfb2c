"""Prompt and judge vision-language models on biodiversity benchmarks.

The names below are the public interface. Everything in the subpackages is internal.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .api import (
        CostEstimate,
        InputError,
        Interrupted,
        Result,
        ablate,
        compare,
        drift,
        estimate,
        evaluate,
        export_cache,
        history,
        import_cache,
        list_prompts,
        list_runs,
        list_tasks,
        load_runs,
        prune_cache,
        run_study,
        score,
        score_replies,
        show_cache,
        show_prompt,
        show_task,
        write_report,
    )

__all__ = [
    "CostEstimate",
    "InputError",
    "Interrupted",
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


def __getattr__(name: str) -> Any:
    """Import on first use, so that `harness --help` does not wait for numpy."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(".api", __name__), name)


def __dir__() -> list[str]:
    return __all__
