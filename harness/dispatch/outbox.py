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
from .job import Job
from .limits import EvenPace, Load
from .pacing import Pacer

_LONGEST_ASIDE, _WORTH_SAYING = 30, 30
"""Seconds."""
_SECONDS_OF_WORK = 30
"""A connection that drops after so long was probably timed out on the way, by a proxy."""


PLACE_IN_LINE = ContextVar("place_in_line", default=0)
"""That of the specimen which a task is asking about. Its calls go before a later specimen's."""


class _Queued(NamedTuple):
    place: int
    job: Job
    key: str
    call: Call
    outcome: asyncio.Future[Outcome]

    def deliver(self, outcome: Outcome) -> None:
        if not self.outcome.done():
            self.outcome.set_result(outcome)


class Outboxes:
    """An Outbox for each model that some jobs ask. They share the jobs' budget."""

    def __init__(self, jobs: Sequence[Job], tasks: asyncio.TaskGroup) -> None:
        self._jobs, self.tasks = jobs, tasks
        by_server: defaultdict[object, defaultdict[str, list[Job]]] = defaultdict(
            lambda: defaultdict(list)
        )
        for job in jobs:
            identity = job.backend.identity
            by_server[identity.route, identity.endpoint][identity.model].append(job)
        self._all: list[Outbox] = []
        for by_model in by_server.values():
            # A provider's own limits are for each model, and the user's are for the whole server.
            limits = _strictest([job.stated_limits for own in by_model.values() for job in own])
            stated = {unit: EvenPace(limit) for unit, limit in limits.items()}
            self._all += [Outbox(own, stated, self) for own in by_model.values()]
        self._of_job = {job: outbox for outbox in self._all for job in outbox.jobs}

    def __getitem__(self, job: Job) -> "Outbox":
        return self._of_job[job]

    @property
    def in_flight(self) -> int:
        return sum(outbox.in_flight for outbox in self._all)

    @property
    def with_no_worst_case(self) -> int:
        """How many of the calls in flight may cost more than is reserved for them."""
        return sum(
            job.in_flight for job in self._jobs if job.in_flight and job.spending.has_no_worst_case
        )

    def launch(self) -> None:
        """Send what may go now. A reply from one model can free money for a call to another."""
        for outbox in sorted(self._all, key=attrgetter("first_place")):
            outbox.launch()


