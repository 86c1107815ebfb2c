"""Turn names and settings into a run's Spec. All that can be refused is refused here."""

from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import msgspec

from ..backends import Backend
from ..catalog import Task
from ..core import InputError, Params, Warn, clean_text, digest
from ..data import Dataset, build_dataset, download_dataset
from ..runs import RUN_FORMAT, DataInfo, PromptInfo, RunInfo, Spec, library_versions
from .settings import Settings

_FLAGS = {
    "temperature": "--temperature",
    "reasoning_effort": "--reasoning-effort",
    "pattern": "--constrain",
}


def load_data(task: Task, settings: Settings, warn: Warn) -> tuple[Dataset, DataInfo]:
    wanted = task.manifest.data
    path = task.local_data if settings.data is None else Path(settings.data).expanduser()
    if path is not None:
        source, revision = clean_text(str(path.resolve())), None
    elif wanted.hub:
        source = wanted.hub
        path, revision = download_dataset(wanted.hub, wanted.revision)
    else:
        raise InputError(f"The task {task.name} has no data of its own. Pass --data PATH.")
    dataset = build_dataset(task.list_items(path, warn), settings.limit, settings.seed)
    content = digest([digest(sample) for sample in dataset.samples])
    return dataset, DataInfo(source, revision, settings.limit, settings.seed, content)


def choose_params(task: Task, backend: Backend, settings: Settings) -> Params:
    supports = backend.limits.supports
    constrain = settings.constrain
    if constrain is None:
        constrain = task.manifest.constrain and "pattern" in supports
    params = Params(
        settings.max_tokens or backend.limits.max_tokens,
        settings.temperature,
        settings.reasoning_effort,
        task.answer.pattern(task.levels) if constrain else None,
    )
    for name, flag in _FLAGS.items():
        if getattr(params, name) is not None and name not in supports:
            route = backend.identity.route
            raise InputError(f"{flag}: the {route} backend does not support it. Leave it out.")
    return params


def make_spec(task: Task, backend: Any, params: Params, data: DataInfo, period: str | None) -> Spec:
    prompt = PromptInfo(task.prompt.name, task.prompt.text, task.levels)
    return Spec(task.name, _plain(task.manifest), prompt, _plain(backend), params, data, period)


def new_run(spec: Spec, warnings: list[str]) -> RunInfo:
    now = datetime.now(UTC).isoformat(timespec="milliseconds")
    return RunInfo(RUN_FORMAT, spec, now, library_versions(spec.backend["route"]), list(warnings))


def _plain(value: object) -> dict[str, Any]:
    """As it will read back from run.json."""
    plain: dict[str, Any] = msgspec.json.decode(msgspec.json.encode(value))
    return plain
