"""Ask a model or several, keep their replies, and score them."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, Unpack, overload

from ...core import InputError, log
from ...datasets.hashes import PhotoHashes
from ...dispatch.job import OnProgress
from ...pipeline.consent import Confirm
from ...pipeline.costs import CostEstimate
from ...pipeline.data import task_for
from ...pipeline.dispatcher import Dispatcher
from ...pipeline.estimates import estimate_of, sum_of
from ...pipeline.experiment import read_settings
from ...pipeline.load import Model, PreparedRun, is_several, models_of, settings_by_backend
from ...runs.result import Result
from ...settings import Settings, takes_settings
from ...storage.names import checked_name
from .results import Results, compared

Models = list[Model] | list[str] | tuple[Model, ...]


@overload
def evaluate(
    backend: Model,
    task: str | Path | None = None,
    *,
    name: str | None = None,
    on_progress: OnProgress | None = None,
    confirm: Confirm | None = None,
    **settings: Unpack[Settings],
) -> Result: ...
@overload
def evaluate(
    backend: Models,
    task: str | Path | None = None,
    *,
    name: str | Sequence[str] | None = None,
    on_progress: OnProgress | None = None,
    confirm: Confirm | None = None,
    **settings: Unpack[Settings],
) -> Results: ...
@takes_settings
def evaluate(
    backend: Model | Models,
    task: str | Path | None = None,
    *,
    name: str | Sequence[str] | None = None,
    on_progress: OnProgress | None = None,
    confirm: Confirm | None = None,
    **settings: Unpack[Settings],
) -> Result | Results:
    """Run `task` on `backend`, asking only for replies that are not stored yet.

    A backend is a name, or a function `f(photos, prompt)` that returns the reply. A list of them
    runs under one estimate and one cap, and gives Results, with their comparison. `name` is what to
    call the run; for a list, give a name for each, or one that each model's is added to.

    Without a task, `data` is taken to be your own photos: a folder per class, a table, or a
    DataFrame. The settings are the flags of `harness eval`. A run expected to cost over $25 needs
    `max_cost`, or a `confirm` that returns True when given the amount. `on_progress` is called with
    an object that holds `done`, `total` and `cost_usd`.

    Raises InputError before anything is sent. An incomplete run is returned, not raised: check
    `Result.status`. Ctrl-C raises Interrupted, a KeyboardInterrupt that holds the result so far.
    """
    runs = _prepare(backend, task, settings)
    _name(runs, name)
    dispatcher, errors = Dispatcher(runs[0].settings["max_cost"], confirm, on_progress), []
    if not is_several(backend):
        return dispatcher.ask(runs)[0]

    def skip(prepared: PreparedRun, error: InputError) -> None:
        if not dispatcher.has_begun:
            raise error
        errors.append({"backend": prepared.spec.model, "error": str(error)})
        log.warning(f"Skipped {prepared.spec.model}: {error}")

    return compared(dispatcher.ask(runs, skip), errors)


@overload
def estimate(
    backend: Model, task: str | Path | None = None, **settings: Unpack[Settings]
) -> CostEstimate: ...
@overload
def estimate(
    backend: Models, task: str | Path | None = None, **settings: Unpack[Settings]
) -> dict[str, Any]: ...
@takes_settings
def estimate(
    backend: Model | Models, task: str | Path | None = None, **settings: Unpack[Settings]
) -> CostEstimate | dict[str, Any]:
    """What `evaluate` would send and cost. Nothing is sent, and no key is needed.

    For a list of backends it gives the sums, with each one's own document in `runs`.
    """
    runs = _prepare(backend, task, settings)
    if not is_several(backend):
        return estimate_of(runs[0])
    each = [estimate_of(prepared) for prepared in runs]
    return {**sum_of(each), "runs": [one.to_dict() for one in each]}


def _prepare(
    backend: Model | Models, task: str | Path | None, given: Settings
) -> list[PreparedRun]:
    settings, hashes = read_settings(given), PhotoHashes()
    task = task_for(task, settings)
    models = models_of(backend)
    each = settings_by_backend(models, settings)
    runs = [PreparedRun(model, task, own, hashes) for model, own in zip(models, each, strict=True)]
    distinct = {prepared.folder: prepared for prepared in runs}
    if len(distinct) < len(runs):
        log.warning("--backend: one model is given twice, and is run once.")
    return list(distinct.values())


def _name(runs: Sequence[PreparedRun], given: str | Sequence[str] | None) -> None:
    names = [*map(checked_name, [given] if isinstance(given, str) else given or ())]
    if len(names) == 1 and len(runs) > 1:
        titles = [prepared.spec.title for prepared in runs]
        names = [
            f"{names[0]}-{title}" + (f"-{number}" if titles.count(title) > 1 else "")
            for number, title in enumerate(titles, 1)
        ]
    if names and not len(set(names)) == len(names) == len(runs):
        raise InputError("--name: give a different one for each --backend, in the same order.")
    for prepared, name in zip(runs, names, strict=False):
        prepared.given_name = name
