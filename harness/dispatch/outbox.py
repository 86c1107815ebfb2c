"""Calls waiting for the backend. It pools them into batches and keeps to the limits and the cap."""

import asyncio
import math
import time
from collections import deque
from itertools import count, islice
from typing import NamedTuple

from msgspec.structs import replace

from ..backends.backend import Call
from ..backends.pricing.prices import expected_input
from ..core import UNASKED, Failure, Outcome, Reply, Request, log
from .alarms import Alarms
from .job import Job
from .limits import Load
from .pacing import Pacer

_LONGEST_ASIDE, _WORTH_SAYING = 30, 30
"""Seconds."""
_SECONDS_OF_WORK = 30
"""A connection that drops after so long was probably timed out on the way, by a proxy."""


class _Queued(NamedTuple):
    key: str
    call: Call
    outcome: asyncio.Future[Outcome]

    def deliver(self, outcome: Outcome) -> None:
        if not self.outcome.done():
            self.outcome.set_result(outcome)


class Outbox:
    def __init__(self, job: Job, tasks: asyncio.TaskGroup) -> None:
        self._job, self._tasks = job, tasks
        self._waiting: deque[_Queued] = deque()
        self._expected = 0
        self._numbers = count()
        self._is_paced = bool(
            job.stated_limits or job.backend.identity.endpoint or job.backend.limits.billed
        )
        self.pacer = Pacer(
            job.stated_limits, job.concurrency * job.backend.limits.batch_size, job.is_stopped
        )
        self.alarms = Alarms(job.store.was_rejected)

    async def prepare(self, request: Request) -> Call | Failure:
        """Ready a call. A batch that is not full is held back for it meanwhile."""
        self._expected += 1
        try:
            return await self._job.prepare(request)
        finally:
            self._expected -= 1
            if self._job.backend.limits.batch_size > 1:
                asyncio.get_running_loop().call_soon(self._launch)

    async def attempt(self, key: str, call: Call) -> Outcome:
        """One try of a call. Being turned away by a rate limit is no try: it goes back in line."""
        passed_over = 0
        while True:
            replies = self.alarms.replies
            outcome = await self._in_line(key, call)
            if not (
                self._is_paced and isinstance(outcome, Failure) and outcome.cause == "rate limit"
            ):
                return outcome
            passed_over += self.alarms.replies > replies
            if passed_over > 2 and self.alarms.replies > replies:
                # Others get through, and each of its 429s holds them all back.
                await self._job.sleep(min(2 ** (passed_over - 2), _LONGEST_ASIDE))

    async def _in_line(self, key: str, call: Call) -> Outcome:
        queued = _Queued(key, call, asyncio.get_running_loop().create_future())
        self._waiting.append(queued)
        if len(self._waiting) == 1 and (ready := self._next_batch()):
            await self._send(*ready)  # In this task, which is quicker than making another.
        else:
            self._launch()
        return await queued.outcome

    def _launch(self) -> None:
        while ready := self._next_batch():
            self._tasks.create_task(self._send(*ready))

    def _next_batch(self) -> tuple[list[_Queued], list[float]] | None:
        """The calls that may go now, with what has been reserved for each."""
        job, size = self._job, self._job.backend.limits.batch_size
        if not self._waiting:
            return None
        is_complete = len(self._waiting) >= size or not self._expected
        has_slot = job.in_flight < min(job.concurrency, job.spending.most_calls_at_once)
        if is_complete and has_slot and not job.is_stopped():
            worst = [job.spending.worst(queued.call) for queued in islice(self._waiting, size)]
            if job.spending.reserve(sum(worst)):
                job.in_flight += 1
                return [self._waiting.popleft() for _ in worst], worst
            if not job.in_flight:  # Those in flight will cost less than was reserved for them.
                job.stop_at_cap()
        while self._waiting and job.is_stopped():
            self._waiting.pop().deliver(UNASKED)
        return None

    async def _send(self, batch: list[_Queued], reserved: list[float]) -> None:
        job, calls = self._job, [queued.call for queued in batch]
        outcomes: list[Outcome] = [UNASKED] * len(batch)
        number = 0
        with job.stopping_on_error:
            turns = [await self.pacer.turn(self._load(c)) for c in calls] if self._is_paced else []
            if None not in turns:
                number, started = next(self._numbers), time.monotonic()
                try:
                    sent = await job.backend.send(calls)
                except asyncio.CancelledError:  # The user would not wait for them.
                    job.spending.doubt(len(calls), sum(reserved))
                    raise
                seconds = time.monotonic() - started
                checked = map(self._unless_context_filled, calls, sent)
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
        job.in_flight -= 1
        self._launch()

    def _unless_context_filled(self, call: Call, outcome: Outcome) -> Outcome:
        """Fail a reply that the small context window of a user's own server cut short.

        The window is no part of the cache key, so the reply would outlive a change to it. One that
        was paid for is kept all the same.
        """
        advice = self._job.backend.limits.context_advice
        if not (advice and isinstance(outcome, Reply) and outcome.stop == "length"):
            return outcome
        written = outcome.usage.output if outcome.usage else 0
        is_short_of_cap = 0 < written < 0.9 * call.request.params.max_tokens
        if not is_short_of_cap or outcome.cost_usd or self._job.spending.has_price:
            return outcome
        problem = f"The server's context window filled before the reply ended. {advice}"
        return Failure("rejected", problem, usage=outcome.usage)

    def _load(self, call: Call) -> Load:
        read = expected_input(self._job.backend.facts, call.request, call.sizes)
        return Load(1, read, call.request.params.max_tokens)

    def _keep(self, queued: _Queued, reply: Reply, cost: float | None) -> None:
        request, photos = queued.call.request, list(queued.call.photos.values())
        self._job.store.keep(queued.key, reply, cost, request, photos)
        cap = self._job.backend.facts.cap_to_send(request.params)
        reason = self.alarms.on_reply(reply, cap)
        if reason and self._job.spending.cap is None:
            self._job.stop(reason)
        queued.deliver(reply)

    def _heed(self, queued: _Queued, failure: Failure, number: int) -> None:
        is_second_try = queued.call.request.is_second_try(self._job.higher_cap)
        if reason := self.alarms.on_failure(queued.key, failure, number, is_second_try):
            self._job.stop(reason)
        elif self.pacer.is_shut_out and failure.cause == "rate limit":
            self._job.stop(f"The rate limit does not lift. {failure.message}")
        elif (wait := failure.retry_after or 0) >= _WORTH_SAYING:
            log.warning(f"The provider asks for a wait of about {math.ceil(wait / 60)} min.")
        queued.deliver(failure)


def _as_kept(outcome: Outcome, seconds: float) -> Outcome:
    if isinstance(outcome, Failure):
        outcome = outcome.or_refusal()
    if isinstance(outcome, Reply):
        return replace(outcome, latency_s=round(seconds, 3), allowances=())
    was_cut_late = outcome.maybe_billed and not outcome.cause and seconds > _SECONDS_OF_WORK
    return replace(outcome, cause="timeout" if was_cut_late else outcome.cause, allowances=())
