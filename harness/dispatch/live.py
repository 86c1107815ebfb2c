"""Live calls. Each specimen advances on its own, so that one slow call stalls nothing else."""

import asyncio
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import nullcontext
from functools import partial
from itertools import count

from msgspec.structs import replace

from ..core import UNASKED, Failure, Outcome, Reply, Request, Sample, is_plainly_whole
from .job import Job, OnProgress, Progress
from .outbox import PLACE_IN_LINE, Outboxes
from .prefixes import Warming
from .specimens import Specimen, by_specimen
from .spending import total
from .store import StoredReceipt

_LOOKAHEAD = 48
_SILENT_FAILURES = 10
"""So many requests in a row that use up their retries while no reply arrives mean an outage."""


class LiveCalls:
    """Asks for what some jobs need, together."""

    def __init__(
        self, jobs: Sequence[Job], withheld: Mapping[Job, Collection[str]], on_progress: OnProgress
    ) -> None:
        """`withheld` has the keys that a job must not ask for, since they wait in a batch."""
        self._jobs, self._withheld, self._on_progress = jobs, withheld, on_progress
        self._tasks = asyncio.TaskGroup()
        self._outboxes = Outboxes(jobs, self._tasks)
        self._warming = defaultdict[object, Warming](Warming)
        self._fetching: dict[str, tuple[Job, asyncio.Future[Outcome]]] = {}
        """By key: the job that is asking for it or has failed to get it, and the outcome."""
        self._done, self._total = 0, sum(len(job.samples) for job in jobs)
        self._silent_failures = Counter[Job]()
        self._begun: list[float] = []
        """The most that each specimen under way can cost."""
        self._ended, self._places = asyncio.Condition(), count()

    async def run(self) -> None:
        """Ask until every sample has its replies or a failure, or its job is stopped."""
        self._report()
        # More workers than slots, so that photos are ready and retries leave no slot idle.
        slots = max(job.concurrency * job.backend.limits.batch_size for job in self._jobs)
        specimens = by_specimen(self._jobs)
        async with self._tasks:
            for _ in range(2 * slots + _LOOKAHEAD):
                self._tasks.create_task(self._work(specimens))
        for job in self._jobs:
            job.store.note_limits(self._outboxes[job].pacer.limits)

    async def _work(self, specimens: Iterator[Specimen]) -> None:
        first = self._jobs[0]
        has_several_calls = len(self._jobs) > 1 or first.most_turns > 1
        must_fit_whole = first.spending.cap is not None and has_several_calls
        finish = self._finish_under_cap if must_fit_whole else self._finish_specimen
        while not all(job.is_stopped() for job in self._jobs):
            if not (specimen := next(specimens, None)):
                return
            if len(self._jobs) > 1:  # Or else a long dialogue would wait behind every short one.
                PLACE_IN_LINE.set(next(self._places))
            await finish(specimen)
            if not self._done % 16:  # A backend that answers at once must not hold the loop.
                await asyncio.sleep(0)

    async def _finish_under_cap(self, specimen: Specimen) -> None:
        """Begin a specimen only if the cap leaves room to end it and all that have begun."""
        spending, worst = specimen[0][0].spending, 0.0
        for job, sample in specimen:
            with job.stopping_on_error:
                worst += 0 if job.is_stopped() else job.most_turns * await job.worst_cost(sample)
        async with self._ended:
            await self._ended.wait_for(
                lambda: not self._begun or spending.has_room(sum(self._begun) + worst)
            )
            self._begun.append(worst)
        try:
            await self._finish_specimen(specimen)
        finally:
            self._begun.remove(worst)
            async with self._ended:
                self._ended.notify_all()

    async def _finish_specimen(self, specimen: Specimen) -> None:
        if len(specimen) == 1:
            await self._finish_in_turn(specimen)
            return
        alike = defaultdict(list)
        for job, sample in sorted(specimen, key=lambda pair: pair[1].id):
            alike[job.request_family or job, sample.id].append((job, sample))
        await asyncio.gather(*map(self._finish_in_turn, alike.values()))

    async def _finish_in_turn(self, alike: Specimen) -> None:
        """Ask in the order of the jobs, which come with the lowest `max_tokens` first.

        Each waits for the one before it, since a whole reply serves the higher limits too.
        """
        for job, sample in alike:
            with job.stopping_on_error:
                if not job.is_stopped() and await self._finish_sample(job, sample):
                    self._done += 1
                    self._report()

    async def _finish_sample(self, job: Job, sample: Sample) -> bool:
        """Returns whether the sample was taken to its end, be that an answer or a failure."""
        while needed := job.needs(sample):
            if len(needed) == 1:
                outcomes = [await self._once(job, *needed.popitem())]
            else:
                outcomes = await asyncio.gather(*(self._once(job, *one) for one in needed.items()))
            if not all(isinstance(outcome, Reply) for outcome in outcomes):
                return UNASKED not in outcomes
            if job.most_turns == 1 and all(map(_needs_no_second_try, outcomes)):
                break
        return True

    def _report(self) -> None:
        spent = total([job.spending.usd for job in self._jobs])
        self._on_progress(Progress(self._done, self._total, spent))

    async def _once(self, job: Job, key: str, request: Request) -> Outcome:
        """Samples that make the same request share one call, and its failure, in whichever job."""
        while key in self._fetching:
            asker, shared = self._fetching[key]
            outcome = await asyncio.shield(shared)
            if asker is job:
                return outcome
            if isinstance(outcome, Failure) and outcome is not UNASKED:
                job.store.note(key, outcome)
                return outcome
        if reply := self._stored(job, key, request):
            return reply
        if key in self._withheld.get(job, ()):
            return UNASKED
        shared = asyncio.get_running_loop().create_future()
        self._fetching[key], outcome = (job, shared), UNASKED
        with job.stopping_on_error:
            outcome = await self._ask(job, key, request)
        if len(self._jobs) > 1:
            job.store.flush()  # The other jobs find the reply in the cache.
        if isinstance(outcome, Reply) or outcome is UNASKED:
            del self._fetching[key]
        else:
            job.store.note(key, outcome)
        shared.set_result(outcome)
        return outcome

    def _stored(self, job: Job, key: str, request: Request) -> Reply | None:
        """A reply that has landed since the request was found to be needed."""
        if len(self._jobs) == 1:
            return job.store.recall_own(key)
        return job.store.recall(key, request, job.earlier_keys(request))

    async def _ask(self, job: Job, key: str, request: Request) -> Outcome:
        if request.to:
            return await job.run_tool(key, request)
        outbox = self._outboxes[job]
        call = await outbox.prepare(job, request)
        if isinstance(call, Failure):
            return call
        replies_before = outbox.alarms[job].replies
        if job.backend.limits.billed:
            call = replace(call, receipt=StoredReceipt(job.store, key))
        if marks := job.openings.marks(request, call.sizes) if job.openings.may_repeat else []:
            call = replace(call, cached_up_to=tuple(mark.part for mark in marks))
        async with self._warming[outbox].in_turn(marks) if marks else nullcontext():
            outcome = await job.retrying(partial(outbox.attempt, job, key, call))
        if isinstance(outcome, Failure) and outcome.kind == "transient":
            is_silent = outbox.alarms[job].replies == replies_before
            self._silent_failures[job] = self._silent_failures[job] + 1 if is_silent else 0
            if self._silent_failures[job] >= _SILENT_FAILURES:
                job.stop(f"The backend is not answering. {outcome.message}")
        return outcome


def _needs_no_second_try(outcome: Outcome) -> bool:
    return isinstance(outcome, Reply) and is_plainly_whole(outcome)
