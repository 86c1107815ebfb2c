"""Ask a model or several, keep their replies, and score them."""

import dataclasses
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal, Unpack, overload

from ...core import InputError, log
from ...pipeline.consent import Confirm
from ...pipeline.dispatcher import OnProgress, ask_and_score, estimate_of, estimates_of
from ...pipeline.estimate import CostEstimate, sum_of
from ...pipeline.experiment import Model, experiments_for, is_several
from ...pipeline.job import Job
from ...pipeline.load import load
from ...runs.result import Result
from ...settings import Settings, takes_settings
from ...storage.names import checked_name
from .results import Results, gather_results

Models = list[Model] | list[str] | tuple[Model, ...]
Names = str | Sequence[str] | None


@overload
def evaluate(
    backend: Model,
    task: str | Path | None = None,
    *,
    name: Names = None,
    dry_run: Literal[False] = False,
    on_progress: OnProgress | None = None,
    confirm: Confirm | None = None,
    **settings: Unpack[Settings],
) -> Result: ...
@overload
def evaluate(
    backend: Models,
    task: str | Path | None = None,
    *,
    name: Names = None,
    dry_run: Literal[False] = False,
    on_progress: OnProgress | None = None,
    confirm: Confirm | None = None,
    **settings: Unpack[Settings],
) -> Results: ...
@overload
def evaluate(
    backend: Model | Models,
    task: str | Path | None = None,
    *,
    name: Names = None,
    dry_run: Literal[True],
    on_progress: OnProgress | None = None,
    confirm: Confirm | None = None,
    **settings: Unpack[Settings],
) -> CostEstimate | dict[str, Any]: ...
@takes_settings
def evaluate(
    backend: Model | Models,
    task: str | Path | None = None,
    *,
    name: Names = None,
    dry_run: bool = False,
    on_progress: OnProgress | None = None,
    confirm: Confirm | None = None,
    **settings: Unpack[Settings],
) -> Result | Results | CostEstimate | dict[str, Any]:
    """Run `task` on `backend`, asking only for replies that are not stored yet.

    A backend is a name, or a function `f(photos, prompt)` that returns the reply. A list of them
    runs under one estimate and one budget, and gives Results, with their comparison. `name` is what
    to call the run; for a list, give a name for each, or one that each model's is added to.

    Without a task, `data` is taken to be your own photos: a folder per class, a table, or a
    DataFrame. The settings are the flags of `harness eval`. A run expected to cost over $25 needs
    `max_cost`, or a `confirm` that returns True when given the amount. `on_progress` is called with
    an object that holds `done`, `total` and `cost_usd`. With `dry_run` nothing is sent, and the
    result is that of `estimate`.

    Raises InputError before anything is sent. An incomplete run is returned, not raised: check
    `Result.status`. Ctrl-C raises Interrupted, a KeyboardInterrupt that holds the result so far.
    """
    jobs = with_names(_distinct(load(experiments_for(backend, task, settings))), name)
    if not is_several(backend):
        return estimate_of(jobs[0]) if dry_run else ask_and_score(jobs, confirm, on_progress)[0]
    if dry_run:
        estimates = estimates_of(jobs)
        return {**sum_of(estimates), "runs": [one.to_dict() for one in estimates]}
    return _evaluate_several(jobs, confirm, on_progress)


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
    return evaluate(backend, task, dry_run=True, **settings)


def _evaluate_several(
    jobs: Sequence[Job], confirm: Confirm | None, on_progress: OnProgress | None
) -> Results:
    """If a model cannot start, raise before anything is sent, and afterwards skip that model."""
    errors, has_begun = [], False

    def on_begin() -> None:
        nonlocal has_begun
        has_begun = True

    def on_error(job: Job, error: InputError) -> None:
        if not has_begun:
            raise error
        errors.append({"backend": job.spec.model, "error": str(error)})
        log.warning(f"Skipped {job.spec.model}: {error}")

    results = ask_and_score(jobs, confirm, on_progress, on_error, on_begin)
    if not results:
        raise InputError(errors[0]["error"])
    return gather_results(results, errors)


def _distinct(jobs: Sequence[Job]) -> list[Job]:
    by_folder = {job.folder: job for job in jobs}
    if len(by_folder) < len(jobs):
        log.warning("--backend: one model is given twice, and is run once.")
    return list(by_folder.values())


def with_names(jobs: list[Job], given: Names) -> list[Job]:
    """Give each job its name. One name for several jobs gets each one's model added to it."""
    names = [checked_name(name) for name in ([given] if isinstance(given, str) else given or ())]
    if not names:
        return jobs
    if len(names) == 1 and len(jobs) > 1:
        titles = [job.spec.title for job in jobs]
        names = [
            f"{names[0]}-{title}" + (f"-{number}" if titles.count(title) > 1 else "")
            for number, title in enumerate(titles, 1)
        ]
    if not len(set(names)) == len(names) == len(jobs):
        raise InputError("--name: give a different one for each run, in the order of the backends.")
    return [dataclasses.replace(job, name=name) for job, name in zip(jobs, names, strict=True)]
