"""One command's asking, from collecting old batches to closing the backend."""

from collections.abc import Sequence

from ..backends import Backend, Batching
from ..core import Sample, counted, log
from .batches import Batches
from .interrupts import run_interruptibly
from .job import Job
from .live import LiveCalls

_GRACE, _GRACE_FOR_REASONING = 10, 60
"""Seconds that calls in flight are given after an interrupt."""


def dispatch(job: Job, samples: Sequence[Sample], *, batch: bool) -> bool:
    """Ask an opened backend about the samples. Returns whether the user interrupted."""

    async def work() -> None:
        try:
            await _ask(job, samples, batch)
        finally:
            job.store.flush()
            await job.backend.close()

    grace = _GRACE_FOR_REASONING if job.backend.facts.reasons else _GRACE
    with job.photo_threads:
        interrupted = run_interruptibly(work, lambda: job.stop("Interrupted."), grace)
    if job.in_flight and not job.backend.limits.free:
        log.warning(f"Gave up on {counted(job.in_flight, 'call')} in flight, which may be billed.")
    if job.spending.unconfirmed_calls:
        log.warning(
            f"{counted(job.spending.unconfirmed_calls, 'call')} ended with no word of their cost. "
            "The provider may bill them, and the amount spent leaves them out."
        )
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
    await (batches.submit() if batch else LiveCalls(job, samples, batches.withheld).run())
    batches.report_pending()


def close_unused(backend: Backend) -> None:
    """For one that was opened for a run that never began. It may hold a GPU."""
    run_interruptibly(backend.close, lambda: None, _GRACE)
