"""One command's asking, from collecting old batches to closing the backend, even after Ctrl-C."""

import asyncio
import math
import os
import signal
import threading
import time
from collections.abc import Callable, Coroutine, Sequence
from contextlib import suppress
from typing import Any

from ..backends.backend import Backend
from ..backends.hosted.batching import Batching
from ..core import INTERRUPTED_TWICE, Sample, counted, log
from .batches import Batches
from .job import Job
from .live import LiveCalls

_GRACE, _GRACE_FOR_REASONING = 10, 60
"""Seconds that calls in flight are given after an interrupt."""

_POLL_SECONDS = 0.2
_SECONDS_TO_CANCEL = 2
"""How long cancelled work is waited for. Code that blocks cannot be cancelled."""
_OTHER_FILES = 64


def dispatch(job: Job, samples: Sequence[Sample], *, batch: bool) -> bool:
    """Ask an opened backend about the samples. Returns whether the user interrupted."""

    async def work() -> None:
        try:
            await _ask(job, samples, batch)
        finally:
            job.store.flush()
            await job.backend.close()

    grace = _GRACE_FOR_REASONING if job.backend.facts.reasons or job.thinks else _GRACE
    try:
        interrupted = run_interruptibly(work, lambda: job.stop("Interrupted."), grace)
    finally:
        job.photo_threads.shutdown(wait=False, cancel_futures=True)
    if job.in_flight and not job.backend.limits.free:
        log.warning(f"Gave up on {counted(job.in_flight, 'call')} in flight, which may be billed.")
    if job.error:
        raise job.error
    return interrupted


async def _ask(job: Job, samples: Sequence[Sample], batch: bool) -> None:
    if not isinstance(job.backend, Batching) or not (batch or job.store.open_tickets()):
        await LiveCalls(job, samples, withheld=()).run()
        return
    # Even a live command collects first: those requests are paid for already.
    batches = Batches(job, job.backend.batches(), samples, resubmits=batch)
    await batches.collect()
    await _run_tools(job, samples)
    await (batches.submit() if batch else LiveCalls(job, samples, batches.withheld).run())
    batches.report_pending()


async def _run_tools(job: Job, samples: Sequence[Sample]) -> None:
    """Those that the collected replies call, so that the next turn can go in a batch."""
    for sample in samples if job.tools else ():
        while not job.is_stopped():
            if not (calls := {key: r for key, r in job.needs(sample).items() if r.to}):
                break
            for key, request in calls.items():
                await job.run_tool(key, request)


def within_file_limit(concurrency: int) -> int:
    """As many of these connections as the process may open beside its files."""
    if not hasattr(os, "sysconf"):
        return concurrency
    most = os.sysconf("SC_OPEN_MAX")
    if most < 0 or concurrency <= (room := max(1, most - _OTHER_FILES)):
        return concurrency
    log.warning(
        f"This process may open only {most} files, so it makes {counted(room, 'call')} at once. "
        "Raise that with `ulimit -n`."
    )
    return room


def close_unused(backend: Backend) -> None:
    """Close a backend that was opened for a run that never began, since it may hold a GPU."""
    run_interruptibly(backend.close, lambda: None, _GRACE)


def run_interruptibly(
    work: Callable[[], Coroutine[Any, Any, None]], wind_down: Callable[[], None], grace: float
) -> bool:
    """Return whether the work was interrupted.

    The loop has a thread of its own. That works inside a notebook's loop, and a KeyboardInterrupt
    can never land in the middle of saving a reply.
    """
    loop = asyncio.new_event_loop()
    task = loop.create_task(work())
    finished = threading.Event()

    def run() -> None:
        try:
            with asyncio.Runner(loop_factory=lambda: loop) as runner:
                runner.run(asyncio.wait([task]))
        finally:
            finished.set()

    def wind_down_then_cancel() -> None:
        wind_down()
        loop.call_later(grace, task.cancel)

    threading.Thread(target=run, name="harness-dispatch", daemon=True).start()

    def heed(interrupt: int) -> None:
        with suppress(RuntimeError):  # The loop has just closed.
            loop.call_soon_threadsafe(task.cancel if interrupt > 1 else wind_down_then_cancel)
        if interrupt == 1:
            with suppress(OSError):  # The terminal may be gone, and the replies matter more.
                log.warning(f"Waiting up to {grace} s for paid replies. Ctrl-C again to stop now.")

    interrupts = heeded = 0
    give_up = math.inf
    while time.monotonic() < give_up:
        try:
            if heeded < interrupts:  # Within the try, since the next may come meanwhile.
                heed(heeded := interrupts)
            if finished.wait(_POLL_SECONDS):  # Windows delivers no Ctrl-C to an endless wait.
                break
        except KeyboardInterrupt:
            interrupts += 1
            if interrupts == 2:
                give_up = time.monotonic() + _SECONDS_TO_CANCEL
                INTERRUPTED_TWICE.set()
    with suppress(ValueError, TypeError):  # Not the main thread, or not Python's handler.
        signal.signal(signal.SIGTERM, signal.getsignal(signal.SIGTERM))  # Ray drops it on leaving.
    if task.done() and not task.cancelled() and (error := task.exception()):
        raise error.exceptions[0] if isinstance(error, ExceptionGroup) else error
    return interrupts > 0
