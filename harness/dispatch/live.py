"""Live calls. Each sample advances on its own, so that one slow call stalls nothing else."""

import asyncio
from collections.abc import Collection, Iterator, Sequence
from contextlib import nullcontext
from functools import partial
from itertools import starmap

from msgspec.structs import replace

from ..core import UNASKED, Failure, Outcome, Reply, Request, Sample, is_plainly_whole
from .job import Job, Progress
from .outbox import Outbox
from .prefixes import Warming
from .store import StoredReceipt

_LOOKAHEAD = 48
_SILENT_FAILURES = 10
"""So many requests in a row that use up their retries while no reply arrives mean an outage."""


class LiveCalls:
    def __init__(self, job: Job, samples: Sequence[Sample], withheld: Collection[str]) -> None:
        self._job, self._samples, self._withheld = job, samples, withheld
        self._tasks = asyncio.TaskGroup()
        self._outbox = Outbox(job, self._tasks)
        self._warming = Warming()
        self._fetching: dict[str, asyncio.Future[Outcome]] = {}
        self._done = self._silent_failures = 0
        self._begun: list[float] = []
        """The most that each dialogue under way can cost."""
        self._ended = asyncio.Condition()

    async def run(self) -> None:
        """Ask until every sample has its replies or a failure, or something stops the job."""
        self._report()
        # More workers than slots, so that photos are ready and retries leave no slot idle.
        workers = 2 * self._job.concurrency * self._job.backend.limits.batch_size + _LOOKAHEAD
        samples = iter(self._samples)
        async with self._tasks:
            for _ in range(workers):
                self._tasks.create_task(self._work(samples))
        self._job.store.note_limits(self._outbox.pacer.limits)

    async def _work(self, samples: Iterator[Sample]) -> None:
        has_cap = self._job.spending.cap is not None
        finish = self._finish_under_cap if has_cap and self._job.most_turns > 1 else self._finish
        with self._job.stopping_on_error:
            while not self._job.is_stopped() and (sample := next(samples, None)):
                if await finish(sample):
                    self._done += 1
                    self._report()
                if not self._done % 16:  # A backend that answers at once must not hold the loop.
                    await asyncio.sleep(0)

    async def _finish_under_cap(self, sample: Sample) -> bool:
        """Begin a dialogue only if the cap leaves room to end it and all that have begun."""
        job, worst = self._job, 0.0
        for request in job.needs(sample).values():
            if not isinstance(call := await job.prepare(request), Failure):
                worst += job.most_turns * job.spending.worst(call)
        async with self._ended:
            await self._ended.wait_for(
                lambda: not self._begun or job.spending.has_room(sum(self._begun) + worst)
            )
            self._begun.append(worst)
        try:
            return not job.is_stopped() and await self._finish(sample)
        finally:
            self._begun.remove(worst)
            async with self._ended:
                self._ended.notify_all()

    async def _finish(self, sample: Sample) -> bool:
        """Returns whether the sample was taken to its end, be that an answer or a failure."""
        while needed := self._job.needs(sample):
            if len(needed) == 1:
                outcomes = [await self._once(*needed.popitem())]
            else:
                outcomes = await asyncio.gather(*starmap(self._unless_stored, needed.items()))
            if not all(isinstance(outcome, Reply) for outcome in outcomes):
                return UNASKED not in outcomes
            if self._job.most_turns == 1 and all(map(_needs_no_second_try, outcomes)):
                break
        return True

    def _report(self) -> None:
        self._job.on_progress(Progress(self._done, len(self._samples), self._job.spending.usd))

    async def _unless_stored(self, key: str, request: Request) -> Outcome:
        """For a task of its own, since another sample's reply may land before that begins."""
        return self._job.store.recall_own(key) or await self._once(key, request)

    async def _once(self, key: str, request: Request) -> Outcome:
        """Samples that make the same request share one call, and its failure."""
        if key in self._fetching:
            return await asyncio.shield(self._fetching[key])
        if key in self._withheld:
            return UNASKED
        shared = self._fetching[key] = asyncio.get_running_loop().create_future()
        outcome: Outcome = UNASKED
        with self._job.stopping_on_error:
            outcome = await self._ask(key, request)
        shared.set_result(outcome)
        if isinstance(outcome, Reply):
            del self._fetching[key]
        elif outcome is not UNASKED:
            self._job.store.note(key, outcome)
        return outcome

    async def _ask(self, key: str, request: Request) -> Outcome:
        if request.to:
            return await self._job.run_tool(key, request)
        call = await self._outbox.prepare(request)
        if isinstance(call, Failure):
            return call
        replies_before = self._outbox.alarms.replies
        if self._job.backend.limits.billed:
            call = replace(call, receipt=StoredReceipt(self._job.store, key))
        openings = self._job.openings
        if marks := openings.marks(request, call.sizes) if openings.may_repeat else []:
            call = replace(call, cached_up_to=tuple(mark.part for mark in marks))
        async with self._warming.in_turn(marks) if marks else nullcontext():
            outcome = await self._job.retrying(partial(self._outbox.attempt, key, call))
        if isinstance(outcome, Failure) and outcome.kind == "transient":
            self._silent_failures = (
                self._silent_failures + 1 if self._outbox.alarms.replies == replies_before else 0
            )
            if self._silent_failures >= _SILENT_FAILURES:
                self._job.stop(f"The backend is not answering. {outcome.message}")
        return outcome


def _needs_no_second_try(outcome: Outcome) -> bool:
    return isinstance(outcome, Reply) and is_plainly_whole(outcome)
