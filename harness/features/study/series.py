"""Sort runs into series. A series follows one model and its successors from period to period."""

from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from copy import copy
from dataclasses import dataclass
from functools import cached_property

from ...runs.finding import in_order_of_time
from ...runs.run import Run
from ...runs.shared_resolver import default_name_service, share_resolver
from ...storage.studies import StudyRecord, stored_records
from ..compare.labels import labels
from .setups import has_same_prompt, pair_runs, setup_of

_LEAST_ANSWERED = 0.9
"""The share of its samples that a run must have answered for the next period to be tested on it."""


@dataclass(eq=False)
class Point:
    """A run in its series."""

    run: Run
    previous: "Point | None" = None
    """The same model's point before this one. A successor's first point follows the old model's."""
    bridge: Run | None = None
    """A run of this period that asked the previous point's prompt once more."""

    @property
    def baseline(self) -> Run | None:
        """The run that this one is tested against: the last one that answered nearly everything.

        A test against a period that was cut short would miss a drop for lack of samples.
        """
        earlier, point = [], self.previous
        while point:
            earlier.append(point.run)
            point = point.previous
        if earlier and earlier[0].period == self.run.period:
            return earlier[0] if share_answered(earlier[0]) else None
        whole = (run for run in earlier if share_answered(run) >= _LEAST_ANSWERED)
        return next(whole, None) or next(filter(share_answered, earlier), None)


@dataclass(eq=False)
class Series:
    """One model and then its successors, on one task. Where both were asked, both have a point."""

    points: list[Point]
    label: str = ""
    _shares_resolver: bool = False

    @property
    def runs(self) -> list[Run]:
        return [point.run for point in self.points]

    def name_of(self, run: Run) -> str:
        """What to call one of the runs' models: as the label begins, or a successor by its name."""
        is_first = run.spec.model == self.points[0].run.spec.model
        return self.label.partition(" → ")[0] if is_first else run.spec.title

    def share_resolver(self) -> None:
        """Make all the runs resolve synonyms in the same way, before any two are compared."""
        if not self._shares_resolver:
            bridges = [point.bridge for point in self.points if point.bridge]
            share_resolver([*self.runs, *bridges], default_name_service())
            self._shares_resolver = True


def share_answered(run: Run) -> float:
    counts = run.scores.counts
    return 1 - counts["failed"] / counts["samples"]


