"""A study file: every backend on every task with every prompt, for one period."""

from contextlib import suppress
from itertools import product
from pathlib import Path
from typing import Annotated, Any, NamedTuple, TypedDict, cast

from msgspec import Meta, Struct

from ...core import InputError, log, user_path, validated
from ...datasets.hashes import PhotoHashes
from ...dispatch.job import OnProgress
from ...files.text import read_toml
from ...pipeline.consent import Confirm
from ...pipeline.costs import TotalEstimate
from ...pipeline.dispatcher import Dispatcher
from ...pipeline.estimates import estimate_of, sum_of
from ...pipeline.experiment import read_settings
from ...pipeline.load import PreparedRun
from ...settings import FLAGS, Settings, kinds_of
from ...storage.folder import run_folders
from ...storage.periods import current_quarter
from ...storage.scores import RunStatus
from ..compare.leaderboards import Standings
from ..evaluate.results import comparison_of, spending_of

Entry = str | dict[str, Any]
"""A name, or a table with `name` and settings of its own."""


class _Study(Struct, forbid_unknown_fields=True):
    backends: Annotated[list[Entry], Meta(min_length=1)]
    tasks: Annotated[list[Entry], Meta(min_length=1)]
    prompts: list[Entry] = []
    settings: dict[str, Any] = {}


class _Cell(NamedTuple):
    backend: str
    task: str
    settings: Settings


class StudyOutcome(TypedDict):
    """What `run_study` did: each run's `Result.to_dict()`, and the cells that could not run."""

    status: RunStatus
    period: str
    cost_usd: float | None
    possible_cost_usd: float | None
    runs: list[str]
    results: list[dict[str, Any]]
    comparison: list[Standings]
    errors: list[dict[str, str | None]]


def run_study(
    file: str | Path,
    *,
    period: str | None = None,
    max_cost: float | None = None,
    estimate_only: bool = False,
    on_progress: OnProgress | None = None,
    confirm: Confirm | None = None,
) -> StudyOutcome | TotalEstimate:
    """Run every backend, task and prompt that a study file names, under one cap.

    A cell that cannot run is listed in `errors`, and the others go on.
    """
    path = user_path(file)
    study = validated(read_toml(path), _Study, str(path))
    given = {name: v for name, v in (("period", period), ("max_cost", max_cost)) if v is not None}
    shared = {name: flag.default for name, flag in FLAGS.items() if flag.role == "places"}
    shared |= {"period": current_quarter()} | study.settings | given
    entries = product(study.backends, study.tasks, study.prompts or [{}])
    cells = [_cell(path, shared, *entry) for entry in entries]
    errors: list[dict[str, str | None]] = []

    def skip(cell: _Cell, error: InputError) -> None:
        prompt = str(cell.settings["prompt"] or "") or None
        about = {"backend": cell.backend, "task": cell.task, "prompt": prompt}
        errors.append({**about, "error": str(error)})
        log.warning(f"Skipped {cell.backend} on {cell.task}: {error}")

    ready: dict[PreparedRun, _Cell] = {}
    estimates, hashes = [], PhotoHashes()
    for cell in cells:
        try:
            prepared = PreparedRun(*cell, hashes)
            if all(prepared.folder != other.folder for other in ready):
                estimates += [estimate_of(prepared)] if estimate_only else []
                ready[prepared] = cell
        except InputError as error:
            skip(cell, error)
    if not ready:
        raise InputError(f"{path}: nothing in the study can run. {errors[0]['error']}")
    if estimate_only:
        return cast(TotalEstimate, {**sum_of(estimates), "errors": errors})
    _warn_of_old_batches(Path(cells[0].settings["results"]), shared["period"])
    dispatcher = Dispatcher(cells[0].settings["max_cost"], confirm, on_progress)
    results = dispatcher.ask(list(ready), lambda prepared, error: skip(ready[prepared], error))
    complete = not errors and all(result.status == "complete" for result in results)
    return StudyOutcome(
        status="complete" if complete else "incomplete",
        period=shared["period"],
        **spending_of(results),
        runs=[str(result.run) for result in results],
        results=[result.to_dict() for result in results],
        comparison=comparison_of(results),
        errors=errors,
    )


def _warn_of_old_batches(results: Path, period: str) -> None:
    for folder in run_folders(results):
        with suppress(InputError):
            info = folder.read_info()
            if info.status == "complete" or info.spec.period == period:
                continue
            if any(not ticket.closed for ticket in folder.read_journal().tickets.values()):
                log.warning(
                    f"{folder.path} has a paid batch that is not collected, and batches expire. "
                    f"Run the study with --period {info.spec.period} too."
                )


def _cell(path: Path, shared: dict[str, Any], *entries: Entry) -> _Cell:
    settings = dict(shared)
    names: list[Any] = []
    for kind, entry in zip(("backends", "tasks", "prompts"), entries, strict=True):
        own = {"name": entry} if isinstance(entry, str) else dict(entry)
        names.append(name := own.pop("name", None))
        if not isinstance(name, str) and (kind != "prompts" or name is not None):
            raise InputError(f'{path}: an entry of {kind} has no name. Add name = "...".')
        for key, value in own.items():
            if key in FLAGS and FLAGS[key].study_wide:
                raise InputError(f"{path}: {key} is for the whole study. Move it under [settings].")
            both_tables = isinstance(value, dict) and isinstance(settings.get(key), dict)
            settings[key] = settings[key] | value if both_tables else value
    backend, task, prompt = names
    # cron starts in the home folder, so paths are relative to the study file.
    for key in settings.keys() & FLAGS.keys() - {"prompt"}:
        if Path in kinds_of(key):
            settings[key] = path.parent / user_path(str(settings[key]))
    for key in settings.keys() & {"perturb", "tool", "strategy"}:
        settings[key] = _with_code_beside(path, settings[key])
    if prompt := prompt or settings.get("prompt"):
        settings["prompt"] = _beside(path, prompt, f"prompts/{prompt}.jinja")
    task = _beside(path, task, f"tasks/{task}.toml")
    return _Cell(backend, task, read_settings(settings, str(path)))


def _with_code_beside(study: Path, value: Any) -> Any:
    if isinstance(value, list):
        return [_with_code_beside(study, one) for one in value]
    return str(study.parent / value) if ".py:" in str(value) else value


def _beside(study: Path, name: str, conventional: str) -> str:
    files = (study.parent.absolute() / place for place in (name, conventional))
    return next((str(file) for file in files if file.is_file()), name)
