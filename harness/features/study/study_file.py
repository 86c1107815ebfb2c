"""Read a study file into an Experiment for each backend, task and prompt."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise, product
from pathlib import Path
from typing import Annotated, Any, NamedTuple

from msgspec import Meta, Struct

from ...backends.routes import full_name
from ...core import InputError, require_known, user_path, validated
from ...files.text import read_toml
from ...pipeline.experiment import (
    ConnectionSettings,
    CostSettings,
    Experiment,
    StorageSettings,
    experiment_for,
    settings_in,
)
from ...pipeline.job import Job, blank_scores
from ...pipeline.parse_settings import parse_settings
from ...runs.resolver_choice import checklist_file
from ...settings import FLAGS, kinds_of
from ...storage.periods import current_quarter
from ...storage.studies import Gate
from ..judge.judge import FOR_JUDGES

Entry = str | dict[str, Any]
"""A name, or a table with `name` and settings of its own."""
_FOR_THE_WHOLE_STUDY = ["max_cost", *settings_in(StorageSettings)]
_OF_ONE_MODEL = {"price", "options", "ray", "replicas"}
"""These describe the models under study, and would be wrong for a judge."""


class _Contents(Struct, forbid_unknown_fields=True):
    backends: Annotated[list[Entry], Meta(min_length=1)]
    tasks: Annotated[list[Entry], Meta(min_length=1)]
    prompts: list[Entry] = []
    judges: list[Entry] = []
    settings: dict[str, Any] = {}
    bridge: bool = False
    gate: dict[str, Any] | None = None


class Judge(NamedTuple):
    """A model that grades the explanations of a study's runs, with its own settings."""

    model: str
    notes: Path | None
    settings: dict[str, Any]


class Study(NamedTuple):
    """What a study file asks for."""

    path: Path
    experiments: list[Experiment]
    successors: dict[str, str]
    """The successor of each backend that has one. Both are named as in the file."""
    bridge: bool
    gate: Gate | None
    judges: list[Judge]


def read_study(path: Path, given: Mapping[str, Any]) -> Study:
    """Read a study file. The `given` settings replace those under its `[settings]`."""
    contents = validated(read_toml(path), _Contents, str(path))
    shared = {name: flag.default for name, flag in FLAGS.items() if flag.role == "storage"}
    shared |= {"period": current_quarter(), **contents.settings, **given}
    backends: list[dict[str, Any]] = []
    successors: dict[str, str] = {}
    for entry in contents.backends:
        line = list(_with_successors(path, entry))
        backends += line
        for old, new in pairwise(backend["name"] for backend in line):
            if successors.setdefault(old, new) != new or full_name(old) == full_name(new):
                raise InputError(f"{path}: {old} needs one successor, other than itself.")
    entries = product(backends, contents.tasks, contents.prompts or [{}])
    experiments = [_experiment(path, shared, *entry) for entry in entries]
    gate = None if contents.gate is None else validated(contents.gate, Gate, f"{path}, [gate]")
    judges = [_judge(path, shared, entry) for entry in contents.judges]
    return Study(path, experiments, successors, contents.bridge, gate, judges)


def _as_table(path: Path, kind: str, entry: Entry) -> dict[str, Any]:
    """Copy an entry as a table. Only a prompt's may lack a name, which means the task's prompt."""
    own = {"name": entry} if isinstance(entry, str) else dict(entry)
    name = own.get("name")
    if not (isinstance(name, str) or (kind == "prompts" and name is None)):
        raise InputError(f'{path}: an entry of {kind} has no name. Add name = "...".')
    return own


def _judge(path: Path, shared: Mapping[str, Any], entry: Entry) -> Judge:
    """Read a judge's entry. Of `[settings]`, it takes those of connection, cost and storage."""
    own = _as_table(path, "judges", entry)
    model = own.pop("name")
    allowed = [
        name for name in ("notes", "rubric", *FOR_JUDGES) if name not in _FOR_THE_WHOLE_STUDY
    ]
    require_known(f"{path}, judges", "setting", own, allowed)
    notes, rubric = own.pop("notes", None), own.pop("rubric", None)
    inherited = {*settings_in(ConnectionSettings, CostSettings, StorageSettings)} - _OF_ONE_MODEL
    settings = {name: value for name, value in shared.items() if name in inherited} | own
    for folder in ("results", "cache"):
        settings[folder] = path.parent / user_path(str(settings[folder]))
    if rubric:
        settings["prompt"] = _beside(path, str(rubric), f"prompts/{rubric}.jinja")
    parse_settings(settings, str(path))
    return Judge(model, path.parent / user_path(str(notes)) if notes else None, settings)


def check_gate(study: Study, jobs: Sequence[Job]) -> None:
    """Refuse a gate that could never fail: on a metric that no task has, or beyond its range."""
    if not (gate := study.gate):
        return
    where, known, spans = f"{study.path}, [gate]", dict[str, None](), []
    for job in {(job.spec.task, repr(job.spec.prompt)): job for job in jobs}.values():
        scores = {n: s for n, s in blank_scores([job]).items() if not n.startswith("perturb/")}
        known |= dict.fromkeys(scores)
        for watched in [gate.metric] if gate.metric else job.task.headline(scores)[:1]:
            if watched in scores:
                lowest, highest = scores[watched].bounds
                spans.append(highest - lowest)
    if gate.metric:
        require_known(where, "metric", [gate.metric], known)
    if spans and gate.max_drop >= max(spans):
        raise InputError(
            f"{where}: no score can drop by {gate.max_drop:g}. Write max_drop as a difference in "
            "the score, such as 0.05 for five points."
        )


def _with_successors(path: Path, entry: Entry) -> Iterator[dict[str, Any]]:
    """Yield a backend's entry, and then its successor's, and so on.

    A successor that is only a name takes over the settings that are not tied to the old model. One
    that is a table has its own.
    """
    own = _as_table(path, "backends", entry)
    successor = own.pop("successor", None)
    yield own
    if isinstance(successor, dict):
        yield from _with_successors(path, successor)
    elif isinstance(successor, str):
        routes = {full_name(name).partition(":")[0] for name in (own["name"], successor)}
        tied = ["price", "options"] if len(routes) == 1 else ["price", "options", "base_url"]
        yield {key: value for key, value in own.items() if key not in tied} | {"name": successor}
    elif successor is not None:
        raise InputError(f'{path}: give {own["name"]} one successor, as successor = "NAME".')


def _experiment(path: Path, shared: dict[str, Any], *entries: Entry) -> Experiment:
    """Combine a backend's, a task's and a prompt's entry. A later entry's settings win."""
    settings = dict(shared)
    names: list[Any] = []
    for kind, entry in zip(("backends", "tasks", "prompts"), entries, strict=True):
        own = _as_table(path, kind, entry)
        names.append(own.pop("name", None))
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
