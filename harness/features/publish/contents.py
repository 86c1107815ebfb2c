"""The contents of a report, before they are drawn or laid out."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise
from typing import NamedTuple

from ...runs.run import Run
from ...scoring.terms import Term
from ..ablate.effects import Ablation, ablation_conclusion
from ..compare.labels import labels
from ..compare.leaderboards import Leaderboard, leaderboards_of
from ..compare.rank import Ranking
from ..study.series import drift_between, drift_conclusion, series_of
from .charts import Chart, LeaderboardCharts, ablation_chart, period_chart, ranking_charts
from .gallery import Album
from .selection import Selection


class AblationSection(NamedTuple):
    ablation: Ablation
    term: Term
    """The title and meaning of the ablation's primary metric."""
    conclusion: str
    chart: Chart


class PeriodsSection(NamedTuple):
    task: str
    chart: Chart
    changes: list[tuple[str, str]]
    """For each model and pair of periods, a heading and a conclusion."""


class Contents:
    """A report on some runs, on a ranking across tasks, or on both."""

    def __init__(
        self, selection: Selection | None, metric: str | None, ranking: Ranking | None
    ) -> None:
        self.ranking = ranking
        self.ranking_charts = list(ranking_charts(ranking)) if ranking else []
        self.leaderboards = selection.leaderboards(metric) if selection else []
        self.leaderboards.sort(key=lambda leaderboard: -len(leaderboard.ranked))
        self.leaderboard_charts = [list(LeaderboardCharts(one)) for one in self.leaderboards]
        self.ablations = list(_ablations(selection)) if selection else []
        self.periods = list(_periods(self.leaderboards))
        self.judges = selection.judges() if selection else []
        self.albums = [
            Album(one.title, {entry.label: entry.run for entry in one.entries})
            for one in self.leaderboards
        ]
        if selection:
            for cells in leaderboards_of(selection.ablation_cells):
                runs = dict(zip(labels(cells.runs), cells.runs, strict=True))
                self.albums.append(Album(f"Ablation cells: {cells.title}", runs))

    @property
    def charts(self) -> list[Chart]:
        charts = [chart for charts in self.leaderboard_charts for chart in charts]
        charts += [section.chart for section in self.ablations]
        charts += [section.chart for section in self.periods]
        return [chart for chart in charts + self.ranking_charts if chart.points]

    @property
    def conclusion(self) -> tuple[str, str]:
        """The report's first sentence, and the data that the sentence is about.

        It comes from the first of these that exists: a leaderboard of several runs, an ablation, a
        leaderboard of one run, and the ranking.
        """
        leaderboard = self.leaderboards[0] if self.leaderboards else None
        if self.ablations and not (leaderboard and len(leaderboard.ranked) > 1):
            return self.ablations[-1].conclusion, self.ablations[-1].chart.about
        if leaderboard:
            return leaderboard.conclusion, leaderboard.title
        assert self.ranking
        best, *others = self.ranking["models"]
        tied = sum(bool(model["tied_with_best"]) for model in others)
        rivals = f"{tied:,} of the other {len(others):,} cannot be told from it"
        return f"{best['model']} has the best mean score; {rivals}.", self.ranking_charts[0].about


def _ablations(selection: Selection) -> Iterator[AblationSection]:
    for ablation in selection.ablations:
        term = selection.a_cell_of(ablation).task.explain(ablation["metric"])
        conclusion = ablation_conclusion(ablation, term.title)
        yield AblationSection(ablation, term, conclusion, ablation_chart(ablation, term.title))


def _periods(leaderboards: Sequence[Leaderboard]) -> Iterator[PeriodsSection]:
    for task in dict.fromkeys(leaderboard.task.name for leaderboard in leaderboards):
        own = [leaderboard for leaderboard in leaderboards if leaderboard.task.name == task]
        series = series_of([entry.run for leaderboard in own for entry in leaderboard.ranked])
        if any(len(runs) > 1 for runs in series):
            names = labels([runs[-1] for runs in series], dated=False)
            by_model, metric = dict(zip(names, series, strict=True)), own[0].metric
            yield PeriodsSection(
                task, period_chart(by_model, own[0]), list(_changes(by_model, metric))
            )


def _changes(series: Mapping[str, Sequence[Run]], metric: str) -> Iterator[tuple[str, str]]:
    for model, runs in series.items():
        for old, new in pairwise(runs):
            conclusion = drift_conclusion(drift_between(old, new, only=metric), new, metric)
            yield f"{model}, {old.period} to {new.period}", conclusion
