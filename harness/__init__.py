"""Prompt and judge vision-language models on biodiversity benchmarks.

The names below are the public interface. Everything in the subpackages is internal.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .api import (
        CostEstimate,
        ablate,
        compare,
        drift,
        history,
        load_runs,
        write_report,
        run_study,
        InputError,
        Interrupted,
        Result,
        estimate,
        evaluate,
        export_cache,
        import_cache,
        list_prompts,
        list_runs,
        list_tasks,
        prune_cache,
        score,
        score_replies,
        show_cache,
        show_prompt,
        show_task,
    )

__all__ = ["ablate","compare","drift","history","load_runs","write_report","run_study",
    "CostEstimate",
    "InputError",
    "Interrupted",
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


def __getattr__(name: str) -> Any:
    """Import on first use, so that `harness --help` does not wait for numpy."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(".api", __name__), name)


def __dir__() -> list[str]:
    return __all__
