"""Send what some queues need: collect old batches, submit new ones, and make the live calls."""

import asyncio
from collections.abc import Callable, Mapping, Sequence
from typing import Self

from ..backends.backend import Backend
from ..backends.hosted.batching import Batching
from ..backends.pricing.prices import BATCH_PRICE_SHARE
from ..core import Sample, counted, log
from .backend_queue import BackendQueue
from .batches import Batches
from .encoding import PhotoEncoder
from .limits import now
from .live import LiveCalls
from .loop import InterruptibleLoop
from .rate_limiter import RateLimiters
from .specimens import by_specimen

_GRACE, _GRACE_FOR_REASONING = 10, 60
"""After Ctrl-C, calls in flight are given up once no reply has come for at least these seconds."""


def holds_weights(backend: Backend) -> bool:
    """True if opening the backend loads a model, here or on Ray, and so takes much memory."""
    return backend.limits.in_process or backend.limits.batch_size > 1


class Sender:
    """Holds a command's event loop, its open backends and its rate limiters."""

    def __init__(self) -> None:
        self._loop, self._limiters = InterruptibleLoop(), RateLimiters()
        self._encoder, self._tool_lock = PhotoEncoder(), asyncio.Lock()
        self._open: dict[str, Backend] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *details: object) -> None:
        try:
            self.close_backends()
        finally:
            self._encoder.close()
            self._loop.close()

    def keep_photos(self) -> None:
        """Keep every encoded photo from now on, since several models will each need it."""
        self._encoder.keeps_all = True

    def open(self, queue: BackendQueue) -> None:
        """Check the key of a queue's backend or load its weights, unless that is done already.

        Only one model's weights are held at a time.
        """
        if queue.connection_key not in self._open:
            if holds_weights(queue.backend) and self.close_backends(holds_weights):
                raise KeyboardInterrupt
            queue.backend.open()
            self._open[queue.connection_key] = queue.backend
        queue.backend = self._open[queue.connection_key]
        if queue.backend.limits.in_process:  # Under Ray, only opening shows how many replicas run.
            queue.concurrency = queue.backend.limits.concurrency
        queue.encoder, queue.tool_lock = self._encoder, self._tool_lock

    def close_backends(self, which: Callable[[Backend], bool] = lambda backend: True) -> bool:
        """Close all the open backends or some, and return whether the user interrupted."""
        interrupted = False
        for key, backend in list(self._open.items()):
            if which(backend) and not self._loop.is_stuck:
                del self._open[key]
                interrupted |= self._loop.run(backend.close(), lambda: asyncio.sleep(_GRACE))
        return interrupted

    def send(self, queues: Sequence[BackendQueue], on_progress: Callable[[], None]) -> bool:
        """Ask for the samples of these opened queues, and return whether the user interrupted."""
        for queue in queues:
            if not queue.is_used:
                queue.store.save_max_tokens(queue.params.max_tokens)
                queue.is_used = True

        async def work() -> None:
            try:
                await self._ask(queues, on_progress)
            finally:
                for queue in queues:
                    queue.store.flush()

        interrupted = self._loop.run(work(), lambda: self._wind_down(queues))
        if lost := sum(queue.in_flight for queue in queues if not queue.backend.limits.free):
            log.warning(f"Gave up on {counted(lost, 'call')} in flight, which may be billed.")
        if error := next((queue.error for queue in queues if queue.error), None):
            raise error
        return interrupted

    async def _wind_down(self, queues: Sequence[BackendQueue]) -> None:
        """Stop the queues, and wait for as long as the replies to calls in flight keep coming."""
        for queue in queues:
            queue.stop("Interrupted.")
        reasons = any(q.backend.facts.reasons or q.params.asks_for_thinking for q in queues)
        grace = _GRACE_FOR_REASONING if reasons else _GRACE
        await asyncio.sleep(grace)
        # Early in a run only the quick replies have come, so the longest delay is read afresh.
        while (wait := self._limiters.time_to_give_up(grace) - now()) > 0:
            await asyncio.sleep(wait)

    async def _ask(self, queues: Sequence[BackendQueue], on_progress: Callable[[], None]) -> None:
        # A complete reply under a low token limit serves the higher limits, but not the reverse.
        queues = sorted(queues, key=lambda queue: queue.params.max_tokens)
        submits = any(queue.batch for queue in queues)
        batches = {
            queue: Batches(queue, queue.backend.batches())
            for queue in queues
            if isinstance(queue.backend, Batching) and (submits or queue.store.open_tickets())
        }
        # Even a live command collects first: those requests are paid for, or will be.
        for queue, own in batches.items():
            await own.collect()
            await _run_tools(queue)
        for queue in queues:
            if queue.only_collects:
                queue.stop("Its quarter has ended, so only its batches are collected.")
        live = [queue for queue in queues if not (queue.batch and queue in batches)]
        cut_short = await _fit_to_budget(queues, batches) if submits else []
        for queue in sorted(batches, key=lambda queue: queue in live):
            await batches[queue].collect()  # Another queue may have submitted the same requests.
            if queue not in live:
                await batches[queue].submit()
        excluded_keys = {queue: own.excluded_keys for queue, own in batches.items()}
        if any(holds_weights(queue.backend) for queue in live):
            for queue in live:  # A local model is fastest on one run's samples, in their order.
                await LiveCalls([queue], excluded_keys, self._limiters, on_progress).run()
                queue.store.flush()
        elif live:
            await LiveCalls(live, excluded_keys, self._limiters, on_progress).run()
        for queue in cut_short:
            queue.stop_for_budget()
        for own in batches.values():
            own.report_pending()


async def _fit_to_budget(
    queues: Sequence[BackendQueue], batches: Mapping[BackendQueue, Batches]
) -> list[BackendQueue]:
    """Drop from every queue the specimens that the shared budget might not cover.

    A batch reserves its whole cost at once, so this is settled before any batch is submitted.
    Returns the queues that lost specimens.
    """
    if len(queues) < 2 or queues[0].spending.max_cost is None:
        return []
    fitting, usd = {queue: list[Sample]() for queue in queues}, 0.0
    for specimen in by_specimen(queues):
        for queue, sample in specimen:
            excluded = batches[queue].excluded_keys if queue in batches else ()
            worst = await queue.worst_cost(sample, excluded)
            usd += BATCH_PRICE_SHARE * worst if queue.batch else worst
        if not queues[0].spending.has_room(usd):
            break
        for queue, sample in specimen:
            fitting[queue].append(sample)
    cut_short = [queue for queue in queues if len(fitting[queue]) < len(queue.samples)]
    for queue in cut_short:
        queue.samples = fitting[queue]
    return cut_short


async def _run_tools(queue: BackendQueue) -> None:
    """Run the tools that the collected replies call, so that the next turn can go in a batch."""
    if not queue.tools:
        return
    for sample in queue.samples:
        while not queue.is_stopped():
            if not (calls := {key: r for key, r in queue.needs(sample).items() if r.to}):
                break
            for key, request in calls.items():
                await queue.run_tool(key, request)
