"""Explain the change between two runs, or between two periods."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any, TypedDict, final

from ...checklists.gbif import NameService
from ...core import InputError, Notes, counted, some_of, unknown_name, user_path
from ...runs.documents import PairedChange, change_document
from ...runs.finding import in_order_of_time, open_run, open_runs
from ...runs.readable import Readable
from ...runs.run import Run
from ...runs.shared_resolver import default_name_service
from ...storage.names import RunRef, stored_periods
from ...storage.period_names import standard_period
from ..compare.compare import differing_settings, prepare_comparison
from .attribution import DriftSamples
from .series import Point
from .steps import Step, correct_together
from .timeline import Timeline

_SHOWN = ("label", "term", "value", "low", "high", "p")


@final
class Drift(TypedDict):
    """The result of `drift` for two runs. `verdict` says in words what changed, and why.

    `changes` is keyed by metric and then by term: total, labels, removals, model and additions.
    `anchor` is how many samples both runs answered. `differs` has each setting in which the runs
    differ, with the old value first. `causes` and `other_causes` are as in a study's Change.
    """

    old: str
    new: str
    label: str
    verdict: str
    new_snapshot: bool
    causes: list[str]
    other_causes: dict[str, float]
    anchor: int
    headline: list[str]
    changes: dict[str, dict[str, PairedChange]]
    served_models: dict[str, dict[str, int]]
    samples: DriftSamples
    differs: dict[str, list[Any]]
    warnings: list[str]


@final
class PeriodDrift(TypedDict):
    """The result of `drift` for two periods: a Drift for each series that both have."""

    old: str
    new: str
    drifts: list[Drift]
    warnings: list[str]


def drift(
    old: RunRef, new: RunRef, *, results: str | Path = "results"
) -> Readable[Drift | PeriodDrift]:
    """Split each score's change into `labels`, `removals`, `model` and `additions`.

    Give two runs, or two periods such as "2026-Q3" and "2026-Q4". Two periods compare every series
    that was run in both, with p corrected for their number.
    """
    periods = stored_periods(user_path(results))
    named = [standard_period(given) if isinstance(given, str) else given for given in (old, new)]
    if not any(given in periods for given in named):
        before, after, notes = open_run(old, results), open_run(new, results), Notes()
        found = _document(_step(before, after, None, notes, default_name_service()), notes)
        return _readable(found, [found])
    if unknown := [str(given) for given in named if given not in periods]:
        raise unknown_name(f"The runs in {results}", "period", unknown[0], periods)
    if named[0] == named[1]:
        raise InputError("Both periods are the same. Give two different ones.")
    of_periods = _between_periods(str(named[0]), str(named[1]), results)
    return _readable(of_periods, of_periods["drifts"])


def _readable(document: Drift | PeriodDrift, drifts: Sequence[Drift]) -> Readable[Any]:
    """Show the terms of each primary metric. The frame has those of every metric."""
    rows, shown = [], []
    for one in drifts:
        for metric, terms in one["changes"].items():
            for term, change in terms.items():
                rows.append({"label": one["label"], "metric": metric, "term": term, **change})
                if metric == one["headline"][0]:
                    shown.append({key: rows[-1][key] for key in _SHOWN})
    verdict = " ".join(f"{one['label']}. {one['verdict']}" for one in drifts)
    return Readable(document, verdict, shown, rows)


def _between_periods(old: str, new: str, results: str | Path) -> PeriodDrift:
    timeline = Timeline([run for run in open_runs(None, results) if not run.judged])
    pairs = _pairs(timeline, old, new)
    steps, notes, service = dict[Step, Notes](), Notes(), default_name_service()
    for before, after in pairs:
        try:
            own = Notes()
            steps[_step(before.run, after.run, after.bridge, own, service)] = own
        except InputError as error:
            notes.warn(f"Left out {after.run.name}. {error}")
    if not steps:
        raise InputError(
            f"No model was run alike, on overlapping data, in both {old} and {new}. See "
            "`harness runs`, and give two runs instead."
        )
    paired = {point.run for pair in pairs for point in pair}
    runs = (point.run for point in timeline.points_of_one_model())
    if alone := [run.name for run in runs if run.period in (old, new) and run not in paired]:
        notes.warn(f"Left out, with no like run in the other period: {some_of(alone)}.")
    _correct_across(list(steps))
    in_order = sorted(steps, key=lambda step: not step.has_new_snapshot)
    drifts = [_document(step, steps[step]) for step in in_order]
    return PeriodDrift(old=old, new=new, drifts=drifts, warnings=list(notes))


def _pairs(timeline: Timeline, old: str, new: str) -> list[tuple[Point, Point]]:
    """Pair each series' runs in two periods: one model's, or a model's and its successor's."""
    pairs = {}
    for series in timeline.series:
        olds, news = ([p for p in series.points if p.run.period == one] for one in (old, new))
        same = [(a, b) for a in olds for b in news if a.run.spec.model == b.run.spec.model]
        for before, after in same or zip(olds[-1:], news[:1], strict=False):
            pairs[before.run, after.run] = before, after
    return list(pairs.values())


def _correct_across(steps: Sequence[Step]) -> None:
    """Correct each metric's p for the number of series. All primary metrics count as one metric."""
    families = defaultdict(list)
    for step in steps:
        for metric in step.terms.changes:
            is_primary = metric == step.new.scores.headline[0]
            families[None if is_primary else metric].append((step, metric))
    for family in families.values():
        correct_together(family)


def _step(
    before: Run, after: Run, bridge: Run | None, notes: Notes, service: NameService | None
) -> Step:
    prepare_comparison([before, after, *filter(None, [bridge])], notes, service)
    step = Step(before, after, bridge)
    if not step.terms.shared:
        raise InputError("These runs share no answered photo. Give two runs on overlapping data.")
    return step


def _document(step: Step, notes: Notes) -> Drift:
    before, after, samples = step.old, step.new, step.terms.samples
    differs, metric = differing_settings(before, after), after.scores.headline[0]
    if reworded := len(samples["asked_differently"]):
        notes.warn(
            f"The data changed the question for {counted(reworded, 'sample')}, through candidates, "
            "examples or context. The model term includes the effect of that."
        )
    if in_order_of_time([before, after])[0] is not before:
        notes.warn("The old run is the more recent of the two. Check their order.")
    expected = {"period", "served models", "data", "source", "limit", "seed", "perturbations"}
    if others := [name for name in differs if name not in expected]:
        notes.warn(f"The runs also differ in {', '.join(others)}, which the model term includes.")
    elif before.spec.period == after.spec.period:
        notes.warn(
            "The runs are of one period and share their replies, so no model drift can show."
        )
    return Drift(
        old=str(before.folder.path),
        new=str(after.folder.path),
        label=after.given_name or after.spec.title,
        verdict=step.verdict(metric),
        new_snapshot=step.has_new_snapshot,
        causes=step.causes(metric),
        other_causes=step.other_causes(metric),
        anchor=step.terms.shared,
        headline=after.scores.headline,
        changes={
            name: {term: change_document(effect) for term, effect in terms.items()}
            for name, terms in step.terms.changes.items()
        },
        served_models={"old": before.scores.served_models, "new": after.scores.served_models},
        samples=samples,
        differs=differs,
        warnings=list(notes),
    )
