"""Live calls. Each specimen advances on its own, so that one slow call stalls nothing else."""

import asyncio
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import nullcontext
from functools import partial
from itertools import count

from msgspec.structs import replace

from ..core import UNASKED, Failure, Outcome, Reply, Request, Sample, is_plainly_whole
from .backend_queue import BackendQueue
from .outbox import PLACE_IN_LINE, Outboxes
from .pacing import Pacers
from .prefixes import Warming
from .specimens import Specimen, by_specimen
from .store import StoredReceipt

_LOOKAHEAD = 48
_SILENT_FAILURES = 10
"""So many requests in a row that use up their retries while no reply arrives mean an outage."""


class LiveCalls:
    """Asks for what some queues need, together."""

    def __init__(
        self,
        queues: Sequence[BackendQueue],
        withheld: Mapping[BackendQueue, Collection[str]],
        pacers: Pacers,
        on_progress: Callable[[], None],
    ) -> None:
        """`withheld` has the keys that a queue must not ask for, since they wait in a batch."""
        self._queues, self._withheld, self._on_progress = queues, withheld, on_progress
        self._tasks = asyncio.TaskGroup()
        self._outboxes = Outboxes(queues, pacers, self._tasks)
        self._warming = defaultdict[object, Warming](Warming)
        self._fetching: dict[str, tuple[BackendQueue, asyncio.Future[Outcome]]] = {}
        """By key: the queue that is asking for it or has failed to get it, and the outcome."""
        self._done = 0
        self._silent_failures = Counter[BackendQueue]()
        self._begun: list[float] = []
        """The most that each specimen under way can cost."""
        self._ended, self._places = asyncio.Condition(), count()

    async def run(self) -> None:
        """Ask until every sample has its replies or a failure, or its queue is stopped."""
        self._on_progress()
        # More workers than slots, so that photos are ready and retries leave no slot idle.
        slots = max(queue.concurrency * queue.backend.limits.batch_size for queue in self._queues)
        specimens = by_specimen(self._queues)
        async with self._tasks:
            for _ in range(2 * slots + _LOOKAHEAD):
                self._tasks.create_task(self._work(specimens))
        for queue in self._queues:
            queue.store.note_limits(self._outboxes[queue].pacer.limits)

    async def _work(self, specimens: Iterator[Specimen]) -> None:
        first = self._queues[0]
        has_several_calls = len(self._queues) > 1 or first.most_turns > 1
        must_fit_whole = first.spending.cap is not None and has_several_calls
        finish = self._finish_under_cap if must_fit_whole else self._finish_specimen
        while not all(queue.is_stopped() for queue in self._queues):
            if not (specimen := next(specimens, None)):
                return
            if len(self._queues) > 1:  # Or else a long dialogue would wait behind every short one.
                PLACE_IN_LINE.set(next(self._places))
            await finish(specimen)
            if not self._done % 16:  # A backend that answers at once must not hold the loop.
                await asyncio.sleep(0)

    async def _finish_under_cap(self, specimen: Specimen) -> None:
        """Begin a specimen only if the cap leaves room to end it and all that have begun."""
        spending, worst = specimen[0][0].spending, 0.0
        for queue, sample in specimen:
            with queue.stopping_on_error:
                worst += (
                    0 if queue.is_stopped() else queue.most_turns * await queue.worst_cost(sample)
                )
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
        for queue, sample in sorted(specimen, key=lambda pair: pair[1].id):
            alike[queue.questions, sample.id].append((queue, sample))
        await asyncio.gather(*map(self._finish_in_turn, alike.values()))

    async def _finish_in_turn(self, alike: Specimen) -> None:
        """Ask in the order of the queues, which come with the lowest `max_tokens` first.

        Each waits for the one before it, since a whole reply serves the higher limits too.
        """
        for queue, sample in alike:
            with queue.stopping_on_error:
                if not queue.is_stopped() and await self._finish_sample(queue, sample):
                    self._done += 1
                    queue.done += 1
                    self._on_progress()

    async def _finish_sample(self, queue: BackendQueue, sample: Sample) -> bool:
        """Returns whether the sample was taken to its end, be that an answer or a failure."""
        while needed := queue.needs(sample):
            if len(needed) == 1:
                outcomes = [await self._once(queue, *needed.popitem())]
            else:
                outcomes = await asyncio.gather(
                    *(self._once(queue, *one) for one in needed.items())
                )
            if not all(isinstance(outcome, Reply) for outcome in outcomes):
                return UNASKED not in outcomes
            if queue.most_turns == 1 and all(map(_needs_no_second_try, outcomes)):
                break
        return True

    async def _once(self, queue: BackendQueue, key: str, request: Request) -> Outcome:
        """Send a request once, however many samples and queues make it. They share a failure."""
        while key in self._fetching:
            asker, shared = self._fetching[key]
            outcome = await asyncio.shield(shared)
            if asker is queue:
                return outcome
            if isinstance(outcome, Failure) and outcome is not UNASKED:
                queue.store.note(key, outcome)
                return outcome
        if reply := self._stored(queue, key, request):
            return reply
        if key in self._withheld.get(queue, ()):
            return UNASKED
        shared = asyncio.get_running_loop().create_future()
        self._fetching[key], outcome = (queue, shared), UNASKED
        with queue.stopping_on_error:
            outcome = await self._ask(queue, key, request)
        if len(self._queues) > 1:
            queue.store.flush()  # The other queues find the reply in the cache.
        if isinstance(outcome, Reply) or outcome is UNASKED:
            del self._fetching[key]
        else:
            queue.store.note(key, outcome)
        shared.set_result(outcome)
        return outcome

    def _stored(self, queue: BackendQueue, key: str, request: Request) -> Reply | None:
        """A reply that has landed since the request was found to be needed."""
        if len(self._queues) == 1:
            return queue.store.recall_own(key)
        return queue.store.find(request, key)

    async def _ask(self, queue: BackendQueue, key: str, request: Request) -> Outcome:
        if request.to:
            return await queue.run_tool(key, request)
        outbox = self._outboxes[queue]
        call = await outbox.prepare(queue, request)
        if isinstance(call, Failure):
            return call
        replies_before = outbox.alarms[queue].replies
        if queue.backend.limits.billed:
            call = replace(call, receipt=StoredReceipt(queue.store, key))
        if marks := queue.openings.marks(request, call.sizes) if queue.openings.may_repeat else []:
            call = replace(call, cached_up_to=tuple(mark.part for mark in marks))
        async with self._warming[outbox].in_turn(marks) if marks else nullcontext():
            outcome = await queue.retrying(partial(outbox.attempt, queue, key, call))
        if isinstance(outcome, Failure) and outcome.kind == "transient":
            is_silent = outbox.alarms[queue].replies == replies_before
            self._silent_failures[queue] = self._silent_failures[queue] + 1 if is_silent else 0
            if self._silent_failures[queue] >= _SILENT_FAILURES:
                queue.stop(f"The backend is not answering. {outcome.message}")
        return outcome


def _needs_no_second_try(outcome: Outcome) -> bool:
    return isinstance(outcome, Reply) and is_plainly_whole(outcome)
