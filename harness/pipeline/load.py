"""Turn Experiments into Jobs. Wrong input is refused here, before the run's model is asked."""

import dataclasses
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial

from msgspec.structs import replace

from ..backends.backend import Backend
from ..catalog.task import Task
from ..core import TRAIN, Notes, Params, log, refusing_non_unicode, require_known
from ..datasets.dataset import Dataset
from ..files.disks import network_file_system
from ..perturbing.kinds import resolve_perturbations
from ..perturbing.perturbation import Perturbation, PerturbationContext, perturbed_samples
from ..storage.folder import stored_infos
from ..storage.info import RunSpec
from ..storage.period_names import standard_period
from ..storage.periods import Period, StoredRuns, default_period, spelled_period
from ..strategies.ask_again import RETRYABLE_STATUSES
from .backend import choose_backend, has_known_price
from .data import DataReader, EarlierSamples, TaskData, require_labels
from .examples import with_pool_examples
from .experiment import Experiment
from .extras import LoadedExtras
from .job import Job, make_spec
from .params import choose_params, default_max_tokens, second_try_max_tokens_for
from .persona import task_with_cached_persona
from .task import choose_task, fit_to_backend


def load(experiments: Sequence[Experiment]) -> list[Job]:
    """Load each Experiment. Data that several of them use is read once."""
    reader = DataReader()
    return with_own_prices([load_job(experiment, reader) for experiment in experiments])


def load_job(
    experiment: Experiment, reader: DataReader, earlier: EarlierSamples | None = None
) -> Job:
    """Choose an Experiment's task and backend, read its data, and decide what is asked.

    Under --limit, the specimens of the `earlier` samples are chosen first.
    """
    with collecting_warnings() as warnings:
        extras = LoadedExtras(experiment, warnings.warn)
        task = choose_task(experiment, warnings.warn)
        backend = choose_backend(experiment, warnings.warn)
        task = extras.applied_to(fit_to_backend(task, backend, experiment))

        # Reading the data may take minutes, so the settings are checked first.
        choose_params(task, backend, experiment, extras.specs)
        perturbations = resolve_perturbations(experiment.prompt.perturbations)
        listed = require_labels(reader.list_items(task, experiment, warnings, earlier=earlier))
        data = reader.read_samples(listed, warnings)

        # The data may have changed the prompt, for example to allow empty photos.
        params = choose_params(data.task, backend, experiment, extras.specs)
        data = with_pool_examples(data, experiment, warnings)
        if paid_for := task_with_cached_persona(task, data, backend, params, experiment, warnings):
            data = dataclasses.replace(data, task=paid_for)
        job = make_job(experiment, backend, extras, data, params, warnings, perturbations)
    return dataclasses.replace(job, keeps_persona=paid_for is not None)


def with_own_prices(jobs: list[Job]) -> list[Job]:
    """If some of a command's models have no known price, apply --price to those alone.

    The user gave it for them, and it would make the others' costs and the budget wrong.
    """
    if len(jobs) < 2 or not any(job.experiment.cost.price for job in jobs):
        return jobs
    known = [job for job in jobs if has_known_price(job.backend)]
    if len(known) == len(jobs):
        return jobs
    priced = []
    for job in jobs:
        # --extra-body may choose a tier to which the list price does not apply.
        if job in known and not job.spec.params.extra_body:
            log.warning(f"--price is for the models with no known price, and not {job.spec.model}.")
            job = dataclasses.replace(job, experiment=job.experiment.with_settings({"price": None}))
        priced.append(job)
    return priced


@contextmanager
def collecting_warnings() -> Iterator[Notes]:
    """Show the warnings that arise while a run is loaded, and keep them for its folder."""
    warnings = Notes()
    with refusing_non_unicode(), warnings.taking_input_warnings():
        yield warnings


