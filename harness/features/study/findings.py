"""What changed in one period of a study, and whether its gate holds."""

from collections.abc import Iterator, Sequence

from ...runs.run import Run
from ...stats.contrasts import Effect
from ...storage.studies import Gate, StudyPeriod
from .changes import Change, Findings, GateOutcome, SeriesStep
from .series import Point, Series, share_answered
from .steps import Step, correct_together, is_clear
from .timeline import Timeline
from .verdicts import period_verdict


def findings_of(
    timeline: Timeline, period: str, study: StudyPeriod | None, metric: str | None = None
) -> Findings:
    """Test the runs that a study made in a period, or without one those that no study made.

    Each task is tested on the gate's metric, or else `metric`, or if it lacks that on its primary.
    """
    gate, points = study.gate if study else None, list(_points(timeline, period, study))
    measured = _measure(points, (gate.metric if gate else None) or metric)
    successions = [one for one in measured if one.step.old.period == period]
    changes = [one for one in measured if one not in successions]
    for family in (changes, successions):
        correct_together([(one.step, one.metric) for one in family])
    changes.sort(key=lambda one: (not one.step.has_new_snapshot, not is_clear(one.change)))
    documents = [one.document() for one in changes]
    untested = [*_untested(points, measured), *_ended(study)] if study else []
    outcome = _gate_outcome(study, gate, changes, documents) if study and gate else None
    return Findings(
        period=period,
        verdict=period_verdict(period, changes, untested, outcome),
        changes=documents,
        successions=[one.document() for one in successions],
        untested=untested,
        gate=outcome,
    )


def all_findings(
    timeline: Timeline, metric: str | None
) -> Iterator[tuple[StudyPeriod | None, Findings]]:
    """Yield the findings of each period after the first, with their study, the latest first."""
    for period in reversed(timeline.periods):
        for study in [*(one for one in timeline.studies if one.period == period), None]:
            found = findings_of(timeline, period, study, metric)
            is_first = period == timeline.periods[0]
            if found["changes"] or found["successions"] or (found["untested"] and not is_first):
                yield study, found


def fails_gate(gate: Gate, drop: float, change: Effect) -> bool:
    """True if a drop is clear, and larger than the gate allows by more than rounding."""
    return drop > gate.max_drop + 1e-9 and is_clear(change)


def _gate_outcome(
    study: StudyPeriod, gate: Gate, changes: Sequence[SeriesStep], documents: Sequence[Change]
) -> GateOutcome:
    """Test every change, except that of a retired model whose successor carries its series on."""
    succeeded = study.successors.keys() & set(study.retired)
    watched = [
        (one, document)
        for one, document in zip(changes, documents, strict=True)
        if one.change.p is not None and one.step.new.spec.model not in succeeded
    ]
    failures = [d for one, d in watched if fails_gate(gate, one.step.drop(one.metric), one.change)]
    return GateOutcome(
        passed=not failures, max_drop=gate.max_drop, tested=len(watched), failures=failures
    )


def _ended(study: StudyPeriod) -> list[str]:
    """Name the series that have ended, since their model is retired and has no successor."""
    ended = (model for model in study.retired if model not in study.successors)
    return [f"{model.partition(':')[2]} is retired" for model in ended]


def _points(
    timeline: Timeline, period: str, study: StudyPeriod | None
) -> Iterator[tuple[Series, Point]]:
    """Yield the study's points in this period, or without a study those of no study."""
    for series in timeline.series:
        for point in (one for one in series.points if one.run.period == period):
            if not study:
                is_wanted = not point.is_of_a_study
            else:
                is_own_series = study.study in series.studies or not series.studies
                is_wanted = is_own_series and point.run.name in study.runs
            if is_wanted:
                yield series, point


def _measure(points: Sequence[tuple[Series, Point]], wanted: str | None) -> list[SeriesStep]:
    """Measure the step to each point once, though a successor may be in several series."""
    steps: dict[tuple[Run, Run], SeriesStep] = {}
    for series, point in points:
        new = point.run
        if share_answered(new) and (old := point.baseline) and (old, new) not in steps:
            series.share_resolver()
            metric = wanted if wanted and wanted in new.scores.metrics else new.scores.headline[0]
            steps[old, new] = SeriesStep(series, Step(old, new, point.bridge, only=metric), metric)
    return list(steps.values())


def _untested(points: Sequence[tuple[Series, Point]], measured: Sequence[SeriesStep]) -> list[str]:
    """Say for each run that got no test why it got none."""
    tested = {one.step.new for one in measured if one.change.p is not None}
    compared, reasons = {one.step.new for one in measured}, {}
    with_task = len({point.run.spec.task for _, point in points}) > 1
    for series, point in points:
        run = point.run
        name = f"{series.name_of(run)} on {run.spec.task}" if with_task else series.name_of(run)
        if not share_answered(run):
            reasons[run] = f"{name} has no replies"
        elif run not in compared:
            reasons[run] = f"{name} has no earlier period"
        elif run not in tested:
            reasons[run] = f"{name} shares too few samples with its earlier period"
    return list(reasons.values())
