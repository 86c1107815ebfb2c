"""Advance each sample on its own, so that one slow call stalls nothing else."""

import asyncio
import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple

from ..backends import Backend, Call
from ..core import Failure, Outcome, Reply, Request, Sample
from ..data import PhotoError, Photos
from .interrupts import run_interruptibly
from .outbox import Outbox
from .retries import is_transient, with_retries
from .spending import Spending
from .store import Store

Needs = Callable[[Sample], dict[str, Request]]
"""The requests, by key, that a sample needs next and the store cannot answer."""

_LOOKAHEAD = 16
_SILENT_FAILURES = 10
"""So many requests in a row that use up their retries while no reply arrives mean an outage."""


class Progress(NamedTuple):
    """Samples finished, of those that had to be asked, and US dollars spent if that is known."""

    done: int
    total: int
    cost_usd: float | None


@dataclass
class Dispatcher:
    backend: Backend
    photos: Photos
    store: Store
    spending: Spending
    needs: Needs
    concurrency: int
    retries: int
    on_progress: Callable[[Progress], None]
    stop_reason: str | None = field(default=None, init=False)
    interrupted: bool = field(default=False, init=False)

    def run(self, samples: Sequence[Sample]) -> None:
        """Ask until every sample has its replies or a failure, or something stops the run."""
        self._progress = Progress(0, len(samples), self.spending.usd)
        self.on_progress(self._progress)
        self._fetching: dict[str, asyncio.Task[Outcome]] = {}
        self._unheard = 0
        with ThreadPoolExecutor(min(8, os.cpu_count() or 1)) as self._darkroom:
            self.interrupted = run_interruptibly(
                partial(self._run, iter(samples)), lambda: self._outbox.stop("Interrupted.")
            )
        self.stop_reason = self._outbox.stop_reason

    async def _run(self, samples: Iterator[Sample]) -> None:
        # More workers than slots, so that photos are ready and retries leave no slot idle.
        workers = 2 * self.concurrency * self.backend.limits.batch_size + _LOOKAHEAD
        try:
            async with asyncio.TaskGroup() as self._tasks:
                self._outbox = Outbox(
                    self.backend, self.store, self.spending, self.concurrency, self._tasks
                )
                for _ in range(workers):
                    self._tasks.create_task(self._work(samples))
        finally:
            await self.backend.close()

    async def _work(self, samples: Iterator[Sample]) -> None:
        for sample in samples:
            while needed := self.needs(sample):
                outcomes = [await task for task in [self._once(*item) for item in needed.items()]]
                if not all(isinstance(outcome, Reply) for outcome in outcomes):
                    break
            if self._outbox.stop_reason:
                return
            self._progress = Progress(
                self._progress.done + 1, self._progress.total, self.spending.usd
            )
            self.on_progress(self._progress)

    def _once(self, key: str, request: Request) -> asyncio.Task[Outcome]:
        """Samples that make the same request share one call."""
        if key not in self._fetching:
            self._fetching[key] = self._tasks.create_task(self._fetch(key, request))
        return self._fetching[key]

    async def _fetch(self, key: str, request: Request) -> Outcome:
        outcome = await self._ask(key, request)
        if isinstance(outcome, Reply):
            del self._fetching[key]
        elif outcome.kind != "unasked":
            self.store.note(key, outcome)
        return outcome

    async def _ask(self, key: str, request: Request) -> Outcome:
        outbox = self._outbox
        try:
            with outbox.expecting():
                call = await asyncio.get_running_loop().run_in_executor(
                    self._darkroom, self._prepare, request
                )
        except PhotoError as error:
            return Failure("rejected", str(error))
        replies_before = outbox.replies
        outcome = await with_retries(partial(outbox.attempt, key, call), self.retries, outbox.sleep)
        if isinstance(outcome, Failure) and is_transient(outcome):
            self._unheard = self._unheard + 1 if outbox.replies == replies_before else 0
            if self._unheard >= _SILENT_FAILURES:
                outbox.stop(f"The backend is not answering. {outcome.message}")
        return outcome

    def _prepare(self, request: Request) -> Call:
        recipe = self.backend.identity.images
        return Call(
            request, {image: self.photos.prepare(image, recipe) for image in request.images}
        )
