"""Live calls. Each model and each specimen advances on its own, so a slow one stalls no other."""

import asyncio
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import nullcontext
from functools import partial
from itertools import tee

from msgspec.structs import replace

from ..core import UNASKED, Failure, Outcome, Reply, Request, Sample, is_complete_reply
from .admission import Admission
from .backend_queue import BackendQueue
from .call_scheduler import SPECIMEN_POSITION, CallScheduler, CallSchedulers
from .prefixes import CacheWarmup
from .rate_limiter import RateLimiters
from .specimens import Specimen, by_specimen
from .store import StoredReceipt

_MAX_SILENT_FAILURES = 10
"""A backend is down if this many requests in a row use up their retries and no reply arrives."""


class LiveCalls:
    """Gets the replies that some queues need by live calls, for all the queues together."""

    def __init__(
        self,
        queues: Sequence[BackendQueue],
        excluded_keys: Mapping[BackendQueue, Collection[str]],
        limiters: RateLimiters,
        on_progress: Callable[[], None],
    ) -> None:
        """`excluded_keys` has the keys that each queue must not send, such as those in a batch."""
        self._queues, self._excluded_keys, self._on_progress = queues, excluded_keys, on_progress
        self._tasks = asyncio.TaskGroup()
        self._schedulers = CallSchedulers(queues, limiters, self._tasks)
        self._warmups = defaultdict[object, CacheWarmup](CacheWarmup)
        self._fetching: dict[str, tuple[BackendQueue, asyncio.Future[Outcome]]] = {}
        """For each key that is in flight or has failed: the queue that sent it, and its outcome."""
        self._admission = Admission(queues, self._tasks)

    async def run(self) -> None:
        """Ask until every sample has its replies or a failure, or its queue is stopped."""
        self._on_progress()
        orders = tee(by_specimen(self._queues), len(self._schedulers))
        async with self._tasks:
            for scheduler, specimens in zip(self._schedulers, orders, strict=True):
                self._tasks.create_task(self._ask_model(scheduler, specimens))
        for queue in self._queues:
            queue.store.save_rate_limits(self._schedulers[queue].limiter.stated_limits.per_minute)

    async def _ask_model(self, scheduler: CallScheduler, specimens: Iterator[Specimen]) -> None:
        """Begin one model's share of each specimen in turn, a little before it has a free slot."""
        under_way, some_finished = 0, asyncio.Event()

        async def finish(position: int, own: Specimen) -> None:
            nonlocal under_way
            # Earlier specimens go first if runs must stay paired, or a budget may cut one short.
            # Otherwise a long dialogue would wait behind every short one.
            if len(self._queues) > 1 or scheduler.has_budget:
                SPECIMEN_POSITION.set(position)
            await self._finish_specimen(own)
            self._admission.release(position, scheduler.queues)
            under_way -= len(own)
            some_finished.set()

        has_money = True
        async with asyncio.TaskGroup() as tasks:
            for position, specimen in enumerate(specimens):
                while under_way >= scheduler.slots + scheduler.lookahead:
                    some_finished.clear()
                    await some_finished.wait()
                if all(queue.is_stopped() for queue in scheduler.queues):
                    break
                if not (has_money := await self._admission.admit(position)):
                    break
                if own := [pair for pair in specimen if pair[0] in scheduler.queues]:
                    under_way += len(own)
                    tasks.create_task(finish(position, own))
        if not has_money:
            for queue in scheduler.queues:
                queue.stop_for_budget()
        self._admission.release_all(scheduler.queues)
        scheduler.is_done = True
        self._schedulers.launch()

    async def _finish_specimen(self, specimen: Specimen) -> None:
        """Finish a specimen's samples concurrently, or in order if they ask the same questions."""
        if len(specimen) == 1:
            await self._finish_in_order(specimen)
            return
        same_questions = defaultdict(list)
        for queue, sample in sorted(specimen, key=lambda pair: pair[1].id):
            same_questions[queue.questions_key, sample.id].append((queue, sample))
        await asyncio.gather(*map(self._finish_in_order, same_questions.values()))

    async def _finish_in_order(self, same_questions: Specimen) -> None:
        """Finish samples in the order of their queues, which have the lowest `max_tokens` first.

        Each waits for the one before it, since a complete reply serves the higher limits too.
        """
        for queue, sample in same_questions:
            with queue.stopping_on_error:
                if not queue.is_stopped() and await self._finish_sample(queue, sample):
                    queue.done += 1
                    self._on_progress()

    async def _finish_sample(self, queue: BackendQueue, sample: Sample) -> bool:
        """Ask for a sample's turns. Returns whether it was finished, by an answer or a failure."""
        while needed := queue.needs(sample):
            if len(needed) == 1:
                outcomes = [await self._ask_once(queue, *needed.popitem())]
            else:
                outcomes = await asyncio.gather(
                    *(self._ask_once(queue, *one) for one in needed.items())
                )
            if not all(isinstance(outcome, Reply) for outcome in outcomes):
                return UNASKED not in outcomes
            if queue.most_turns == 1 and all(map(_needs_no_second_try, outcomes)):
                break
        return True

    async def _ask_once(self, queue: BackendQueue, key: str, request: Request) -> Outcome:
        """Send a request once, however many samples and queues make it. They share a failure."""
        while key in self._fetching:
            asker, shared = self._fetching[key]
            outcome = await asyncio.shield(shared)
            if asker is queue:
                return outcome
            if isinstance(outcome, Failure) and outcome is not UNASKED:
                queue.store.save_failure(key, outcome)
                return outcome
        if reply := self._find_stored(queue, key, request):
            return reply
        if key in self._excluded_keys.get(queue, ()):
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
            queue.store.save_failure(key, outcome)
        shared.set_result(outcome)
        return outcome

    def _find_stored(self, queue: BackendQueue, key: str, request: Request) -> Reply | None:
        """Find a reply that has arrived since the request was found to be needed."""
        if len(self._queues) == 1:
            return queue.store.find_in_journal(key)
        return queue.store.find(request, key)

    async def _ask(self, queue: BackendQueue, key: str, request: Request) -> Outcome:
        """Run a tool or call the model, with retries. Stop the queue if the backend seems down."""
        if request.to:
            return await queue.run_tool(key, request)
        scheduler = self._schedulers[queue]
        call = await scheduler.prepare(queue, request)
        if isinstance(call, Failure):
            return call
        replies_before = queue.breaker.replies
        if queue.backend.limits.billed:
            call = replace(call, receipt=StoredReceipt(queue.store, key))
        breakpoints = []
        if queue.prefixes.may_repeat:
            breakpoints = queue.prefixes.breakpoints(request, call.sizes)
        if breakpoints:
            call = replace(call, cache_breakpoints=tuple(point.part for point in breakpoints))
        async with (
            self._warmups[scheduler].wait_for_writers(breakpoints) if breakpoints else nullcontext()
        ):
            outcome = await queue.retrying(partial(scheduler.attempt, queue, key, call))
        if isinstance(outcome, Failure) and outcome.kind == "transient":
            if queue.breaker.replies == replies_before:
                queue.breaker.silent_failures += 1
            else:
                queue.breaker.silent_failures = 0
            if queue.breaker.silent_failures >= _MAX_SILENT_FAILURES:
                queue.stop(f"The backend is not answering. {outcome.message}")
        return outcome


def _needs_no_second_try(outcome: Outcome) -> bool:
    return isinstance(outcome, Reply) and is_complete_reply(outcome)