class Outbox:
    """The calls to one model, whichever job makes them."""

    def __init__(
        self, jobs: Sequence[Job], stated: Mapping[str, EvenPace], outboxes: Outboxes
    ) -> None:
        self.jobs, self._outboxes = jobs, outboxes
        self._waiting: deque[_Queued] = deque()
        self._expected = self.in_flight = 0
        self._numbers = {job: count() for job in jobs}
        backend = jobs[0].backend
        self._concurrency = min(job.concurrency for job in jobs)
        self._batch_size = backend.limits.batch_size
        self._is_paced = bool(stated or backend.identity.endpoint or backend.limits.billed)
        self.pacer = Pacer(stated, self._concurrency * self._batch_size)
        self.alarms = {job: Alarms(job.store.was_rejected) for job in jobs}
        self.replies = 0
        """How many the model has given to any of the jobs."""

    @property
    def first_place(self) -> float:
        """The place in line of the call that is next."""
        return self._waiting[0].place if self._waiting else math.inf

    async def prepare(self, job: Job, request: Request) -> Call | Failure:
        """Ready a call. A batch that is not full is held back for it meanwhile."""
        self._expected += 1
        try:
            return await job.prepare(request)
        finally:
            self._expected -= 1
            if self._batch_size > 1:
                asyncio.get_running_loop().call_soon(self.launch)

    async def attempt(self, job: Job, key: str, call: Call) -> Outcome:
        """One try of a call. Being turned away by a rate limit is no try: it goes back in line."""
        passed_over = 0
        while True:
            replies = self.replies
            outcome = await self._in_line(job, key, call)
            if not (
                self._is_paced and isinstance(outcome, Failure) and outcome.cause == "rate limit"
            ):
                return outcome
            passed_over += self.replies > replies
            if passed_over > 2 and self.replies > replies:
                # Others get through, and each of its 429s holds them all back.
                await job.sleep(min(2 ** (passed_over - 2), _LONGEST_ASIDE))

    async def _in_line(self, job: Job, key: str, call: Call) -> Outcome:
        outcome = asyncio.get_running_loop().create_future()
        queued = _Queued(PLACE_IN_LINE.get(), job, key, call, outcome)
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

        Several that go as one batch are all one job's, since such a backend's jobs run in turn.
        """
        while self._waiting and self._waiting[0].job.is_stopped():
            self._waiting.popleft().deliver(UNASKED)
        if not self._waiting:
            return None
        job, size = self._waiting[0].job, self._batch_size
        is_complete = len(self._waiting) >= size or not self._expected
        if not is_complete or self.in_flight >= self._concurrency:
            return None
        if not job.spending.may_send(self.in_flight, self._outboxes.with_no_worst_case):
            return None
        worst = [job.spending.worst(queued.call) for queued in islice(self._waiting, size)]
        if job.spending.reserve(sum(worst)):
            self.in_flight += 1
            job.in_flight += 1
            return [self._waiting.popleft() for _ in worst], worst
        if not self._outboxes.in_flight:  # Those in flight will cost less than was reserved.
            job.stop_at_cap()
            asyncio.get_running_loop().call_soon(self._outboxes.launch)
        return None

    async def _send(self, batch: list[_Queued], reserved: list[float]) -> None:
        job, calls = batch[0].job, [queued.call for queued in batch]
        outcomes: list[Outcome] = [UNASKED] * len(batch)
        number = 0
        with job.stopping_on_error:
            paced = calls if self._is_paced else ()
            turns = [await self.pacer.turn(_load_of(job, call), job.is_stopped) for call in paced]
            if None not in turns:
                number, started = next(self._numbers[job]), time.monotonic()
                try:
                    sent = await job.backend.send(calls)
                except asyncio.CancelledError:  # The user would not wait for them.
                    job.spending.doubt(len(calls), sum(reserved))
                    raise
                seconds = time.monotonic() - started
                checked = map(partial(_unless_context_filled, job), calls, sent)
                outcomes = [_as_kept(outcome, seconds) for outcome in checked]
                for turn, outcome in zip(filter(None, turns), sent, strict=False):
                    await self.pacer.hear(turn, outcome)
        for queued, outcome, worst in zip(batch, outcomes, reserved, strict=True):
            cost = job.spending.settle(outcome, worst)
            if isinstance(outcome, Reply):
                self._keep(queued, outcome, cost)
            else:
                self._heed(queued, job.weigh_failure(queued.call.request, outcome), number)
        job.store.flush_soon(may_lag=job.backend.limits.free)
        self.in_flight -= 1
        job.in_flight -= 1
        self._outboxes.launch()

    def _keep(self, queued: _Queued, reply: Reply, cost: float | None) -> None:
        job, request = queued.job, queued.call.request
        job.store.keep(queued.key, reply, cost, request, list(queued.call.photos.values()))
        self.replies += 1
        reason = self.alarms[job].on_reply(reply, job.backend.facts.cap_to_send(request.params))
        if reason and job.spending.cap is None:
            job.stop(reason)
        queued.deliver(reply)

    def _heed(self, queued: _Queued, failure: Failure, number: int) -> None:
        job = queued.job
        is_second_try = queued.call.request.is_second_try(job.higher_cap)
        if reason := self.alarms[job].on_failure(queued.key, failure, number, is_second_try):
            job.stop(reason)
        elif self.pacer.is_shut_out and failure.cause == "rate limit":
            job.stop(f"The rate limit does not lift. {failure.message}")
        elif (wait := failure.retry_after or 0) >= _WORTH_SAYING:
            log.warning(f"The provider asks for a wait of about {math.ceil(wait / 60)} min.")
        queued.deliver(failure)


def _strictest(each: Sequence[Mapping[str, int]]) -> dict[str, int]:
    """The lowest limit in each unit that any job was given."""
    units = {unit for limits in each for unit in limits}
    return {unit: min(limits[unit] for limits in each if unit in limits) for unit in units}


def _load_of(job: Job, call: Call) -> Load:
    read = expected_input(job.backend.facts, call.request, call.sizes)
    return Load(1, read, call.request.params.max_tokens)


def _unless_context_filled(job: Job, call: Call, outcome: Outcome) -> Outcome:
    """Fail a reply that the small context window of a user's own server cut short.

    The window is no part of the cache key, so the reply would outlive a change to it. One that was
    paid for is kept all the same.
    """
    advice = job.backend.limits.context_advice
    if not (advice and isinstance(outcome, Reply) and outcome.stop == "length"):
        return outcome
    written = outcome.usage.output if outcome.usage else 0
    is_short_of_cap = 0 < written < 0.9 * call.request.params.max_tokens
    if not is_short_of_cap or outcome.cost_usd or job.spending.has_price:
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
