"""Calls waiting for the backend. It pools them into batches and keeps to the limits and the cap."""

import asyncio
import re
import time
from collections import Counter, deque
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice
from typing import NamedTuple

from msgspec.structs import replace

from ..backends.backend import Call
from ..core import UNASKED, Failure, Outcome, Reply
from .job import Job
from .retries import LONGEST_WAIT

_GAIN_PER_REPLY = 0.25
_EQUAL_REJECTIONS = 4
_OF_THE_SETUP = re.compile(
    r"HTTP 4(?:00|22): (?!.*(?:image(?!_url)|photo|too l(?:arge|ong)))", re.I
)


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
        self._throttle = Throttle(job.concurrency)
        self._waiting: deque[_Queued] = deque()
        self._expected = 0
        self._rejections: Counter[str] = Counter()
        self.replies = 0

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
        queued = _Queued(key, call, asyncio.get_running_loop().create_future())
        self._waiting.append(queued)
        self._launch()
        return await queued.outcome

    def _launch(self) -> None:
        job, size = self._job, self._job.backend.limits.batch_size
        while self._waiting and job.in_flight < self._throttle.limit and not job.is_stopped():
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
        outcomes: list[Outcome] = [UNASKED] * len(batch)
        started = time.monotonic()
        with self._job.stopping_on_error():
            sent = await self._job.backend.send([queued.call for queued in batch])
            outcomes = [_as_kept(outcome, time.monotonic() - started) for outcome in sent]
        for queued, outcome, worst in zip(batch, outcomes, reserved, strict=True):
            cost = self._job.spending.settle(outcome, worst)
            if isinstance(outcome, Reply):
                photos = list(queued.call.photos.values())
                self._job.store.keep(queued.key, outcome, cost, queued.call.request, photos)
                self._throttle.succeeded()
                self.replies += 1
                self._check_cap(outcome, queued.call.request.params.max_tokens)
            else:
                self._heed(queued.key, outcome)
            queued.deliver(outcome)
        asyncio.get_running_loop().call_soon(self._job.store.flush)  # With all that land now.
        self._job.in_flight -= 1
        self._launch()

    def _check_cap(self, reply: Reply, cap: int) -> None:
        """Stop if a server ignores the cap. Some leave thinking out of it, or count loosely."""
        written = reply.usage.output - reply.usage.reasoning if reply.usage else 0
        if written > 1.1 * cap + 8:
            self._job.stop(
                f"The server wrote {written:,} tokens under a cap of {cap:,}, so it ignores the "
                "cap, and no cost could be bounded. With openai:, pass --option cap=max_tokens."
            )

    def _rejects_everything(self, key: str, failure: Failure) -> bool:
        """Whether several new requests have met one rejection, and none has been answered."""
        if self.replies or not _OF_THE_SETUP.match(failure.message):
            return False
        if self._job.store.was_rejected(key):  # Or else these would stop every later command.
            return False
        cause = re.sub(r"\S*\d\S*", "", failure.message)
        self._rejections[cause] += 1
        return self._rejections[cause] >= _EQUAL_REJECTIONS

    def _heed(self, key: str, failure: Failure) -> None:
        wait = failure.retry_after or 0
        if failure.kind == "fatal":
            self._job.stop(failure.message)
        elif failure.kind == "transient" and wait > LONGEST_WAIT:
            self._job.stop(f"The provider asks for a wait of {wait:,.0f} s. {failure.message}")
        elif failure.kind == "rejected" and self._rejects_everything(key, failure):
            self._job.stop(
                f"Every request is rejected alike. {failure.message.rstrip('.')}. Check the model "
                "and the flags."
            )
        elif failure.throttled:
            self._throttle.throttled()


def _as_kept(outcome: Outcome, seconds: float) -> Outcome:
    if isinstance(outcome, Failure):
        outcome = outcome.or_refusal()
    return replace(outcome, latency_s=round(seconds, 3)) if isinstance(outcome, Reply) else outcome


class Throttle:
    """Each call turned away gives up one slot, and four replies win one back.

    A burst of rejections thus leaves as many slots as the provider accepted. Halving instead would
    let an occasional stray 429 hold a whole run at a crawl.
    """

    def __init__(self, ceiling: int) -> None:
        self._ceiling = ceiling
        self._level = float(ceiling)

    @property
    def limit(self) -> int:
        return int(self._level)

    def succeeded(self) -> None:
        self._level = min(self._ceiling, self._level + _GAIN_PER_REPLY)

    def throttled(self) -> None:
        self._level = max(1.0, self._level - 1)
