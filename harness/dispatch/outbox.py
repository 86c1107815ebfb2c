"""Calls waiting for a model. They are pooled into batches, and kept to the limits and the cap."""

import asyncio
import math
import time
from bisect import insort
from collections import defaultdict, deque
from collections.abc import Mapping, Sequence
from contextvars import ContextVar
from functools import partial
from itertools import count, islice
from operator import attrgetter
from typing import NamedTuple

from msgspec.structs import replace

from ..backends.backend import Call
from ..backends.pricing.prices import expected_input
from ..core import UNASKED, Failure, Outcome, Reply, Request, log
from .alarms import Alarms
from .backend_queue import BackendQueue
from .limits import Load
from .pacing import Pacers

_LONGEST_ASIDE, _WORTH_SAYING = 30, 30
"""Seconds."""
_SECONDS_OF_WORK = 30
"""A connection that drops after so long was probably timed out on the way, by a proxy."""


PLACE_IN_LINE = ContextVar("place_in_line", default=0)
"""That of the specimen which a task is asking about. Its calls go before a later specimen's."""


class _Queued(NamedTuple):
    place: int
    queue: BackendQueue
    key: str
    call: Call
    outcome: asyncio.Future[Outcome]

    def deliver(self, outcome: Outcome) -> None:
        if not self.outcome.done():
            self.outcome.set_result(outcome)


class Outboxes:
    """An Outbox for each model that some queues ask. They share the queues' budget."""

    def __init__(
        self, queues: Sequence[BackendQueue], pacers: Pacers, tasks: asyncio.TaskGroup
    ) -> None:
        self._queues, self.pacers, self.tasks = queues, pacers, tasks
        by_server: defaultdict[object, defaultdict[str, list[BackendQueue]]] = defaultdict(
            lambda: defaultdict(list)
        )
        for queue in queues:
            identity = queue.backend.identity
            by_server[identity.route, identity.endpoint][identity.model].append(queue)
        self._all: list[Outbox] = []
        for by_model in by_server.values():
            # A provider's own limits are for each model, and the user's are for the whole server.
            limits = _strictest([queue.rate_limits for own in by_model.values() for queue in own])
            self._all += [Outbox(own, limits, self) for own in by_model.values()]
        self._of_queue = {queue: outbox for outbox in self._all for queue in outbox.queues}

    def __getitem__(self, queue: BackendQueue) -> "Outbox":
        return self._of_queue[queue]

    @property
    def in_flight(self) -> int:
        return sum(outbox.in_flight for outbox in self._all)

    @property
    def with_no_worst_case(self) -> int:
        """How many of the calls in flight may cost more than is reserved for them."""
        return sum(
            queue.in_flight
            for queue in self._queues
            if queue.in_flight and queue.spending.has_no_worst_case
        )

    def launch(self) -> None:
        """Send what may go now. A reply from one model can free money for a call to another."""
        for outbox in sorted(self._all, key=attrgetter("first_place")):
            outbox.launch()


