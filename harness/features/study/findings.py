"""What changed in one period of a study, and whether its gate holds."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple, TypedDict

from ...core import in_a_list
from ...runs.documents import PairedChange, change_document
from ...runs.run import Run
from ...stats.contrasts import Effect
from ...storage.studies import Gate, StudyRecord
from .events import model_events, other_models_served
from .series import Series, Timeline, share_answered
from .steps import Step, correct_together, is_clear


class Change(TypedDict):
    """How one `series` changed `since` an earlier period, with a `verdict` in words.

    `name` is what the series' label calls the model that was asked now.

    `change` is measured on the `samples` that both runs answered, and its p is corrected over the
    study. `causes` names what can explain it: model, prompt, settings, data or scorer. `bridge` has
    the model's and the prompt's share, if the old prompt was asked once more. `other_causes` has
    what else moved the reported score: labels, scorer, data and missing replies.
    """

    backend: str
    task: str
    series: str
    name: str
    metric: str
    since: str
    change: PairedChange
    samples: int
    new_snapshot: bool
    causes: list[str]
    bridge: dict[str, PairedChange] | None
    other_causes: dict[str, float]
    verdict: str


class GateOutcome(TypedDict):
    """Whether a study's gate `passed`. Its `failures` are the clear drops above `max_drop`."""

    passed: bool
    max_drop: float
    failures: list[Change]


class Findings(TypedDict):
    """What a study found in one `period`. Its `verdict` sums that up in a few sentences.

    `changes` lists the series with a new snapshot first. `successions` has the step from a model to
    its successor, where both were asked in this period. `gate` is None if the study has no gate.
    """

    period: str
    verdict: str
    changes: list[Change]
    successions: list[Change]
    gate: GateOutcome | None


class _Measured(NamedTuple):
    series: Series
    step: Step
    metric: str

    def document(self) -> Change:
        step, metric = self.step, self.metric
        shares = {cause: change_document(one) for cause, one in step.by_bridge(metric).items()}
        return Change(
            backend=step.new.spec.model,
            task=step.new.spec.task,
            series=self.series.label,
            name=self.series.name_of(step.new),
            metric=metric,
            since=step.old.period,
            change=change_document(step.change(metric)),
            samples=step.terms.sizes.get(metric, 0),
            new_snapshot=step.has_new_snapshot,
            causes=step.causes(metric),
            bridge=shares or None,
            other_causes=step.other_causes(metric),
            verdict=step.verdict(metric),
        )

    def fails(self, gate: Gate) -> bool:
        return fails_gate(gate, self.step.drop(self.metric), self.step.change(self.metric))


def fails_gate(gate: Gate, drop: float, change: Effect) -> bool:
    """True if a drop is clear, and larger than the gate allows by more than rounding."""
    return drop > gate.max_drop + 1e-9 and is_clear(change)


def findings_of(
    timeline: Timeline, period: str, record: StudyRecord | None, metric: str | None = None
) -> Findings:
    """Test the runs that a study made in a period, or without a record those that no study made.

    Each task is tested on the gate's metric, or else `metric`, or if it lacks that on its primary.
    """
    gate = record.gate if record else None
    wanted = (gate.metric if gate else None) or metric
    measured = list(_measured(timeline, period, record, wanted))
    successions = [one for one in measured if one.step.old.period == period]
    changes = [one for one in measured if one not in successions]
    for family in (changes, successions):
        correct_together([(one.step, one.metric) for one in family])
    changes.sort(key=lambda one: (not one.step.has_new_snapshot, not _has_changed(one)))
    documents = [one.document() for one in changes]
    outcome = None
    if gate:
        failures = [d for one, d in zip(changes, documents, strict=True) if one.fails(gate)]
        outcome = GateOutcome(passed=not failures, max_drop=gate.max_drop, failures=failures)
    return Findings(
        period=period,
        verdict=_verdict(period, changes, outcome),
        changes=documents,
        successions=[one.document() for one in successions],
        gate=outcome,
    )


def all_findings(
    timeline: Timeline, metric: str | None
) -> Iterator[tuple[StudyRecord | None, Findings]]:
    """Yield the findings of each period that has any, with their study's record, latest first."""
    for period in reversed(timeline.periods):
        for record in [*(one for one in timeline.records if one.period == period), None]:
            findings = findings_of(timeline, period, record, metric)
            if findings["changes"] or findings["successions"]:
                yield record, findings


