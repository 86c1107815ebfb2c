"""Send the calls that wait for a model, as concurrency, rate limits and the budget allow."""

import asyncio
import math
import time
from bisect import insort
from collections import defaultdict, deque
from collections.abc import Iterator, Mapping, Sequence
from contextvars import ContextVar
from functools import partial
from itertools import islice
from operator import attrgetter
from typing import NamedTuple

from msgspec.structs import replace

from ..backends.backend import Call, default_timeout
from ..backends.pricing.prices import expected_input_tokens
from ..core import UNASKED, Failure, Outcome, Reply, Request, log
from .backend_queue import BackendQueue
from .concurrency import AdaptiveConcurrency, Concurrency
from .limits import Traffic
from .rate_limiter import RateLimiters

_MAX_DELAY_SECONDS = 30
_LONG_WAIT_SECONDS = 30
_PHOTO_BYTES_IN_FLIGHT = 24_000_000
"""The calls in flight stop rising at this many bytes of photos, over all the models.

A photo in flight takes about five times its size in memory.
"""
_FIRST_GUESS_OF_PHOTO_BYTES, _FEWEST_CALLS = 750_000, 6
_LOOKAHEAD = 48
_PROXY_TIMEOUT_SECONDS = 30
"""A connection that drops after this long was probably timed out by a proxy."""


SPECIMEN_POSITION = ContextVar("specimen_position", default=0)
"""The position of the specimen that this asyncio task asks about. Lower positions go first."""


class _WaitingCall(NamedTuple):
    """A call that has not been sent yet, and the future that receives its outcome."""

    position: int
    queue: BackendQueue
    key: str
    call: Call
    outcome: asyncio.Future[Outcome]

    def deliver(self, outcome: Outcome) -> None:
        if not self.outcome.done():
            self.outcome.set_result(outcome)


class CallSchedulers:
    """A CallScheduler for each model that some queues ask. All share the queues' budget."""

    def __init__(
        self, queues: Sequence[BackendQueue], limiters: RateLimiters, tasks: asyncio.TaskGroup
    ) -> None:
        self._queues, self.limiters, self.tasks = queues, limiters, tasks
        by_server: defaultdict[object, defaultdict[str, list[BackendQueue]]] = defaultdict(
            lambda: defaultdict(list)
        )
        for queue in queues:
            identity = queue.backend.identity
            by_server[identity.route, identity.endpoint][identity.model].append(queue)
        self._all: list[CallScheduler] = []
        for by_model in by_server.values():
            # The user's limits are for the whole server.
            limits = _strictest([queue.rate_limits for own in by_model.values() for queue in own])
            on_server = [CallScheduler(own, limits, self) for own in by_model.values()]
            for scheduler in on_server:
                scheduler.share_ceiling_with(on_server)
            self._all += on_server
        self._of_queue = {queue: scheduler for scheduler in self._all for queue in scheduler.queues}

    def __getitem__(self, queue: BackendQueue) -> "CallScheduler":
        return self._of_queue[queue]

    def __iter__(self) -> Iterator["CallScheduler"]:
        return iter(self._all)

    def __len__(self) -> int:
        return len(self._all)

    @property
    def in_flight(self) -> int:
        return sum(scheduler.in_flight for scheduler in self._all)

    @property
    def unbounded_in_flight(self) -> int:
        """How many of the calls in flight may cost more than is reserved for them."""
        return sum(
            queue.in_flight
            for queue in self._queues
            if queue.in_flight and queue.spending.has_no_worst_case
        )

    def launch(self) -> None:
        """Send every call that may go now. One model's reply can free money for another's call."""
        for scheduler in sorted(self._all, key=attrgetter("next_position")):
            scheduler.launch()


