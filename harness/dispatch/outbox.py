"""Calls waiting for the backend. It pools them into batches and keeps to the limits."""

import asyncio
import time
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

from msgspec.structs import replace

from ..backends import Backend, Call
from ..core import UNASKED, Failure, Outcome, Reply
from .retries import LONGEST_WAIT
from .spending import Spending
from .store import Store
from .throttle import Throttle


class _Letter(NamedTuple):
    key: str
    call: Call
    outcome: asyncio.Future[Outcome]


class Outbox:
    def __init__(
        self,
        backend: Backend,
        store: Store,
        spending: Spending,
        concurrency: int,
        tasks: asyncio.TaskGroup,
    ) -> None:
        self._backend, self._store, self._spending, self._tasks = backend, store, spending, tasks
        self._throttle = Throttle(concurrency)
        self._waiting: deque[_Letter] = deque()
        self._in_flight = self._expected = 0
        self._stopped = asyncio.Event()
        self.stop_reason: str | None = None
        self.replies = 0

    def stop(self, reason: str) -> None:
        """Send nothing more. Calls in flight are paid for, so they may land."""
        self.stop_reason = self.stop_reason or reason
        self._stopped.set()
        while self._waiting:
            if not (outcome := self._waiting.pop().outcome).done():
                outcome.set_result(UNASKED)

    async def sleep(self, seconds: float) -> None:
        """Wait before a retry, but not past a stop."""
        try:
            await asyncio.wait_for(self._stopped.wait(), seconds)
        except TimeoutError:
            return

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
        if self.stop_reason:
            return UNASKED
        letter = _Letter(key, call, asyncio.get_running_loop().create_future())
        self._waiting.append(letter)
        self._launch()
        return await letter.outcome

    def _launch(self) -> None:
        if self._store.trouble:
            self.stop(self._store.trouble)
        size = self._backend.limits.batch_size
        while self._waiting and self._in_flight < self._throttle.limit:
            if len(self._waiting) < size and self._expected:
                return
            batch = [self._waiting.popleft() for _ in range(min(size, len(self._waiting)))]
            self._in_flight += 1
            self._tasks.create_task(self._send(batch))

    async def _send(self, batch: list[_Letter]) -> None:
        epoch = self._throttle.epoch
        outcomes = await self._backend.send([letter.call for letter in batch])
        for letter, outcome in zip(batch, outcomes, strict=True):
            cost = self._spending.charge(outcome)
            if isinstance(outcome, Reply):
                self._keep(letter, replace(outcome, cost_usd=cost, time=round(time.time(), 3)))
            else:
                self._heed(outcome, epoch)
            if not letter.outcome.done():
                letter.outcome.set_result(outcome)
        self._in_flight -= 1
        self._launch()

    def _keep(self, letter: _Letter, reply: Reply) -> None:
        self._store.keep(letter.key, reply, letter.call.request, list(letter.call.photos.values()))
        self._throttle.succeeded()
        self.replies += 1

    def _heed(self, failure: Failure, epoch: int) -> None:
        if failure.kind == "fatal":
            self.stop(failure.message)
        elif failure.kind == "transient" and (failure.retry_after or 0) > LONGEST_WAIT:
            self.stop(
                f"The provider asks for a wait of {failure.retry_after:,.0f} s. {failure.message}"
            )
        elif failure.throttled:
            self._throttle.throttled(epoch)
