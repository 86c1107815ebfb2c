"""Sort stored runs into series, and join each model's series to its successor's."""

from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from copy import copy
from functools import cached_property

from ...runs.finding import in_order_of_time
from ...runs.run import Run
from ...storage.info import periods_in_order
from ...storage.studies import StudyPeriod, stored_studies
from .linking import ModelRuns
from .series import Point, Series, label_series
from .setups import pair_runs


class Timeline:
    """The series among some runs. Making it reads no scores, so a run need not have begun.

    It holds copies of the runs, since comparing them may score them again with shared synonyms.
    """

    def __init__(self, runs: Sequence[Run], studies: Sequence[StudyPeriod] | None = None) -> None:
        """Without `studies`, those that are stored beside the runs are read."""
        if studies is None:
            studies = stored_studies({run.folder.path.parent for run in runs})
        self.studies, self.runs = studies, in_order_of_time(map(copy, runs))
        self.periods = _periods_of(self.runs, studies)
        by_model: defaultdict[Hashable, list[Run]] = defaultdict(list)
        for run in self.runs:
            by_model[_kind_of(run), run.spec.model].append(run)
        models = [ModelRuns(own, studies) for own in by_model.values()]
        self._of_one_model = [series for model in models for series in model.series()]
        self.replaced = {run: other for model in models for run, other in model.replaced.items()}
        """The runs that are in no series, each with the run of its period that stands in for it."""

    def points_of_one_model(self, study: str | None = None) -> Iterator[Point]:
        """Each point, or each of one study's series, linked only to the same model's runs."""
        for series in self._of_one_model:
            if study is None or study in series.studies:
                yield from series.points

    @cached_property
    def series(self) -> list[Series]:
        """Every series, labelled. A model that is only ever a successor has none of its own."""
        joined = [Series(self._with_successors(one, 0), one.studies) for one in self._of_one_model]
        successors = {point.run for one in joined for point in one.points if _succeeds(point)}
        series = [one for one in joined if one.runs[0] not in successors]
        for task in {one.runs[0].spec.task for one in series}:
            label_series([one for one in series if one.runs[0].spec.task == task])
        return series

    def _with_successors(
        self, series: Series, start: int, predecessors: Sequence[str] = ()
    ) -> list[Point]:
        """Give a model's points from the period at index `start`, and then its successors' points.

        A successor's points begin in the first period that names it.
        """
        points = [point for point in series.points if self._index(point.run.period) >= start]
        model = series.runs[0].spec.model
        for study in self._periods_naming_a_successor(series) if points else ():
            if study.successors[model] in (*predecessors, model):
                continue
            if not (successor := self._successor_of(series, study)):
                continue
            begins = max(self._index(study.period), self._index(points[0].run.period))
            if later := self._with_successors(successor, begins, [*predecessors, model]):
                first = later[0].run
                before = [
                    p for p in points if self._index(p.run.period) <= self._index(first.period)
                ]
                return [*points, Point(first, True, before[-1]), *later[1:]]
        return points

    def _periods_naming_a_successor(self, series: Series) -> list[StudyPeriod]:
        """The periods in which the series' study names the successor that it named last."""
        model = series.runs[0].spec.model
        naming = [
            study
            for study in self.studies
            if model in study.successors and study.period in self.periods
            if study.study in series.studies or not series.studies
        ]
        naming.sort(key=lambda study: self._index(study.period))
        return [one for one in naming if one.successors[model] == naming[-1].successors[model]]

    def _successor_of(self, series: Series, study: StudyPeriod) -> Series | None:
        """Among the successor's series, find the one that the study asked as it did this one."""
        model, kind = series.runs[0].spec.model, _kind_of(series.runs[0])
        olds, news = {}, {}
        for one in self._of_one_model:
            so_far = [r for r in one.runs if self._index(r.period) <= self._index(study.period)]
            if not so_far or _kind_of(run := so_far[-1]) != kind:
                continue
            if run.spec.model == model:
                olds[run] = one
            elif run.spec.model == study.successors[model] and run.name in study.runs:
                news[run] = one
        own = [run for run, one in olds.items() if study.study in one.studies]
        others = [run for run, one in olds.items() if not one.studies]
        pairs = pair_runs(own or others, list(news), lambda old, new: True, same_limit=not own)
        return next((news[new] for new, old in pairs.items() if olds[old] is series), None)

    def _index(self, period: str) -> int:
        return self.periods.index(period)


def _periods_of(runs: Sequence[Run], studies: Sequence[StudyPeriod]) -> list[str]:
    """The runs' periods in order, and those in which a study found all its models retired."""
    models = {run.spec.model for run in runs}
    without_runs = [one.period for one in studies if not one.runs and models & set(one.retired)]
    return periods_in_order((run.info for run in runs), without_runs)


def _kind_of(run: Run) -> Hashable:
    """What all the runs of a series have in common."""
    return run.spec.task, run.task.comparison_key, run.judged


def _succeeds(point: Point) -> bool:
    return point.previous is not None and point.previous.run.spec.model != point.run.spec.model
