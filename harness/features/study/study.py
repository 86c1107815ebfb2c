"""A study file: every backend on every task with every prompt, for one period."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from itertools import product
from pathlib import Path
from typing import Annotated, Any, TypedDict

from msgspec import Meta, Struct

from ...core import InputError, log, user_path, validated
from ...files.text import read_toml
from ...pipeline.consent import Confirm
from ...pipeline.data import DataReader
from ...pipeline.dispatcher import OnProgress, ask_and_score, estimate_of
from ...pipeline.estimate import TotalEstimate, sum_of
from ...pipeline.experiment import Experiment, StorageSettings, experiment_for, settings_in
from ...pipeline.job import Job
from ...pipeline.load import load_job
from ...pipeline.parse_settings import parse_settings
from ...runs.resolver_choice import checklist_file
from ...settings import FLAGS, kinds_of
from ...storage.folder import RunFolder, run_folders
from ...storage.periods import current_quarter
from ...storage.scores import RunStatus
from ..compare.leaderboards import Standings
from ..evaluate.results import comparison_of, spending_of

Entry = str | dict[str, Any]
"""A name, or a table with `name` and settings of its own."""
_FOR_THE_WHOLE_STUDY = ["max_cost", *settings_in(StorageSettings)]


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
    dry_run: bool = False,
    on_progress: OnProgress | None = None,
    confirm: Confirm | None = None,
) -> StudyOutcome | TotalEstimate:
    """Run every backend, task and prompt that a study file names, under one budget.

    A combination that cannot run is listed in `errors`, and the others go on. With `dry_run`
    nothing is sent, and the estimate is returned.
    """
    path = user_path(file)
    study = validated(read_toml(path), _Study, str(path))
    given = {name: v for name, v in (("period", period), ("max_cost", max_cost)) if v is not None}
    shared = {name: flag.default for name, flag in FLAGS.items() if flag.role == "storage"}
    shared |= {"period": current_quarter()} | study.settings | given
    entries = product(study.backends, study.tasks, study.prompts or [{}])
    experiments = [_experiment(path, shared, *entry) for entry in entries]
    errors: list[dict[str, str | None]] = []

    def skip(experiment: Experiment, error: InputError) -> None:
        backend, task = str(experiment.model), experiment.task
        prompt = experiment.prompt.template
        errors.append({"backend": backend, "task": task, "prompt": prompt, "error": str(error)})
        log.warning(f"Skipped {backend} on {task}: {error}")

    jobs, estimates = [], []
    for job in _loaded(experiments, skip):
        try:
            if dry_run:
                estimates.append(estimate_of(job))
            jobs.append(job)
        except InputError as error:
            skip(job.experiment, error)
    if not jobs:
        raise InputError(f"{path}: nothing in the study can run. {errors[0]['error']}")
    if dry_run:
        estimate = sum_of(estimates)
        estimate["errors"] = errors
        return estimate
    _warn_of_old_batches(experiments[0].storage.results, shared["period"])
    results = ask_and_score(
        jobs, confirm, on_progress, lambda job, error: skip(job.experiment, error)
    )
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


def _loaded(
    experiments: Sequence[Experiment], skip: Callable[[Experiment, InputError], None]
) -> list[Job]:
    """Load the experiments that can be loaded. Two that make the same run give one Job."""
    reader, by_folder = DataReader(), dict[RunFolder, Job]()
    for experiment in experiments:
        try:
            job = load_job(experiment, reader)
            by_folder.setdefault(job.folder, job)
        except InputError as error:
            skip(experiment, error)
    return list(by_folder.values())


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


def _experiment(path: Path, shared: dict[str, Any], *entries: Entry) -> Experiment:
    """Combine a backend's, a task's and a prompt's entry. A later entry's settings win."""
    settings = dict(shared)
    names: list[Any] = []
    for kind, entry in zip(("backends", "tasks", "prompts"), entries, strict=True):
        own = {"name": entry} if isinstance(entry, str) else dict(entry)
        names.append(name := own.pop("name", None))
        if not isinstance(name, str) and (kind != "prompts" or name is not None):
            raise InputError(f'{path}: an entry of {kind} has no name. Add name = "...".')
        for key, value in own.items():
            if key in _FOR_THE_WHOLE_STUDY:
                raise InputError(f"{path}: {key} is for the whole study. Move it under [settings].")
            both_tables = isinstance(value, dict) and isinstance(settings.get(key), dict)
            settings[key] = settings[key] | value if both_tables else value
    backend, task, prompt = names
    # cron starts in the home folder, so paths are relative to the study file.
    for key in settings.keys() & FLAGS.keys() - {"prompt"}:
        if Path in kinds_of(key) and (key != "taxonomy" or checklist_file(settings[key])):
            settings[key] = path.parent / user_path(str(settings[key]))
    for key in settings.keys() & {"perturb", "tool", "strategy"}:
        settings[key] = _with_code_beside(path, settings[key])
    if prompt := prompt or settings.get("prompt"):
        settings["prompt"] = _beside(path, prompt, f"prompts/{prompt}.jinja")
    task = _beside(path, task, f"tasks/{task}.toml")
    return experiment_for(backend, task, parse_settings(settings, str(path)))


def _with_code_beside(study: Path, value: Any) -> Any:
    """Make each FILE.py:FUNCTION in a setting relative to the study file."""
    if isinstance(value, list):
        return [_with_code_beside(study, one) for one in value]
    return str(study.parent / value) if ".py:" in str(value) else value


def _beside(study: Path, name: str, conventional: str) -> str:
    """Give the path of a file beside the study that has this name, or else the name itself."""
    files = (study.parent.absolute() / place for place in (name, conventional))
    return next((str(file) for file in files if file.is_file()), name)
