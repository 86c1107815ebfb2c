"""How far a command has got with each of its runs, as `on_progress` is told."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Literal, NamedTuple

from msgspec.structs import astuple

from ..dispatch.spending import total
from ..plugins import function_name
from ..settings import FLAGS
from .experiment import GROUPS, settings_in
from .job import Job
from .plan import Plan

RunState = Literal["waiting", "asking", "stopped", "done"]
"""A run is waiting until its phase begins, as a local model's does while hosted ones are asked."""


class RunProgress(NamedTuple):
    """One run's finished samples, of those that had to be asked."""

    label: str
    """What tells the run from the command's others. It is the user's text, and is not escaped."""
    done: int
    total: int
    state: RunState


class Progress(NamedTuple):
    """Samples finished, of those that had to be asked, and US dollars spent if that is known."""

    done: int
    total: int
    cost_usd: float | None
    runs: tuple[RunProgress, ...]


def progress_of(plans: Sequence[Plan], labels: Sequence[str]) -> Progress:
    """Count what the plans have finished and spent. It is called after every finished sample."""
    runs = tuple(_run_progress(*pair) for pair in zip(plans, labels, strict=True))
    spent = [queue.spending.usd for plan in plans for queue in plan.queues if queue.is_used]
    return Progress(
        done=sum(run.done for run in runs),
        total=sum(run.total for run in runs),
        cost_usd=total(spent),
        runs=runs,
    )


def _run_progress(plan: Plan, label: str) -> RunProgress:
    done, to_ask = plan.done, len(plan.samples)
    if done >= to_ask:
        return RunProgress(label, done, to_ask, "done")
    if plan.stop_reason:
        return RunProgress(label, done, to_ask, "stopped")
    return RunProgress(label, done, to_ask, "asking" if plan.info else "waiting")


def run_labels(jobs: Sequence[Job]) -> list[str]:
    """Label each run by what tells it from the others: its model, task, levels or settings.

    A trait is added only to the labels of runs that nothing before it has told apart.
    """
    traits = [_traits_of(job) for job in jobs]
    labels = [""] * len(jobs)
    for name in dict.fromkeys(name for of_job in traits for name in of_job):
        for places in _places_of_equal(labels):
            values = [traits[place].get(name, "") for place in places]
            if len(set(values)) > 1:
                for place, value in zip(places, values, strict=True):
                    labels[place] = f"{labels[place]} {value}".strip()
    labels = [label or of_job["model"] for label, of_job in zip(labels, traits, strict=True)]
    for places in _places_of_equal(labels):
        for number, place in enumerate(places, 1):
            labels[place] += f" ({number})"
    return labels


def _places_of_equal(labels: Sequence[str]) -> list[list[int]]:
    """For each label that several runs have, the places of those runs."""
    places = defaultdict(list)
    for place, label in enumerate(labels):
        places[label].append(place)
    return [shared for shared in places.values() if len(shared) > 1]


def _traits_of(job: Job) -> dict[str, str]:
    """The text for each thing in which a run may differ from another, the most telling first."""
    experiment = job.experiment
    traits = {
        "model": job.name or job.spec.title,
        "task": job.task.name,
        "route": f"on {job.spec.backend['route']}",
        "bridge": "bridge" if job.is_bridge else "",
    }
    for factor, level in experiment.prompt.factors.items():
        traits[f"factor {factor}"] = f"{factor}={level}"
    for field, group in GROUPS.items():
        values = astuple(getattr(experiment, field))
        for name, value in zip(settings_in(group), values, strict=True):
            if FLAGS[name].varies:
                traits[name] = f"{name}={_level_of(value) or FLAGS[name].unset}"
    return traits


def _level_of(value: object) -> str:
    """A setting's value as `--vary` spells it. It is blank if the setting is not set."""
    if isinstance(value, bool):
        return "on" if value else "off"
    if isinstance(value, list | tuple):
        return "+".join(map(_level_of, value))
    if callable(value):
        return function_name(value)
    return "" if value is None else str(value)
