"""Calls waiting for the backend. It pools them into batches and keeps to the limits and the cap."""

import asyncio
import time
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count, islice
from typing import NamedTuple

from msgspec.structs import replace

from ..backends.backend import Call
from ..backends.pricing.prices import expected_input
from ..core import UNASKED, Failure, Outcome, Reply
from .alarms import Alarms
from .job import Job
from .limits import Load
from .pacing import Pacer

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
        self._is_paced = bool(job.stated_limits) or not job.backend.limits.in_process
        self.pacer = Pacer(
            job.stated_limits, job.concurrency * job.backend.limits.batch_size, job.is_stopped
        )
        self.alarms = Alarms(job.store.was_rejected)

    @contextmanager
    def expecting(self) -> Iterator[None]:
        """Hold back a batch that is not full while another call is being prepared."""
        self._expected += 1
        try:
            yield
        finally:
            self._expected -= 1
        asyncio.get_running_loop().call_soon(self._launch)

    async def attempt(self, key: str, call: Call) -> Outcome:
        """One try of a call. Being turned away by a rate limit is no try: it goes back in line."""
        queued = _Queued(key, call, asyncio.get_running_loop().create_future())
        self._waiting.append(queued)
        self._launch()
        return await queued.outcome

    def _launch(self) -> None:
        job, size = self._job, self._job.backend.limits.batch_size
        while self._waiting and job.in_flight < job.concurrency and not job.is_stopped():
            if len(self._waiting) < size and self._expected:
                return
            worst = [job.spending.worst(queued.call) for queued in islice(self._waiting, size)]
            if job.spending.reserve(sum(worst)):
                job.in_flight += 1
                self._tasks.create_task(self._send([self._waiting.popleft() for _ in worst], worst))
            elif job.in_flight:
                return  # Those in flight will cost less than was reserved for them.
            else:
                job.stop_at_cap()
        while self._waiting and job.is_stopped():
            self._waiting.pop().deliver(UNASKED)

    async def _send(self, batch: list[_Queued], reserved: list[float]) -> None:
        job, calls = self._job, [queued.call for queued in batch]
        outcomes: list[Outcome] = [UNASKED] * len(batch)
        number = 0
        with job.stopping_on_error():
            turns = [await self.pacer.turn(self._load(c)) for c in calls] if self._is_paced else []
            if None not in turns:
                number, started = next(self._numbers), time.monotonic()
                with job.spending.at_stake(reserved):
                    sent = await job.backend.send(calls)
                outcomes = [_as_kept(outcome, time.monotonic() - started) for outcome in sent]
                for turn, outcome in zip(filter(None, turns), sent, strict=False):
                    await self.pacer.hear(turn, outcome)
        for queued, outcome, worst in zip(batch, outcomes, reserved, strict=True):
            cost = job.spending.settle(outcome, worst)
            if isinstance(outcome, Reply):
                self._keep(queued, outcome, cost)
            else:
                self._heed(queued, outcome, number)
        job.store.flush_soon()
        job.in_flight -= 1
        self._launch()

    def _load(self, call: Call) -> Load:
        read = expected_input(self._job.backend.facts, call.request, call.sizes)
        return Load(1, read, call.request.params.max_tokens)

    def _keep(self, queued: _Queued, reply: Reply, cost: float | None) -> None:
        request, photos = queued.call.request, list(queued.call.photos.values())
        self._job.store.keep(queued.key, reply, cost, request, photos)
        if reason := self.alarms.on_reply(reply, request.params.max_tokens):
            self._job.stop(reason)
        queued.deliver(reply)

    def _heed(self, queued: _Queued, failure: Failure, number: int) -> None:
        if reason := self.alarms.on_failure(queued.key, failure, number):
            self._job.stop(reason)
        elif self.pacer.is_shut_out and failure.cause == "rate limit":
            self._job.stop(f"The rate limit does not lift. {failure.message}")
        if failure.cause == "rate limit" and failure.kind == "transient":
            self._waiting.appendleft(queued)
        else:
            queued.deliver(failure)


def _as_kept(outcome: Outcome, seconds: float) -> Outcome:
    if isinstance(outcome, Failure):
        outcome = outcome.or_refusal()
    if isinstance(outcome, Reply):
        return replace(outcome, latency_s=round(seconds, 3), allowances=())
    was_cut_late = outcome.maybe_billed and not outcome.cause and seconds > _SECONDS_OF_WORK
    return replace(outcome, cause="timeout" if was_cut_late else outcome.cause, allowances=())
