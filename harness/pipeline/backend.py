"""Choose the backend that an Experiment names, and find its price."""

from msgspec.structs import asdict

from ..backends.backend import Backend, Target
from ..backends.hosted.batching import Batching
from ..backends.pricing.model_facts import known_retirement
from ..backends.pricing.prices import Price, list_price, stated_price
from ..backends.routes import resolve_backend
from ..core import InputError, Warn, digest, log
from ..dispatch.concurrency import MAX_ADAPTED
from ..dispatch.sender import holds_weights
from .experiment import Experiment, name_of_model


def choose_backend(experiment: Experiment, warn: Warn) -> Backend:
    """Make the Experiment's backend. That needs no key, and loads no weights."""
    model, decoding, connection = experiment.model, experiment.decoding, experiment.connection
    target = Target(
        name_of_model(model),
        warn,
        user_timeout=connection.timeout,
        base_urls=connection.base_urls,
        options=connection.options,
        originals=decoding.originals,
        resolution=decoding.resolution,
        has_temperature=bool(decoding.temperature),
        uses_tools=bool(experiment.prompt.tools),
        function=None if isinstance(model, str) else model,
    )
    backend = resolve_backend(target, connection.ray, connection.replicas)
    if retirement := known_retirement(backend.identity.route, backend.facts.name):
        verb = "was due" if retirement.is_due else "is due"
        warn(f"{backend.facts.name} {verb} to be retired on {retirement.date}.")
    if connection.concurrency and backend.limits.in_process:
        log.warning(
            "--concurrency does nothing in process. See --option max_num_seqs or batch_size."
        )
    if experiment.cost.batch and not isinstance(backend, Batching):
        raise InputError("--batch: only the openai and anthropic routes have it. Leave it out.")
    return backend


def find_price(
    backend: Backend, experiment: Experiment, how: str = "as --price INPUT,OUTPUT"
) -> Price | None:
    """Give the price that the user stated, or else the list price. None if neither is known.

    An unknown price is refused under --max-cost, and `how` then says where to state it.
    """
    if experiment.cost.price:
        return stated_price(*experiment.cost.price)
    if backend.limits.free:
        return stated_price(0, 0)
    price = list_price(backend.identity, backend.facts)
    if price is None and experiment.cost.max_cost is not None:
        raise InputError(
            f"--max-cost: the price of {backend.identity.model} is unknown, so it cannot be kept. "
            f"Give it {how} in US dollars per million tokens."
        )
    return price


def has_known_price(backend: Backend) -> bool:
    return backend.limits.free or list_price(backend.identity, backend.facts) is not None


def concurrency_of(backend: Backend, experiment: Experiment) -> int:
    """The most calls that may be in flight to the backend at once."""
    if backend.limits.in_process:
        return backend.limits.concurrency
    if concurrency_adapts(backend, experiment):
        return max(MAX_ADAPTED, backend.limits.concurrency)
    return experiment.connection.concurrency or backend.limits.concurrency


def concurrency_adapts(backend: Backend, experiment: Experiment) -> bool:
    """True if the calls in flight follow what the server keeps up with, not --concurrency."""
    return backend.limits.adapts and not experiment.connection.concurrency


def connection_key(backend: Backend, experiment: Experiment) -> str:
    """A key that is equal for two backends if opening one of them serves both."""
    settings = experiment.connection
    how = [settings.timeout, settings.ray, settings.replicas, settings.base_urls]
    options = {name: repr(value) for name, value in settings.options.items()}
    identity = asdict(backend.identity)
    if holds_weights(backend):
        del identity["images"]  # The same weights serve photos of any size.
    return digest([identity, how, options])