def change_heading(change: Change, period: str, with_task: bool) -> str:
    """Say which series a change is of, and between which periods it is measured."""
    name = f"{change['name']} on {change['task']}" if with_task else change["name"]
    if change["since"] == period:
        return f"{name}, beside its predecessor in {period}"
    return f"{name}, {change['since']} to {period}"


def gate_sentence(gate: GateOutcome) -> str:
    drop = f"dropped clearly, and by more than {gate['max_drop']:g}"
    if gate["passed"]:
        return f"The gate passed: no series {drop}."
    names = dict.fromkeys(f"{one['name']} on {one['task']}" for one in gate["failures"])
    return f"The gate failed: {in_a_list(list(names))} {drop}."


def _measured(
    timeline: Timeline, period: str, record: StudyRecord | None, wanted: str | None
) -> Iterator[_Measured]:
    """Measure each step into this period once, though a successor may be in several series."""

    def is_tested(run: Run) -> bool:
        is_own = run.name in record.runs if record else not timeline.study_of(run)
        return is_own and run.period == period and share_answered(run) > 0

    seen: set[tuple[Run, Run]] = set()
    for series in timeline.series:
        for point in series.points:
            new = point.run
            if not is_tested(new) or not (old := point.baseline) or (old, new) in seen:
                continue
            seen.add((old, new))
            series.share_resolver()
            metric = wanted if wanted and wanted in new.scores.metrics else new.scores.headline[0]
            yield _Measured(series, Step(old, new, point.bridge, only=metric), metric)


def _has_changed(one: _Measured) -> bool:
    return is_clear(one.step.change(one.metric))


def _verdict(period: str, changes: Sequence[_Measured], gate: GateOutcome | None) -> str:
    if not changes:
        return f"{period}: no series has an earlier period to be compared with."
    sentences = []
    runs = [one.step.new for one in changes if _is_renewed(one)]
    if renewed := list({run.spec.title: None for run in runs if not other_models_served(run)}):
        verb = "has" if len(renewed) == 1 else "have"
        sentences.append(f"{in_a_list(renewed)} {verb} a new snapshot.")
    events = (event for run in runs for event in model_events(None, run))
    sentences += dict.fromkeys(f"{event.text}." for event in events if event.mark == "O")
    has_several_tasks = len({one.step.new.spec.task for one in changes}) > 1
    clear = list(filter(_has_changed, changes))
    for direction in ("worse", "better"):
        moved = [one for one in clear if (one.step.drop(one.metric) > 0) == (direction == "worse")]
        if len(moved) > 3:
            sentences.append(f"{len(moved)} series are clearly {direction}.")
        elif moved:
            each = in_a_list([_with_size(one, has_several_tasks) for one in moved])
            sentences.append(f"{each} {'is' if len(moved) == 1 else 'are'} clearly {direction}.")
    untested = sum(one.step.change(one.metric).p is None for one in changes)
    if unchanged := len(changes) - len(clear) - untested:
        others = f"{unchanged} other series" if clear else f"{unchanged} series"
        sentences.append(f"{others} {'shows' if unchanged == 1 else 'show'} no clear change.")
    if untested:
        sentences.append(f"{untested} could not be tested, for lack of shared samples.")
    if gate:
        sentences.append("The gate passed." if gate["passed"] else "The gate failed.")
    return f"{period}: {' '.join(sentences)}"


def _is_renewed(one: _Measured) -> bool:
    """True if the same name is now served by a new snapshot."""
    return one.step.has_new_snapshot and one.step.old.spec.model == one.step.new.spec.model


def _with_size(one: _Measured, with_task: bool) -> str:
    """Name a series with the size of its change, and with its cause unless that is the model."""
    run, causes = one.step.new, one.step.causes(one.metric)
    size = f"{run.task.explain(one.metric).title} {one.step.change(one.metric).value:+.3f}"
    if causes != ["model"]:
        size += f", after a change of {in_a_list(causes)}"
    name = one.series.name_of(run)
    return f"{name} on {run.spec.task} ({size})" if with_task else f"{name} ({size})"
