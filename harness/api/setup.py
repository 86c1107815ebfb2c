"""Turn names and settings into a run's Spec. All that can be refused is refused here."""

from datetime import UTC, datetime
from functools import cached_property
from pathlib import Path
from typing import Any

import msgspec
from msgspec.structs import replace

from ..backends import Backend, Batching, Price, Target, resolve_backend
from ..catalog import Task, load_task
from ..core import InputError, Params, Warn, clean_text, digest
from ..data import Dataset, build_dataset, download_dataset
from ..runs import (
    RUN_FORMAT,
    DataInfo,
    PromptInfo,
    RunFolder,
    RunInfo,
    Spec,
    choose_period,
    library_versions,
)
from .costs import find_price
from .notes import Notes
from .settings import Settings

_FLAGS = {
    "temperature": "--temperature",
    "reasoning_effort": "--reasoning-effort",
    "pattern": "--constrain",
}


class Setup:
    """A run that has been checked and loaded, with nothing sent or written yet."""

    def __init__(self, backend: str, task: str, settings: Settings) -> None:
        self.settings, self.notes = settings, Notes()
        warn, results = self.notes.warn, Path(settings.results).expanduser()
        self.cache = Path(settings.cache).expanduser()
        self.task = load_task(task, settings.prompt, settings.factors, warn)
        self.backend = _choose_backend(backend, settings, warn)
        params = choose_params(self.task, self.backend, settings)
        self.dataset, data = load_data(self.task, settings, warn)
        spec = make_spec(self.task, self.backend.identity, params, data, settings.period)
        if spec.period is None and not self.backend.limits.pinned:
            spec = replace(spec, period=choose_period(spec, results, warn))
        self.spec, self.folder = spec, RunFolder(results / spec.name)

    @cached_property
    def price(self) -> Price | None:
        return find_price(self.backend, self.settings)

    @property
    def concurrency(self) -> int:
        limits = self.backend.limits
        return (not limits.pinned and self.settings.concurrency) or limits.concurrency

    @property
    def questions(self) -> str:
        """A name shared by all runs that might pay for the same replies, so they can take turns."""
        spec = self.spec
        if self.backend.limits.pinned:
            return spec.name
        return digest([spec.backend, spec.period, spec.params, spec.prompt])[:16]


def _choose_backend(name: str, settings: Settings, warn: Warn) -> Backend:
    backend = resolve_backend(
        Target(
            name, warn, settings.timeout, settings.base_url, settings.options, settings.originals
        )
    )
    if settings.batch and not isinstance(backend, Batching):
        raise InputError("--batch: only the openai and anthropic routes have it. Leave it out.")
    return backend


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