class Outbox:
    """The calls to one model, whichever queue makes them."""

    def __init__(
        self, queues: Sequence[BackendQueue], rate_limits: Mapping[str, int], outboxes: Outboxes
    ) -> None:
        self.queues, self._outboxes = queues, outboxes
        self._waiting: deque[_Queued] = deque()
        self._expected = self.in_flight = 0
        self._numbers = {queue: count() for queue in queues}
        backend = queues[0].backend
        self._concurrency = min(queue.concurrency for queue in queues)
        self._batch_size = backend.limits.batch_size
        self._is_paced = bool(rate_limits or backend.identity.endpoint or backend.limits.billed)
        self.pacer = outboxes.pacers.of(
            backend.identity, rate_limits, self._concurrency * self._batch_size
        )
        self.alarms = {queue: Alarms(queue.store.was_rejected) for queue in queues}
        self.replies = 0
        """How many the model has given to any of the queues."""

    @property
    def first_place(self) -> float:
        """The place in line of the call that is next."""
        return self._waiting[0].place if self._waiting else math.inf

    async def prepare(self, queue: BackendQueue, request: Request) -> Call | Failure:
        """Ready a call. A batch that is not full is held back for it meanwhile."""
        self._expected += 1
        try:
            return await queue.prepare(request)
        finally:
            self._expected -= 1
            if self._batch_size > 1:
                asyncio.get_running_loop().call_soon(self.launch)

    async def attempt(self, queue: BackendQueue, key: str, call: Call) -> Outcome:
        """One try of a call. Being turned away by a rate limit is no try: it goes back in line."""
        passed_over = 0
        while True:
            replies = self.replies
            outcome = await self._in_line(queue, key, call)
            if not (
                self._is_paced and isinstance(outcome, Failure) and outcome.cause == "rate limit"
            ):
                return outcome
            passed_over += self.replies > replies
            if passed_over > 2 and self.replies > replies:
                # Others get through, and each of its 429s holds them all back.
                await queue.sleep(min(2 ** (passed_over - 2), _LONGEST_ASIDE))

    async def _in_line(self, queue: BackendQueue, key: str, call: Call) -> Outcome:
        outcome = asyncio.get_running_loop().create_future()
        queued = _Queued(PLACE_IN_LINE.get(), queue, key, call, outcome)
        insort(self._waiting, queued, key=attrgetter("place"))
        if len(self._waiting) == 1 and (ready := self._next_batch()):
            await self._send(*ready)  # In this task, which is quicker than making another.
        else:
            self.launch()
        return await queued.outcome

    def launch(self) -> None:
        while ready := self._next_batch():
            self._outboxes.tasks.create_task(self._send(*ready))

    def _next_batch(self) -> tuple[list[_Queued], list[float]] | None:
        """The calls that may go now, with what has been reserved for each.

        Several that go as one batch are all one queue's, since such a backend's queues run in turn.
        """
        while self._waiting and self._waiting[0].queue.is_stopped():
            self._waiting.popleft().deliver(UNASKED)
        if not self._waiting:
            return None
        queue, size = self._waiting[0].queue, self._batch_size
        is_complete = len(self._waiting) >= size or not self._expected
        if not is_complete or self.in_flight >= self._concurrency:
            return None
        if not queue.spending.may_send(self.in_flight, self._outboxes.with_no_worst_case):
            return None
        worst = [queue.spending.worst(queued.call) for queued in islice(self._waiting, size)]
        if queue.spending.reserve(sum(worst)):
            self.in_flight += 1
            queue.in_flight += 1
            return [self._waiting.popleft() for _ in worst], worst
        if not self._outboxes.in_flight:  # Those in flight will cost less than was reserved.
            queue.stop_at_cap()
            asyncio.get_running_loop().call_soon(self._outboxes.launch)
        return None

    async def _send(self, batch: list[_Queued], reserved: list[float]) -> None:
        queue, calls = batch[0].queue, [queued.call for queued in batch]
        outcomes: list[Outcome] = [UNASKED] * len(batch)
        number = 0
        with queue.stopping_on_error:
            paced = calls if self._is_paced else ()
            turns = [
                await self.pacer.turn(_load_of(queue, call), queue.is_stopped) for call in paced
            ]
            if None not in turns:
                number, started = next(self._numbers[queue]), time.monotonic()
                try:
                    sent = await queue.backend.send(calls)
                except asyncio.CancelledError:  # The user would not wait for them.
                    queue.spending.doubt(len(calls), sum(reserved))
                    raise
                seconds = time.monotonic() - started
                checked = map(partial(_unless_context_filled, queue), calls, sent)
                outcomes = [_as_kept(outcome, seconds) for outcome in checked]
                for turn, outcome in zip(filter(None, turns), sent, strict=False):
                    await self.pacer.hear(turn, outcome)
        for queued, outcome, worst in zip(batch, outcomes, reserved, strict=True):
            cost = queue.spending.settle(outcome, worst)
            if isinstance(outcome, Reply):
                self._keep(queued, outcome, cost)
            else:
                self._heed(queued, queue.weigh_failure(queued.call.request, outcome), number)
        queue.store.flush_soon(may_lag=queue.backend.limits.free)
        self.in_flight -= 1
        queue.in_flight -= 1
        self._outboxes.launch()

    def _keep(self, queued: _Queued, reply: Reply, cost: float | None) -> None:
        queue, request = queued.queue, queued.call.request
        queue.store.keep(queued.key, reply, cost, request, list(queued.call.photos.values()))
        self.replies += 1
        reason = self.alarms[queue].on_reply(reply, queue.backend.facts.cap_to_send(request.params))
        if reason and queue.spending.cap is None:
            queue.stop(reason)
        queued.deliver(reply)

    def _heed(self, queued: _Queued, failure: Failure, number: int) -> None:
        queue = queued.queue
        is_second_try = queued.call.request.is_second_try(queue.store.higher_cap)
        if reason := self.alarms[queue].on_failure(queued.key, failure, number, is_second_try):
            queue.stop(reason)
        elif self.pacer.is_shut_out and failure.cause == "rate limit":
            queue.stop(f"The rate limit does not lift. {failure.message}")
        elif (wait := failure.retry_after or 0) >= _WORTH_SAYING:
            log.warning(f"The provider asks for a wait of about {math.ceil(wait / 60)} min.")
        queued.deliver(failure)


def _strictest(each: Sequence[Mapping[str, int]]) -> dict[str, int]:
    """The lowest limit in each unit that any queue was given."""
    units = {unit for limits in each for unit in limits}
    return {unit: min(limits[unit] for limits in each if unit in limits) for unit in units}


def _load_of(queue: BackendQueue, call: Call) -> Load:
    read = expected_input(queue.backend.facts, call.request, call.sizes)
    return Load(1, read, call.request.params.max_tokens)


def _unless_context_filled(queue: BackendQueue, call: Call, outcome: Outcome) -> Outcome:
    """Fail a reply that the small context window of a user's own server cut short.

    The window is no part of the cache key, so the reply would outlive a change to it. One that was
    paid for is kept all the same.
    """
    advice = queue.backend.limits.context_advice
    if not (advice and isinstance(outcome, Reply) and outcome.stop == "length"):
        return outcome
    written = outcome.usage.output if outcome.usage else 0
    is_short_of_cap = 0 < written < 0.9 * call.request.params.max_tokens
    if not is_short_of_cap or outcome.cost_usd or queue.spending.has_price:
        return outcome
    problem = f"The server's context window filled before the reply ended. {advice}"
    return Failure("rejected", problem, usage=outcome.usage)


def _as_kept(outcome: Outcome, seconds: float) -> Outcome:
    if isinstance(outcome, Failure):
        outcome = outcome.or_refusal()
    if isinstance(outcome, Reply):
        return replace(outcome, latency_s=round(seconds, 3), allowances=())
    was_cut_late = outcome.maybe_billed and not outcome.cause and seconds > _SECONDS_OF_WORK
    return replace(outcome, cause="timeout" if was_cut_late else outcome.cause, allowances=())