class CallScheduler:
    """Sends the calls to one model, whichever queue makes them."""

    def __init__(
        self,
        queues: Sequence[BackendQueue],
        rate_limits: Mapping[str, int],
        schedulers: CallSchedulers,
    ) -> None:
        self.queues, self._schedulers = queues, schedulers
        self._waiting: deque[_WaitingCall] = deque()
        self._preparing: list[int] = []
        """The specimen position of each call that is having its photos encoded."""
        self.has_budget = queues[0].spending.max_cost is not None
        self.in_flight = 0
        backend = queues[0].backend
        self._ceiling = min(queue.concurrency for queue in queues)
        self._adapts = all(queue.adapts for queue in queues)
        self._sharing_ceiling = [self]
        self._batch_size = backend.limits.batch_size
        self._is_rate_limited = bool(
            rate_limits
            or backend.identity.endpoint
            or backend.limits.billed
            or backend.limits.adapts
        )
        concurrency = Concurrency(self._ceiling * self._batch_size)
        if self._adapts:
            timeout = min(queue.user_timeout or default_timeout(queue.params) for queue in queues)
            concurrency = AdaptiveConcurrency(backend.limits.concurrency, self._ceiling, timeout)
        self.limiter = schedulers.limiters.of(backend.identity, rate_limits, concurrency)
        self._mean_photo_bytes = 0.0
        self.replies = 0
        """How many replies the model has given, over all the queues."""
        self.is_done = False
        """True once the model has nothing more to be asked."""

    def share_ceiling_with(self, on_server: Sequence["CallScheduler"]) -> None:
        """Share --concurrency with the models on the same server that were given the same."""
        if not self._adapts:
            self._sharing_ceiling = [
                other
                for other in on_server
                if not other._adapts and other._ceiling == self._ceiling
            ]

    @property
    def slots(self) -> int:
        """How many requests the model may be working on now."""
        slots = self.limiter.concurrency.limit
        return min(slots, self._calls_that_fit_memory) if self._adapts else slots

    @property
    def lookahead(self) -> int:
        """How many more samples may be prepared or wait for a retry, so that no slot is idle."""
        wanted = 3 * self.slots // 2 + _LOOKAHEAD // len(self._schedulers)
        return min(wanted, self._calls_that_fit_memory // 2 + 1) if self._adapts else wanted

    @property
    def _calls_that_fit_memory(self) -> int:
        photo_bytes = self._mean_photo_bytes or _FIRST_GUESS_OF_PHOTO_BYTES
        calls = max(_FEWEST_CALLS, _PHOTO_BYTES_IN_FLIGHT / photo_bytes)
        return math.ceil(calls / len(self._schedulers))

    def _has_free_slot(self) -> bool:
        """A shared ceiling is split evenly, so that a slow model does not fill every slot."""
        if len(self._sharing_ceiling) > 1:
            busy = [one for one in self._sharing_ceiling if not one.is_done]
            if sum(one.in_flight for one in busy) >= self._ceiling:
                return False
            if self.in_flight >= self._ceiling / len(busy):
                return False
        return self.in_flight * self._batch_size < self.slots

    @property
    def next_position(self) -> float:
        """The specimen position of the next waiting call."""
        return self._waiting[0].position if self._waiting else math.inf

    async def prepare(self, queue: BackendQueue, request: Request) -> Call | Failure:
        """Encode a request's photos. Meanwhile, other calls may have to wait for this one."""
        position = SPECIMEN_POSITION.get()
        self._preparing.append(position)
        try:
            call = await queue.prepare(request)
        finally:
            self._preparing.remove(position)
            if self._batch_size > 1 or self.has_budget:
                asyncio.get_running_loop().call_soon(self.launch)
        if isinstance(call, Call):
            size = sum(len(call.photos[image].data) for image in request.images)
            mean = self._mean_photo_bytes
            self._mean_photo_bytes = mean + (size - mean) / 8 if mean else size + 1
        return call

    async def attempt(self, queue: BackendQueue, key: str, call: Call) -> Outcome:
        """Try a call once. A call that meets a rate limit waits and is sent again, as one try."""
        times_overtaken = 0
        while True:
            replies = self.replies
            outcome = await self._wait_and_send(queue, key, call)
            hit_limit = isinstance(outcome, Failure) and outcome.cause == "rate limit"
            if not (self._is_rate_limited and hit_limit):
                return outcome
            if self.replies == replies:
                continue
            times_overtaken += 1
            if times_overtaken > 2:
                # Other calls get through, but each 429 of this call pauses them all. Step aside.
                await queue.sleep(min(2 ** (times_overtaken - 2), _MAX_DELAY_SECONDS))

    async def _wait_and_send(self, queue: BackendQueue, key: str, call: Call) -> Outcome:
        outcome = asyncio.get_running_loop().create_future()
        waiting = _WaitingCall(SPECIMEN_POSITION.get(), queue, key, call, outcome)
        insort(self._waiting, waiting, key=attrgetter("position"))
        if len(self._waiting) == 1 and (ready := self._next_group()):
            await self._send(*ready)  # In this task, which is quicker than making another.
        else:
            self.launch()
        return await waiting.outcome

    def launch(self) -> None:
        while ready := self._next_group():
            self._schedulers.tasks.create_task(self._send(*ready))

    def _next_group(self) -> tuple[list[_WaitingCall], list[float]] | None:
        """Take the calls that may be sent now, and reserve the worst cost of each.

        The calls of one group all belong to one queue, since a backend that takes groups is given
        one queue at a time.
        """
        while self._waiting and self._waiting[0].queue.is_stopped():
            self._waiting.popleft().deliver(UNASKED)
        if not self._waiting:
            return None
        queue, size = self._waiting[0].queue, self._batch_size
        if not self._has_free_slot() or self._waits_for_photos():
            return None
        if not queue.spending.may_send(self.in_flight, self._schedulers.unbounded_in_flight):
            return None
        worst = [queue.spending.worst_cost(waiting.call) for waiting in islice(self._waiting, size)]
        if queue.spending.reserve(sum(worst)):
            self.in_flight += 1
            queue.in_flight += 1
            return [self._waiting.popleft() for _ in worst], worst
        if not self._schedulers.in_flight:  # A call in flight may still free some of its money.
            queue.stop_for_budget()
            asyncio.get_running_loop().call_soon(self._schedulers.launch)
        return None

    def _waits_for_photos(self) -> bool:
        """True if the next waiting call must wait for one whose photos are being encoded.

        A backend that takes groups of calls waits for a full group. Under a budget no call
        overtakes an earlier specimen's, since a run that stopped short would otherwise favour the
        photos that are quick to encode.
        """
        if not self._preparing:
            return False
        if len(self._waiting) < self._batch_size:
            return True
        return self.has_budget and min(self._preparing) < self.next_position

    async def _send(self, group: list[_WaitingCall], reserved: list[float]) -> None:
        """Send calls within the rate limits, then count their cost and deliver their outcomes."""
        queue, calls = group[0].queue, [waiting.call for waiting in group]
        outcomes: list[Outcome] = [UNASKED] * len(group)
        number, permits, sent = 0, [], list(outcomes)
        with queue.stopping_on_error:
            if self._is_rate_limited:
                for call in calls:
                    traffic = _traffic_of(queue, call)
                    permits.append(await self.limiter.acquire(traffic, queue.is_stopped))
            if None not in permits:
                number, started = queue.breaker.next_call_number(), time.monotonic()
                try:
                    sent = await queue.backend.send(calls)
                except asyncio.CancelledError:  # The user pressed Ctrl-C and did not wait.
                    queue.spending.add_unconfirmed(len(calls), sum(reserved))
                    raise
                queue.breaker.on_call_ended(number)
                seconds = time.monotonic() - started
                checked = map(partial(_unless_context_filled, queue), calls, sent)
                outcomes = [_as_stored(outcome, seconds) for outcome in checked]
        with (
            queue.stopping_on_error
        ):  # The model's other queues need the slots, even after an error.
            for permit, outcome in zip(filter(None, permits), sent, strict=False):
                self.limiter.release(permit, outcome)
        for waiting, outcome, worst in zip(group, outcomes, reserved, strict=True):
            cost = queue.spending.settle(outcome, worst)
            if isinstance(outcome, Reply):
                self._on_reply(waiting, outcome, cost)
            else:
                failure = queue.reclassify_failure(waiting.call.request, outcome)
                self._on_failure(waiting, failure, number)
        queue.store.flush_soon(may_lag=queue.backend.limits.free)
        self.in_flight -= 1
        queue.in_flight -= 1
        self._schedulers.launch()

    def _on_reply(self, waiting: _WaitingCall, reply: Reply, cost: float | None) -> None:
        queue, request = waiting.queue, waiting.call.request
        photos = list(waiting.call.photos.values())
        queue.store.save_reply(waiting.key, reply, cost, request, photos)
        self.replies += 1
        max_tokens = queue.backend.facts.max_tokens_to_send(request.params)
        reason = queue.breaker.on_reply(reply, max_tokens)
        if reason and queue.spending.max_cost is None:
            queue.stop(reason)
        waiting.deliver(reply)

    def _on_failure(self, waiting: _WaitingCall, failure: Failure, number: int) -> None:
        queue = waiting.queue
        is_second_try = waiting.call.request.is_second_try(queue.store.second_try_max_tokens)
        if reason := queue.breaker.on_failure(waiting.key, failure, number, is_second_try):
            queue.stop(reason)
        elif self.limiter.is_shut_out and failure.cause == "rate limit":
            queue.stop(f"The rate limit does not lift. {failure.message}")
        elif (wait := failure.retry_after or 0) >= _LONG_WAIT_SECONDS:
            log.warning(f"The provider asks for a wait of about {math.ceil(wait / 60)} min.")
        waiting.deliver(failure)


def _strictest(each: Sequence[Mapping[str, int]]) -> dict[str, int]:
    """The lowest limit in each unit that any queue was given."""
    units = {unit for limits in each for unit in limits}
    return {unit: min(limits[unit] for limits in each if unit in limits) for unit in units}


def _traffic_of(queue: BackendQueue, call: Call) -> Traffic:
    read = expected_input_tokens(queue.backend.facts, call.request, call.sizes)
    return Traffic(1, read, call.request.params.max_tokens)


def _unless_context_filled(queue: BackendQueue, call: Call, outcome: Outcome) -> Outcome:
    """Turn a reply into a failure if the context window of a user's own server cut it short.

    The window is no part of the cache key, so a cached reply would still be used after the user had
    enlarged the window. A reply that was paid for is kept all the same.
    """
    advice = queue.backend.limits.context_advice
    if not (advice and isinstance(outcome, Reply) and outcome.stop == "length"):
        return outcome
    written = outcome.usage.output if outcome.usage else 0
    is_below_limit = 0 < written < 0.9 * call.request.params.max_tokens
    if not is_below_limit or outcome.cost_usd or queue.spending.has_price:
        return outcome
    problem = f"The server's context window filled before the reply ended. {advice}"
    return Failure("rejected", problem, usage=outcome.usage)


def _as_stored(outcome: Outcome, seconds: float) -> Outcome:
    """The outcome as it is stored: without rate-limit headers, and a reply with its latency."""
    if isinstance(outcome, Failure):
        outcome = outcome.or_refusal()
    if isinstance(outcome, Reply):
        return replace(outcome, latency_s=round(seconds, 3), rate_limits=())
    was_cut_late = outcome.maybe_billed and not outcome.cause and seconds > _PROXY_TIMEOUT_SECONDS
    return replace(outcome, cause="timeout" if was_cut_late else outcome.cause, rate_limits=())
