"""A study file: every backend on every task with every prompt, for one period."""

from contextlib import suppress
from itertools import product
from pathlib import Path
from typing import Annotated, Any, TypedDict

from msgspec import Meta, Struct

from ..core import InputError, log, validated
from ..engine.costs import CostEstimate, TotalEstimate
from ..engine.given import read_settings
from ..engine.preparing import PreparedRun
from ..engine.result import RunStatus
from ..engine.running import Confirm, Matrix, OnProgress, dry_run
from ..files.text import read_toml
from ..runs.folder import run_folders
from ..runs.periods import current_quarter
from ..settings import FLAGS, Settings, kinds_of

Entry = str | dict[str, Any]
"""A name, or a table with `name` and settings of its own."""


class _Study(Struct, forbid_unknown_fields=True):
    backends: Annotated[list[Entry], Meta(min_length=1)]
    tasks: Annotated[list[Entry], Meta(min_length=1)]
    prompts: list[Entry] = []
    settings: dict[str, Any] = {}


class StudyOutcome(TypedDict):
    """What `run_study` did: each run's `Result.to_dict()`, and the cells that could not run."""

    status: RunStatus
    period: str
    cost_usd: float | None
    runs: list[str]
    results: list[dict[str, Any]]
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
    path = Path(file).expanduser()
    study = validated(read_toml(path), _Study, str(path))
    given = {name: v for name, v in (("period", period), ("max_cost", max_cost)) if v is not None}
    shared = {name: flag.default for name, flag in FLAGS.items() if flag.role == "places"}
    shared |= {"period": current_quarter()} | study.settings | given
    entries = product(study.backends, study.tasks, study.prompts or [{}])
    cells = [_cell(path, shared, *entry) for entry in entries]
    errors: list[dict[str, Any]] = []

    def note(cell: tuple[str, str, Settings], error: InputError) -> None:
        errors.append(
            {"backend": cell[0], "task": cell[1], "prompt": cell[2]["prompt"], "error": str(error)}
        )
        log.warning(f"Skipped {cell[0]} on {cell[1]}: {error}")

    ready: list[tuple[tuple[str, str, Settings], PreparedRun, CostEstimate]] = []
    for cell in cells:
        try:
            prepared = PreparedRun(*cell)
            if all(prepared.folder != other.folder for _, other, _ in ready):
                ready.append((cell, prepared, dry_run(prepared)))
        except InputError as error:
            note(cell, error)
    if not ready:
        raise InputError(f"{path}: nothing in the study can run. {errors[0]['error']}")
    matrix = Matrix([estimate for _, _, estimate in ready], cells[0][2]["max_cost"])
    if estimate_only:
        total = matrix.estimate()
        total["errors"] = errors
        return total
    _warn_of_old_batches(Path(cells[0][2]["results"]), shared["period"])
    matrix.get_consent(confirm)
    for cell, prepared, _ in ready:
        try:
            matrix.run(prepared, on_progress)
        except InputError as error:
            note(cell, error)
    complete = not errors and all(result.status == "complete" for result in matrix.results)
    return StudyOutcome(
        status="complete" if complete else "incomplete",
        period=shared["period"],
        cost_usd=matrix.spent,
        runs=[str(result.run) for result in matrix.results],
        results=[result.to_dict() for result in matrix.results],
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


def _cell(path: Path, shared: dict[str, Any], *entries: Entry) -> tuple[str, str, Settings]:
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
            settings[key] = path.parent / Path(str(settings[key])).expanduser()
    if isinstance(changes := settings.get("perturb"), list):
        settings["perturb"] = [str(path.parent / c) if ".py:" in str(c) else c for c in changes]
    if prompt := prompt or settings.get("prompt"):
        settings["prompt"] = _beside(path, prompt, f"prompts/{prompt}.jinja")
    return backend, _beside(path, task, f"tasks/{task}.toml"), read_settings(settings, str(path))


def _beside(study: Path, name: str, conventional: str) -> str:
    files = (study.parent.absolute() / place for place in (name, conventional))
    return next((str(file) for file in files if file.is_file()), name)
