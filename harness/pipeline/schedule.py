"""The order in which a command's runs are asked.

A *phase* holds the runs that are asked together. Hosted models and functions share the first, and
each model that must be loaded has its own, so that it is loaded once.

Within a phase, the Sender takes the runs specimen by specimen. Some cannot share one sending: a
strategy needs several rounds, and functions and a local model's runs take turns. Their phase is cut
into *waves* of specimens, and every run finishes a wave before the next begins. Either way, a
command that stops early leaves its runs with nearly the same specimens.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

from ..backends.backend import Backend
from ..backends.local.function import FunctionBackend
from ..core import Sample
from ..dispatch.backend_queue import BackendQueue
from ..dispatch.concurrency import MAX_ADAPTED
from ..dispatch.sender import holds_weights
from ..dispatch.spending import Budget
from ..stats.shuffling import shuffle_key
from .backend import concurrency_adapts, connection_key
from .plan import Plan

_FIRST_WAVE = 4
"""In specimens. A small one pairs the runs early, and shows what a specimen costs."""
_USUAL_WAVE = 32
"""Waves double up to this size, since each round waits for its slowest reply.

Servers that adapt get waves as large as their concurrency can grow.
"""


def phases(plans: Sequence[Plan]) -> list[list[Plan]]:
    """Group the plans into phases, the shared one first."""
    backends = [plan.job.backend for plan in plans]
    groups: defaultdict[str, list[Plan]] = defaultdict(list)
    for plan, backend in zip(plans, backends, strict=True):
        connection = connection_key(backend, plan.job.experiment)
        groups[_loaded_model(backend, connection, backends)].append(plan)
    return [groups[key] for key in sorted(groups, key=bool)]


def concurrent_groups(queues: Sequence[BackendQueue]) -> list[list[BackendQueue]]:
    """Group one round's queues into those that can be sent at the same time, hosted ones first."""
    backends = [queue.backend for queue in queues]
    groups: defaultdict[str, list[BackendQueue]] = defaultdict(list)
    for queue, backend in zip(queues, backends, strict=True):
        if isinstance(backend, FunctionBackend):  # Two functions may not be safe to run at once.
            groups[backend.identity.model].append(queue)
        else:
            groups[_loaded_model(backend, queue.connection_key, backends)].append(queue)
    return [groups[key] for key in sorted(groups, key=bool)]


def _loaded_model(backend: Backend, connection: str, all_backends: Iterable[Backend]) -> str:
    """Name the model that must be loaded for this backend. It is blank if none need be."""
    if holds_weights(backend):
        return connection
    # A server of the user's own, such as Ollama, would swap two models for every call.
    identity = backend.identity
    shares_server = backend.limits.free and any(
        other.identity.endpoint == identity.endpoint and other.identity.model != identity.model
        for other in all_backends
    )
    return identity.model if shares_server and identity.endpoint else ""


def waves(phase: Sequence[Plan], budget: Budget) -> Iterator[dict[Plan, Sequence[Sample]]]:
    """Give each plan's samples wave by wave. A wave's size follows from what was spent so far."""
    plans = [plan for plan in phase if plan.samples]
    if not _needs_waves(plans, budget):
        yield {plan: plan.samples for plan in plans}
        return
    specimens = {plan: [*map(plan.job.specimen_of, plan.samples)] for plan in plans}
    order = sorted({name for names in specimens.values() for name in names}, key=shuffle_key)
    limits = plans[0].job.backend.limits
    usual = max(_USUAL_WAVE, 2 * limits.concurrency * limits.batch_size)
    if all(concurrency_adapts(plan.job.backend, plan.job.experiment) for plan in plans):
        usual = MAX_ADAPTED
    begun, committed_before = 0, budget.committed
    while begun < len(order):
        size = max(_FIRST_WAVE, min(begun, usual), begun // 2)
        spent = budget.committed - committed_before
        if _swaps_weights(plans):
            size = len(order)
        elif budget.remaining is not None and spent > 0:
            affordable = budget.remaining / (spent / begun)
            size = max(1, min(size, int(affordable / 2)))
        wave = set(order[begun : begun + size])
        begun += size
        yield {
            plan: [s for s, name in zip(plan.samples, names, strict=True) if name in wave]
            for plan, names in specimens.items()
        }


def _swaps_weights(plans: Sequence[Plan]) -> bool:
    """True if a strategy asks two local models, which each wave would have to load again."""
    queues = (queue for plan in plans for queue in plan.queues)
    return len({queue.connection_key for queue in queues if holds_weights(queue.backend)}) > 1


def _needs_waves(plans: Sequence[Plan], budget: Budget) -> bool:
    # A new batch takes a day, so everything goes into one. A running batch must be collected, or
    # have its cost reserved, before anything else is sent.
    if any(plan.job.experiment.cost.batch for plan in plans):
        return False
    has_strategy = any(plan.job.extras.strategy for plan in plans)
    if len(plans) < 2:
        is_useful = has_strategy and budget.max_cost is not None
    else:
        take_turns = len(concurrent_groups([queue for plan in plans for queue in plan.queues])) > 1
        is_useful = has_strategy or take_turns or holds_weights(plans[0].job.backend)
    return is_useful and not any(plan.waits_for_batch for plan in plans)
