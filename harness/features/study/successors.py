"""Decide which of a study's models are retired or soon will be, and say what to do about it."""

import datetime
from collections.abc import Collection, Mapping

from ...backends.pricing.model_facts import is_another_model
from ...pipeline.job import Job
from ...runs.result import Result
from ...storage.period_names import period_start, quarter_of, quarter_start


def is_known_to_be_retired(job: Job, substituted: Collection[str]) -> bool:
    """True if a job's model is not to be tried, and the job has no replies to be scored.

    Trying a retired model costs nothing, so it is only skipped if its provider lists it as retired,
    or if it is among the `substituted` models, whose calls would be answered and billed.
    """
    is_listed = job.retirement is not None and job.retirement.has_happened
    return not job.folder.exists and (is_listed or job.spec.model in substituted)


def is_found_retired(job: Job, result: Result, successor: str | None) -> bool:
    """True if the model no longer answers, or if its provider has put another in its place.

    A substitute counts if it is the `successor`, or if the model's date has come.
    """
    served = [] if job.extras.strategy else list(result.served_models)
    if not served or not all(is_another_model(job.spec.title, name) for name in served):
        return result.retired
    if job.retirement and job.retirement.is_due:
        return True
    return successor is not None and not is_another_model(successor.partition(":")[2], served[0])


def retired_notice(job: Job, successors: Mapping[str, str]) -> str:
    name = str(job.experiment.model)
    if name in successors:
        return f"{name} is retired, and {successors[name]} continues its series."
    return f"{name} is retired. {_how_to_name_a_successor(job)}"


def retirement_notice(job: Job, period: str, successors: Mapping[str, str]) -> str | None:
    """Say that this may be a model's last period, if it retires before the next quarter is out."""
    if not job.retirement or not (date := job.retirement.date):
        return None
    start = period_start(period)
    today = datetime.date.today()
    next_quarter = _next_quarter(max(today, start.date()) if start else today)
    if date >= _next_quarter(next_quarter):
        return None
    name = str(job.experiment.model)
    verb = "was due to retire" if date < today else "retires"
    source = ", by its provider's own list" if job.listed_retirement else ""
    certainty = "is" if today <= date <= next_quarter else "may be"
    notice = f"{name} {verb} on {date}{source}, so this {certainty} its last quarter."
    if name in successors:
        return f"{notice} Its successor {successors[name]} is asked too."
    return f"{notice} {_how_to_name_a_successor(job)}"


def _next_quarter(day: datetime.date) -> datetime.date:
    """The first day of the quarter after this day's."""
    start = quarter_start(quarter_of(day))
    assert start
    return (start + datetime.timedelta(days=100)).date().replace(day=1)


def _how_to_name_a_successor(job: Job) -> str:
    """Give the entry for the study file, with the successor on the old model's route."""
    name, own = str(job.experiment.model), job.backend.facts.name
    successor = job.retirement.successor if job.retirement else None
    on_route = name.replace(own, successor) if successor and own in name else successor or "MODEL"
    entry = f'{{ name = "{name}", successor = "{on_route}" }}'
    return f"To continue its series, list it among the backends as {entry}"