class Timeline:
    """The series among some runs. Making it reads no scores, so a run need not have begun.

    It holds copies of the runs, since comparing them may score them again with shared synonyms.
    """

    def __init__(self, runs: Sequence[Run], records: Sequence[StudyRecord] | None = None) -> None:
        """Without `records`, those beside the runs are read."""
        if records is None:
            records = stored_records({run.folder.path.parent for run in runs})
        self.records = records
        self._runs = in_order_of_time(map(copy, runs))
        self.periods = list(dict.fromkeys(run.period for run in self._runs))
        self._studies = {name: record.study for record in records for name in record.runs}
        self.replaced: dict[Run, Run] = {}
        """The runs that are in no series, each with the run of its period that stands in for it."""
        by_model: defaultdict[Hashable, list[Run]] = defaultdict(list)
        for run in self._runs:
            by_model[_kind_of(run), run.spec.model].append(run)
        self._of_one_model = [one for own in by_model.values() for one in self._follow_model(own)]

    def study_of(self, run: Run) -> str | None:
        """The name of the study that asked for a run, if one did."""
        return self._studies.get(run.name)

    def points_of_one_model(self) -> Iterator[Point]:
        """Each run's point, linked only to the same model's earlier runs."""
        return (point for series in self._of_one_model for point in series.points)

    @cached_property
    def series(self) -> list[Series]:
        """Every series, labelled. A model that is only ever a successor has none of its own."""
        joined = [Series(self._with_successors(one, ())) for one in self._of_one_model]
        taken_over = {p.run for one in joined for p in one.points[1:] if _is_successor(p)}
        series = [one for one in joined if one.points[0].run not in taken_over]
        for task in {one.points[0].run.spec.task for one in series}:
            _label([one for one in series if one.points[0].run.spec.task == task])
        return series

    # One model

    def _follow_model(self, runs: Sequence[Run]) -> list[Series]:
        """Link one model's runs, period by period. A study's own runs have the first choice."""
        found: list[Series] = []
        last_period = None
        for period in dict.fromkeys(run.period for run in runs):
            current = self._one_for_each_setup([run for run in runs if run.period == period])
            others = [run for run in current if not self.study_of(run)]
            of_studies = [run for run in current if run not in others]
            for point in self._extend(found, of_studies, last_period):
                if bridge := next((run for run in others if _is_bridge(run, point)), None):
                    point.bridge, self.replaced[bridge] = bridge, point.run
                    others.remove(bridge)
            self._extend(found, others, last_period)
            last_period = period
        return found

    def _one_for_each_setup(self, runs: Sequence[Run]) -> list[Run]:
        """Of one period's runs that differ only in their samples, keep the study's or the last."""
        if len(runs) == 1:
            return list(runs)
        alike = defaultdict(list)
        for run in runs:
            alike[setup_of(run).key()].append(run)
        kept = []
        for group in alike.values():
            *others, best = sorted(
                group, key=lambda run: (bool(self.study_of(run)), run.info.status == "complete")
            )
            self.replaced |= dict.fromkeys(others, best)
            kept.append(best)
        return kept

    def _extend(
        self, found: list[Series], runs: Sequence[Run], last_period: str | None
    ) -> list[Point]:
        """Add each run of one period to the series that it continues, or begin a new one."""

        def may_be_edited(old: Run, new: Run) -> bool:
            return old.period == last_period and self._are_of_one_job(old, new)

        if not runs:
            return []
        ends = {one.runs[-1]: one for one in found if one.runs[-1].period != runs[0].period}
        pairs, added = pair_runs(list(ends), runs, may_be_edited), []
        for run in runs:
            if run in pairs:
                series = ends[pairs[run]]
                series.points.append(Point(run, series.points[-1]))
            else:
                found.append(series := Series([Point(run)]))
            added.append(series.points[-1])
        return added

    def _are_of_one_job(self, old: Run, new: Run) -> bool:
        """False if the runs are of different studies, or one is only an ablation's cell."""
        if old.info.is_only_ablation_cell or new.info.is_only_ablation_cell:
            return False
        return self.study_of(old) in (None, self.study_of(new))

    # Successors

    def _with_successors(self, series: Series, predecessors: Sequence[str]) -> list[Point]:
        """Give a model's points, and then its successors' from the period that names them."""
        model = series.runs[0].spec.model
        for record in self._records_naming_a_successor(model):
            if record.successors[model] in (*predecessors, model):
                continue
            if not (successor := self._successor_of(series, record)):
                continue
            start = self.periods.index(record.period)
            old = [p for p in series.points if self.periods.index(p.run.period) <= start][-1]
            first, *later = (p for p in successor.points if self._is_from(p.run, start))
            points = [Point(first.run, old), *later]
            return series.points + self._with_successors(Series(points), [*predecessors, model])
        return series.points

    def _records_naming_a_successor(self, model: str) -> list[StudyRecord]:
        """The records that name the model's successor, as the last of them does, oldest first."""
        naming = [r for r in self.records if model in r.successors and r.period in self.periods]
        naming.sort(key=lambda record: self.periods.index(record.period))
        return [one for one in naming if one.successors[model] == naming[-1].successors[model]]

    def _successor_of(self, series: Series, record: StudyRecord) -> Series | None:
        """Among the successor's series, find the one that a study asked as it did this one."""
        first, start = series.runs[0], self.periods.index(record.period)
        latest, candidates = {}, {}
        for one in self._of_one_model:
            so_far = [run for run in one.runs if not self._is_from(run, start + 1)]
            if not so_far or _kind_of(so_far[-1]) != _kind_of(first):
                continue
            run = so_far[-1]
            if run.spec.model == first.spec.model and self.study_of(run) in (None, record.study):
                latest[run] = one
            if run.spec.model == record.successors[first.spec.model] and run.name in record.runs:
                candidates[run] = one
        pairs = pair_runs(list(latest), list(candidates), self._are_of_one_job)
        own = (new for new, old in pairs.items() if first in latest[old].runs)
        return next((candidates[run] for run in own), None)

    def _is_from(self, run: Run, period_index: int) -> bool:
        """True if the run is of the period at this index, or of a later one."""
        return self.periods.index(run.period) >= period_index


def _kind_of(run: Run) -> Hashable:
    """What all the runs of a series have in common."""
    return run.spec.task, run.task.comparison_key, run.judged


def _is_successor(point: Point) -> bool:
    return point.previous is not None and point.previous.run.spec.model != point.run.spec.model


def _is_bridge(run: Run, point: Point) -> bool:
    """True if a run asks the point's data as the point does, but with the previous prompt."""
    if not point.previous or has_same_prompt(point.previous.run.spec, point.run.spec):
        return False
    ours, theirs = (setup_of(one).key(["settings", "data"]) for one in (run, point.run))
    return ours == theirs and has_same_prompt(run.spec, point.previous.run.spec)


def _label(of_one_task: Sequence[Series]) -> None:
    """Name each series after its first model, as that was last asked, and then its successors."""
    last_runs = [list({run.spec.model: run for run in one.runs}.values()) for one in of_one_task]
    names = labels([runs[0] for runs in last_runs], dated=False)
    for series, name, runs in zip(of_one_task, names, last_runs, strict=True):
        series.label = " → ".join([name, *(run.spec.title for run in runs[1:])])
