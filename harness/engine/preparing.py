"""Turn names and settings into a run's Spec. All that can be refused is refused here."""

from collections.abc import Sequence
from contextlib import AbstractContextManager
from datetime import UTC, datetime
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import msgspec
from msgspec.structs import replace

from ..backends import Backend, Batching, Price, Target, resolve_backend
from ..catalog import Task, load_task
from ..checklists import Resolver
from ..core import TRAIN, InputError, Notes, Params, Warn, clean_text, digest, digest_of_list, log
from ..datasets import Dataset, LoadContext, download_dataset
from ..perturbing import Perturbation, Surroundings, perturbed_samples, resolve_perturbations
from ..runs import (
    RUN_FORMAT,
    DataInfo,
    PromptInfo,
    RunFolder,
    RunInfo,
    RunSpec,
    choose_period,
    library_versions,
)
from ..settings import Settings
from ..suites.own_data.class_folders import own_task
from .costs import find_price
from .params import choose_params, suited_to
from .taxonomy import opened_resolver


class PreparedRun:
    """A run that has been checked and loaded, with nothing sent or written yet."""

    def __init__(self, backend: str, task: str, settings: Settings) -> None:
        self.settings, self.notes = settings, Notes()
        warn, results = self.notes.warn, Path(settings.results).expanduser()
        self.cache = Path(settings.cache).expanduser()
        loaded = load_task(task, settings.prompt, settings.factors, warn)
        self.task = loaded.with_options(
            settings.data_options,
            strategy=settings.strategy,
            draws=settings.draws,
            views=settings.views,
        )
        self.backend = _choose_backend(backend, settings, warn)
        self.task = suited_to(self.backend, self.task, settings)
        params = choose_params(self.task, self.backend, settings)
        perturbations = resolve_perturbations(settings.perturb)
        self.dataset, source, revision = load_data(self.task, settings, warn)
        self.task = self.task.with_classes(self.dataset.classes)
        self._perturb(perturbations, params)
        data = describe_data(self.dataset, source, revision, settings)
        spec = make_spec(self.task, self.backend.identity, params, data, settings.period)
        spec = replace(spec, perturbations=tuple(p.name for p in perturbations))
        if spec.period is None and not self.backend.limits.pinned:
            spec = replace(spec, period=choose_period(spec, results, warn))
        self.spec, self.folder = spec, RunFolder(results / spec.name)

    def resolver(self) -> AbstractContextManager[Resolver | None]:
        return opened_resolver(
            self.task, self.settings.taxonomy, self.settings.fix_spelling, self.cache
        )

    def _perturb(self, perturbations: list[Perturbation], params: Params) -> None:
        samples = self.dataset.samples
        tested = [sample for sample in samples if sample.split != TRAIN] if perturbations else []
        around = Surroundings(self.settings.seed, tested, partial(self.task.opening, params))
        samples += perturbed_samples(perturbations, around)
        for perturbation in perturbations:
            self.dataset.photos.editors |= perturbation.editors

    @cached_property
    def price(self) -> Price | None:
        return find_price(self.backend, self.settings)

    @property
    def concurrency(self) -> int:
        limits = self.backend.limits
        return (not limits.in_process and self.settings.concurrency) or limits.concurrency

    @property
    def questions(self) -> str:
        """A name shared by all runs that might pay for the same replies, so they can take turns."""
        spec = self.spec
        if self.backend.limits.free:
            return spec.name
        return digest([spec.backend, spec.period, spec.params, spec.prompt])[:16]


def _choose_backend(name: str, settings: Settings, warn: Warn) -> Backend:
    target = Target(
        name,
        warn,
        timeout=settings.timeout,
        base_urls=settings.base_urls,
        options=settings.options,
        originals=settings.originals,
        resolution=settings.resolution,
    )
    backend = resolve_backend(target, settings.ray, settings.replicas)
    if settings.concurrency and backend.limits.in_process:
        log.warning(
            "--concurrency does nothing in process. See --option max_num_seqs or batch_size."
        )
    if settings.batch and not isinstance(backend, Batching):
        raise InputError("--batch: only the openai and anthropic routes have it. Leave it out.")
    return backend


def load_data(task: Task, settings: Settings, warn: Warn) -> tuple[Dataset, str, str | None]:
    """The samples, where they came from, and the revision if that was a hub."""
    context, source, revision = find_data(task, settings, warn)
    return task.load(context), source, revision


def task_for(task: str | Path | None, data: str | Path | None) -> str:
    if not (task or data):
        raise InputError("Give --task (see `harness tasks`), or --data with your own photos.")
    return str(task) if task else own_task(Path(data or "").expanduser())


def find_data(task: Task, settings: Settings, warn: Warn) -> tuple[LoadContext, str, str | None]:
    wanted = task.manifest.data
    path = task.local_data if settings.data is None else Path(settings.data).expanduser()
    if path is not None:
        source, revision = clean_text(str(path.resolve())), None
    elif wanted.hub:
        source = wanted.hub
        path, revision = download_dataset(wanted.hub, wanted.revision, wanted.files)
    else:
        raise InputError(f"The task {task.name} has no data of its own. Pass --data PATH.")
    photo_cache = Path(settings.cache).expanduser() / "photos"
    context = LoadContext(path, warn, photo_cache, task.levels, settings.limit, settings.seed)
    return context, source, revision


def describe_data(
    dataset: Dataset, source: str, revision: str | None, settings: Settings
) -> DataInfo:
    # A fault's wording may differ from one attempt to the next.
    content = digest_of_list(
        digest(replace(s, fault="") if s.fault else s) for s in dataset.samples
    )
    return DataInfo(source, revision, settings.limit, settings.seed, content, dataset.classes)


def make_spec(
    task: Task, backend: Any, params: Params, data: DataInfo, period: str | None
) -> RunSpec:
    prompt = PromptInfo(task.prompt.name, task.prompt.text, task.levels)
    return RunSpec(task.name, _plain(task.manifest), prompt, _plain(backend), params, data, period)


def new_run(spec: RunSpec, warnings: list[str], libraries: Sequence[str] = ()) -> RunInfo:
    """The contents of run.json for a run that begins now."""
    now = datetime.now(UTC).isoformat(timespec="milliseconds")
    return RunInfo(RUN_FORMAT, spec, now, library_versions(libraries), list(warnings))


def _plain(value: object) -> dict[str, Any]:
    """As it will read back from run.json."""
    plain: dict[str, Any] = msgspec.json.decode(msgspec.json.encode(value))
    return plain
