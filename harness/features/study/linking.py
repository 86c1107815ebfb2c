"""Link one model's runs on one task from period to period."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

from ...runs.run import Run
from ...storage.studies import StudyPeriod
from .series import Point, Series
from .setups import has_same_prompt, pair_runs, setup_of


class ModelRuns:
    """The series among one model's runs on one task. Making it reads no scores.

    A study's run continues that study's own series, however it was edited. Any other run joins a
    study's series only if it was asked in just the same way.
    """

    def __init__(self, runs: Sequence[Run], studies: Sequence[StudyPeriod]) -> None:
        """The runs are in order of time."""
        self._series: list[Series] = []
        self.replaced: dict[Run, Run] = {}
        """The runs that are in no series, each with the run of its period that stands in for it."""
        self._last_periods: dict[str | None, str] = {}
        """The last period in which each study asked the model. None stands for `eval`."""
        for period in dict.fromkeys(run.period for run in runs):
            by_name = {run.name: run for run in runs if run.period == period}
            of_studies: dict[Run, None] = {}
            for study in (one for one in studies if one.period == period):
                own = [by_name[name] for name in study.runs if name in by_name]
                self._add_study(own, study, by_name)
                of_studies |= dict.fromkeys(own)
            self.replaced = {a: b for a, b in self.replaced.items() if a not in of_studies}
            others = (r for r in by_name.values() if r not in of_studies and r not in self.replaced)
            self._add_others(self._one_for_each_setup([*others], [*of_studies]))

    def series(self) -> list[Series]:
        """The series, without any that is only the beginning of another."""
        kept: list[Series] = []
        for one in sorted(self._series, key=lambda one: -len(one.points)):
            longer = (other for other in kept if other.runs[: len(one.runs)] == one.runs)
            if whole := next(longer, None):
                whole.studies |= one.studies
            else:
                kept.append(one)
        return [one for one in self._series if one in kept]

    def _add_study(
        self, runs: Sequence[Run], study: StudyPeriod, stored: Mapping[str, Run]
    ) -> None:
        """Add a study's runs of one period. `stored` has all of that period's runs by name."""
        if not runs:
            return
        own = {_last_of_study(one): one for one in self._series if study.study in one.studies}
        last_period = self._last_periods.get(study.study)
        pairs = pair_runs(list(own), runs, lambda old, new: old.period == last_period)
        continued = {new: own[old] for new, old in pairs.items()}
        continued |= self._taken_over([run for run in runs if run not in pairs], study)
        for run in runs:
            series = continued.get(run) or Series([], {study.study})
            if series not in self._series:
                self._series.append(series)
            point = _append(series, run, is_of_a_study=True)
            edited = [name for name, instead in study.replaced.items() if instead == run.name]
            self.replaced |= {stored[name]: run for name in edited if name in stored}
            spare = (stored[name] for name in [*study.bridges, *edited] if name in stored)
            if bridge := next((one for one in spare if _is_bridge(one, point)), None):
                point.bridge, self.replaced[bridge] = bridge, run
        self._last_periods[study.study] = study.period

    def _taken_over(self, runs: Sequence[Run], study: StudyPeriod) -> dict[Run, Series]:
        """Begin series for a study's new runs, with the earlier runs that others made alike.

        An earlier release kept no list of a study's runs, so in its first period a study also takes
        over edited runs, if no other study made them.
        """
        earlier = {}
        for one in self._series:
            points = [point for point in one.points if point.run.period != study.period]
            if points and study.study not in one.studies:
                earlier[points[-1].run] = points

        def may_be_edited(old: Run, new: Run) -> bool:
            is_first = study.study not in self._last_periods
            return is_first and not earlier[old][-1].is_of_a_study and self._may_follow(old, new)

        pairs = pair_runs(list(earlier), runs, may_be_edited, same_limit=True)
        return {new: Series(earlier[old], {study.study}) for new, old in pairs.items()}

    def _add_others(self, runs: Sequence[Run]) -> None:
        """Add one period's runs that no study made."""
        if not runs:
            return
        period = runs[0].period
        ends = {one.runs[-1]: one for one in self._series if one.runs[-1].period != period}

        def may_be_edited(old: Run, new: Run) -> bool:
            return not ends[old].studies and self._may_follow(old, new)

        pairs = pair_runs(list(ends), runs, may_be_edited, same_limit=True)
        for run in runs:
            if run not in pairs:
                self._series.append(Series([]))
            _append(
                ends[pairs[run]] if run in pairs else self._series[-1], run, is_of_a_study=False
            )
        self._last_periods[None] = period

    def _may_follow(self, old: Run, new: Run) -> bool:
        """True if the old run is of `eval`'s last period, and neither is an ablation's cell."""
        is_a_cell = old.info.is_only_ablation_cell or new.info.is_only_ablation_cell
        return old.period == self._last_periods.get(None) and not is_a_cell

    def _one_for_each_setup(self, runs: Sequence[Run], of_studies: Sequence[Run]) -> list[Run]:
        """Of one period's runs that differ only in their samples, keep a study's or the last."""
        if len(runs) + len(of_studies) < 2 or not runs:
            return list(runs)
        alike = defaultdict(list)
        for run in [*sorted(runs, key=lambda run: run.info.status == "complete"), *of_studies]:
            alike[setup_of(run).key()].append(run)
        for *others, best in alike.values():
            self.replaced |= {run: best for run in others if run not in of_studies}
        return [run for run in runs if run not in self.replaced]


def _append(series: Series, run: Run, *, is_of_a_study: bool) -> Point:
    series.points.append(Point(run, is_of_a_study, series.points[-1] if series.points else None))
    return series.points[-1]


def _last_of_study(series: Series) -> Run:
    return next(point.run for point in reversed(series.points) if point.is_of_a_study)


def _is_bridge(run: Run, point: Point) -> bool:
    """True if a run asks the point's data as the point does, but with the earlier prompt."""
    if not (earlier := point.earlier_runs) or has_same_prompt(earlier[0].spec, point.run.spec):
        return False
    ours, theirs = (setup_of(one).key(["settings", "data"]) for one in (run, point.run))
    return ours == theirs and has_same_prompt(run.spec, earlier[0].spec)
