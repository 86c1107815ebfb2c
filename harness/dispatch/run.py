"""Ask for some jobs, from collecting old batches to closing the backends, even after Ctrl-C."""

import asyncio
import math
import signal
import threading
import time
from collections.abc import Callable, Collection, Coroutine, Mapping, Sequence
from contextlib import suppress
from typing import Any

from ..backends.backend import Backend
from ..backends.hosted.batching import Batching
from ..backends.pricing.prices import BATCH_SHARE
from ..core import INTERRUPTED_TWICE, Sample, counted, log
from .batches import Batches
from .encoding import PhotoEncoder
from .job import Job, OnProgress
from .live import LiveCalls
from .specimens import by_specimen

_GRACE, _GRACE_FOR_REASONING = 10, 60
"""Seconds that calls in flight are given after an interrupt."""

_POLL_SECONDS = 0.2
_SECONDS_TO_CANCEL = 2
"""How long cancelled work is waited for. Code that blocks cannot be cancelled."""


def dispatch(jobs: Sequence[Job], on_progress: OnProgress) -> bool:
    """Ask the jobs' opened backends, and close them. Returns whether the user interrupted."""
    encoder, tool_turn = PhotoEncoder(), asyncio.Lock()
    for job in jobs:
        job.encoder, job.tool_turn = encoder, tool_turn

    async def work() -> None:
        try:
            await _ask(jobs, on_progress)
        finally:
            for job in jobs:
                job.store.flush()
            for backend in {id(job.backend): job.backend for job in jobs}.values():
                await backend.close()

    def wind_down() -> None:
        for job in jobs:
            job.stop("Interrupted.")

    reasons = any(job.backend.facts.reasons or job.thinks for job in jobs)
    try:
        interrupted = run_interruptibly(
            work, wind_down, _GRACE_FOR_REASONING if reasons else _GRACE
        )
    finally:
        encoder.close()
    if lost := sum(job.in_flight for job in jobs if not job.backend.limits.free):
        log.warning(f"Gave up on {counted(lost, 'call')} in flight, which may be billed.")
    if error := next((job.error for job in jobs if job.error), None):
        raise error
    return interrupted


async def _ask(jobs: Sequence[Job], on_progress: OnProgress) -> None:
    # A reply that ends under a low cap serves the higher ones, but not the other way round.
    jobs = sorted(jobs, key=lambda job: job.max_tokens)
    submits = any(job.batch for job in jobs)
    batches = {
        job: Batches(job, job.backend.batches())
        for job in jobs
        if isinstance(job.backend, Batching) and (submits or job.store.open_tickets())
    }
    # Even a live command collects first: those requests are paid for, or will be.
    for job, own in batches.items():
        await own.collect()
        await _run_tools(job)
    live = [job for job in jobs if not (job.batch and job in batches)]
    cut_short = await _fit_to_cap(jobs, batches) if submits else []
    for job in sorted(batches, key=lambda job: job in live):
        await batches[job].collect()  # Another job may just have submitted the same requests.
        if job not in live:
            await batches[job].submit()
    await _ask_live(live, {job: own.withheld for job, own in batches.items()}, on_progress)
    for job in cut_short:
        job.stop_at_cap()
    for own in batches.values():
        own.report_pending()


async def _ask_live(
    jobs: Sequence[Job], withheld: Mapping[Job, Collection[str]], on_progress: OnProgress
) -> None:
    if any(job.backend.limits.batch_size > 1 or job.backend.limits.in_process for job in jobs):
        for job in jobs:  # An engine works fastest on one job's samples, in that job's order.
            await LiveCalls([job], withheld, on_progress).run()
            job.store.flush()
    elif jobs:
        await LiveCalls(jobs, withheld, on_progress).run()


async def _fit_to_cap(jobs: Sequence[Job], batches: Mapping[Job, Batches]) -> list[Job]:
    """Drop from every job the specimens that their shared cost cap might not cover.

    A batch takes its money all at once, so this is settled before any is submitted. Returns the
    jobs that lost specimens.
    """
    if len(jobs) < 2 or jobs[0].spending.cap is None:
        return []
    fitting, usd = {job: list[Sample]() for job in jobs}, 0.0
    for specimen in by_specimen(jobs):
        for job, sample in specimen:
            worst = await job.worst_cost(sample, batches[job].withheld if job in batches else ())
            usd += BATCH_SHARE * worst if job.batch else worst
        if not jobs[0].spending.has_room(usd):
            break
        for job, sample in specimen:
            fitting[job].append(sample)
    cut_short = [job for job in jobs if len(fitting[job]) < len(job.samples)]
    for job in cut_short:
        job.samples = fitting[job]
    return cut_short


async def _run_tools(job: Job) -> None:
    """Run those that the collected replies call, so that the next turn can go in a batch."""
    for sample in job.samples if job.tools else ():
        while not job.is_stopped():
            if not (calls := {key: r for key, r in job.needs(sample).items() if r.to}):
                break
            for key, request in calls.items():
                await job.run_tool(key, request)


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
