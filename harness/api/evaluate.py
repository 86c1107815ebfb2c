"""Ask a model, keep its replies, and score them."""

from pathlib import Path
from typing import Unpack

from ..engine.costs import CostEstimate
from ..engine.given import read_settings
from ..engine.loading import task_for
from ..engine.preparing import PreparedRun
from ..engine.result import Result
from ..engine.running import Confirm, OnProgress, ask_and_score, dry_run
from ..settings import Settings, takes_settings


@takes_settings
def evaluate(
    backend: str,
    task: str | Path | None = None,
    *,
    on_progress: OnProgress | None = None,
    confirm: Confirm | None = None,
    **settings: Unpack[Settings],
) -> Result:
    """Run `task` on `backend`, asking only for replies that are not stored yet.

    Without a task, `data` is taken to be your own photos, with a table or in a folder per class.
    The settings are the flags of `harness eval`. A run expected to cost over $25 needs `max_cost`,
    or a `confirm` that returns True when given the amount. `on_progress` is called with an object
    that holds `done`, `total` and `cost_usd`.

    Raises InputError before anything is sent. An incomplete run is returned, not raised: check
    `Result.status`. Ctrl-C raises Interrupted, a KeyboardInterrupt that holds the result so far.
    """
    return ask_and_score(_prepare(backend, task, settings), on_progress, confirm)


@takes_settings
def estimate(
    backend: str, task: str | Path | None = None, **settings: Unpack[Settings]
) -> CostEstimate:
    """What `evaluate` would send and cost. Nothing is sent or stored, and no key is needed."""
    return dry_run(_prepare(backend, task, settings))


def _prepare(backend: str, task: str | Path | None, given: Settings) -> PreparedRun:
    settings = read_settings(given)
    return PreparedRun(backend, task_for(task, settings["data"]), settings)