def make_job(
    experiment: Experiment,
    backend: Backend,
    extras: LoadedExtras,
    data: TaskData,
    params: Params,
    warnings: Notes,
    perturbations: Sequence[Perturbation] = (),
) -> Job:
    """Add the perturbed samples to the data, and work out the run's spec and period."""
    storage, ask_again = experiment.storage, experiment.prompt.ask_again
    require_known("--ask-again", "status", ask_again, RETRYABLE_STATUSES)
    task = extras.with_label_candidates(data.task, data.listing.items)
    dataset = _with_perturbed_samples(data.dataset, task, params, perturbations, experiment)
    data = dataclasses.replace(data, dataset=dataset)
    usual_max_tokens = default_max_tokens(backend, params.reasoning_effort, params.thinking)
    spec = replace(
        make_spec(task, backend.identity, params, data.describe(), storage.period),
        perturbations=tuple(perturbation.name for perturbation in perturbations),
        asked_again=tuple(sorted(set(ask_again))),
        sets_default_max_tokens=experiment.decoding.max_tokens == usual_max_tokens
        and not params.vector,
    )
    stored, period = stored_infos(storage.results), Period(None)
    if storage.period:
        period = spelled_period(spec, storage.period, stored)
    elif extras.strategy or not backend.limits.pinned:  # A strategy may ask any hosted model.
        period = default_period(spec, stored, warnings.warn)
    spec = replace(spec, period=period.label)
    others = _other_runs_of_backend(spec, stored)
    _warn_of_shared_replies(spec, others, backend, warnings)
    if file_system := network_file_system(storage.cache):
        warnings.warn(
            f"--cache {storage.cache} lies on a network file system ({file_system}), such as NFS, "
            "where its database can be corrupted. Pass a --cache on a local disk."
        )
    return Job(
        experiment=experiment,
        task=task,
        dataset=dataset,
        backend=backend,
        extras=extras,
        spec=spec,
        period=period,
        warnings=warnings,
        second_try_max_tokens=second_try_max_tokens_for(params, experiment),
        hashes=data.reader.hashes,
        earlier_max_tokens=[other.params.max_tokens for other in others],
    )


def _with_perturbed_samples(
    dataset: Dataset,
    task: Task,
    params: Params,
    perturbations: Sequence[Perturbation],
    experiment: Experiment,
) -> Dataset:
    if not perturbations:
        return dataset
    tested = [sample for sample in dataset.samples if sample.split != TRAIN]
    surroundings = PerturbationContext(
        experiment.data.seed, tested, partial(task.first_request, params)
    )
    perturbed = perturbed_samples(perturbations, surroundings)
    for perturbation in perturbations:
        dataset.photos.editors |= perturbation.editors
    return replace(dataset, samples=[*dataset.samples, *perturbed])


def _other_runs_of_backend(spec: RunSpec, stored: StoredRuns) -> list[RunSpec]:
    """The stored runs that asked the same backend in the same period."""
    period = standard_period(spec.period or "")
    return [
        other
        for other in (info.spec for info in stored.values())
        if other.backend == spec.backend and other != spec
        if standard_period(other.period or "") == period
    ]


def _warn_of_shared_replies(
    spec: RunSpec, others: Sequence[RunSpec], backend: Backend, warnings: Notes
) -> None:
    """Warn a user who may expect a new --seed to give new replies."""
    temperature = spec.params.temperature
    if temperature == 0 or (backend.limits.greedy and not temperature):
        return
    for other in others:
        asks_alike = (other.task, other.prompt, other.params) == (
            spec.task,
            spec.prompt,
            spec.params,
        )
        same_data = other.data.source == spec.data.source
        if asks_alike and same_data and other.data.seed != spec.data.seed:
            warnings.warn(
                f"This run shares its replies with that of --seed {other.data.seed} wherever "
                "they ask the same, since the seed picks photos and is not sent to the model. "
                "For fresh draws, pass a new --period, --draws K or --perturb repeat."
            )
            return
