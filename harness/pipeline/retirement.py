"""Tell a retired model from a mistyped name, and ask providers when their models retire."""

import asyncio
import dataclasses
import re
from collections.abc import Sequence
from contextlib import suppress

from ..backends.backend import Backend
from ..backends.failures import CHECK_THE_NAME
from ..backends.hosted.model_list import ListsModels
from ..backends.pricing.model_facts import Retirement
from ..core import Failure, InputError
from ..dispatch.loop import InterruptibleLoop
from ..storage.folder import stored_infos
from ..storage.period_names import period_start, quarter_of
from .job import Job
from .plan import Plan

_SAYS_RETIRED = re.compile(r"deprecated|retired|decommissioned|no longer (?:available|supp)", re.I)
_SECONDS_FOR_A_LIST = 15


def with_listed_retirements(jobs: Sequence[Job]) -> list[Job]:
    """Give each job what its provider's model list says of its retirement. That costs nothing."""
    backends = {repr(job.backend.identity): job.backend for job in jobs}
    listed: dict[str, Retirement | None] = {}

    async def look_up(key: str, backend: Backend) -> None:
        if not (isinstance(backend, ListsModels) and backend.limits.billed):
            return
        with suppress(InputError, TimeoutError):  # Asking the model reports a missing key.
            backend.open()
            try:
                async with asyncio.timeout(_SECONDS_FOR_A_LIST):
                    listed[key] = await backend.listed_retirement()
            finally:
                await backend.close()

    async def look_up_all() -> None:
        await asyncio.gather(*(look_up(key, backend) for key, backend in backends.items()))

    loop = InterruptibleLoop()
    try:
        if loop.run(look_up_all()):
            raise KeyboardInterrupt
    finally:
        loop.close()
    return [
        dataclasses.replace(job, listed_retirement=listed.get(repr(job.backend.identity)))
        for job in jobs
    ]


def retirement_message(plan: Plan) -> str | None:
    """Say that a run's model is retired, if that is why the run stopped.

    Providers answer a retired name as they do a mistyped one. So it takes one more sign: the error
    says so, the model's date has come, or the same address has served the model before.
    """
    job, stop_reason = plan.job, plan.stop_reason
    if not stop_reason or not job.backend.limits.billed or job.extras.strategy:
        return None
    failures = (one for one in plan.journal.latest_failures() if one.message in stop_reason)
    if not (failure := next(filter(_finds_no_model, failures), None)):
        return None
    said, retirement = failure.message.removesuffix(CHECK_THE_NAME).strip(), job.retirement
    if not _SAYS_RETIRED.search(said.replace(job.spec.title, "")):
        is_due = retirement is not None and retirement.is_due
        if _is_listed_as_living(job) or not (
            is_due or plan.journal.reply_count or _has_answered(job)
        ):
            return None
    message = f"{job.spec.title} is retired ({said.rstrip('.')})."
    if retirement and retirement.successor:
        return f"{message} Its maker recommends {retirement.successor}."
    return message


def _finds_no_model(failure: Failure) -> bool:
    """True for an API's own "no such model". A proxy's error page says nothing about the model."""
    said = failure.message.removesuffix(CHECK_THE_NAME).lower()
    return failure.status in (404, 410) and "model" in said and "<html" not in said


def _is_listed_as_living(job: Job) -> bool:
    """True if the provider's list gives a date after both today and the job's quarter."""
    listed = job.listed_retirement
    if not listed or not listed.date or listed.is_due:
        return False
    start = period_start(job.spec.period or "")
    return not start or quarter_of(listed.date) > quarter_of(start)


def _has_answered(job: Job) -> bool:
    """True if a stored run has replies from the job's model, at the same address."""
    own = job.spec.model, job.spec.backend.get("endpoint")
    for folder, info in stored_infos(job.experiment.storage.results).items():
        if (info.spec.model, info.spec.backend.get("endpoint")) != own:
            continue
        scores = folder.last_scores()
        if scores and scores.counts["failed"] < scores.counts["samples"]:
            return True
    return False
