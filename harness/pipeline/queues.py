"""Set up the queue through which a run asks one backend."""

from collections.abc import Callable

from msgspec.structs import replace

from ..backends.backend import Backend
from ..core import Params, Sample, digest
from ..dispatch.backend_queue import BackendQueue
from ..dispatch.spending import Budget, Spending
from ..dispatch.store import Store
from ..images.library import PhotoLibrary
from .backend import concurrency_adapts, concurrency_of, connection_key, find_price
from .experiment import Experiment, Model, experiment_for
from .job import Job


def make_queue(
    experiment: Experiment,
    backend: Backend,
    params: Params,
    store: Store,
    photos: PhotoLibrary,
    budget: Budget,
    *,
    questions: str = "",
    only_collects: bool = False,
    specimen_of: Callable[[Sample], str] = lambda sample: sample.id,
    how_to_price: str = "as --price INPUT,OUTPUT",
) -> BackendQueue:
    """Make an empty queue, with the Experiment's settings for its price and its speed."""
    connection = experiment.connection
    return BackendQueue(
        backend=backend,
        connection_key=connection_key(backend, experiment),
        params=params,
        photos=photos,
        store=store,
        spending=Spending(backend, find_price(backend, experiment, how_to_price), budget),
        concurrency=concurrency_of(backend, experiment),
        adapts=concurrency_adapts(backend, experiment),
        retries=connection.retries,
        rate_limits=connection.rate_limits,
        user_timeout=connection.timeout,
        batch=experiment.cost.batch,
        abandon_batches=experiment.cost.abandon_batches,
        only_collects=only_collects,
        questions_key=questions,
        specimen_of=specimen_of,
    )


def for_other_backend(experiment: Experiment, model: Model) -> Experiment:
    """The Experiment for a second backend of a run, such as a retriever or a strategy's.

    It shares the run's budget, period, retries and timeout. Its other settings are the defaults.
    """
    shared = {
        "max_cost": experiment.cost.max_cost,
        "abandon_batches": experiment.cost.abandon_batches,
        "timeout": experiment.connection.timeout,
        "retries": experiment.connection.retries,
    }
    return replace(experiment_for(model, experiment.task, shared), storage=experiment.storage)


def period_of(job: Job, backend: Backend, experiment: Experiment) -> str | None:
    """The period of a backend's replies to a run. Pinned weights have none, unless it is given."""
    return None if backend.limits.pinned and not experiment.storage.period else job.spec.period


def questions_key(job: Job, backend: Backend, period: str | None, params: Params) -> str:
    """A key that runs share if they might pay for the same replies."""
    any_limit = replace(params, max_tokens=0)
    prompt = job.spec.prompt
    return digest([backend.identity, period, any_limit, prompt.text, prompt.levels])[:16]


def own_questions_key(job: Job) -> str:
    """The `questions_key` of the run's own backend."""
    period = period_of(job, job.backend, job.experiment)
    return questions_key(job, job.backend, period, job.spec.params)
