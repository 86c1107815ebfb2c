"""The contents of a report, before they are drawn or laid out."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from ...core import in_a_list
from ...scoring.terms import Term
from ..ablate.effects import Ablation
from ..ablate.verdicts import ablation_conclusion
from ..compare.labels import labels
from ..compare.leaderboards import Leaderboard, leaderboards_of
from ..compare.rank import Ranking
from ..study.changes import Findings
from ..study.findings import all_findings
from ..study.timeline import Timeline
from ..study.trend import Trend, Trends
from .charts import Chart, LeaderboardCharts, ablation_chart, ranking_charts, trend_chart
from .gallery import Album
from .searches import SearchSection, search_charts
from .selection import Selection


class AblationSection(NamedTuple):
    ablation: Ablation
    term: Term
    """The title and meaning of the ablation's primary metric."""
    conclusion: str
    chart: Chart


class TrendSection(NamedTuple):
    trend: Trend
    chart: Chart


class Contents:
    """A report on some runs, prompt searches, or a ranking across tasks."""

    def __init__(
        self,
        selection: Selection | None,
        searches: Sequence[SearchSection],
        metric: str | None,
        ranking: Ranking | None,
    ) -> None:
        self.searches, self.search_charts = searches, [*map(search_charts, searches)]
        self.ranking = ranking
        self.ranking_charts = list(ranking_charts(ranking)) if ranking else []
        self.leaderboards = selection.leaderboards(metric) if selection else []
        self._tasks = list(dict.fromkeys(one.task.name for one in self.leaderboards))
        self.leaderboards.sort(key=lambda leaderboard: -len(leaderboard.ranked))
        self.leaderboard_charts = [list(LeaderboardCharts(one)) for one in self.leaderboards]
        self.ablations = list(_ablations(selection)) if selection else []
        self.trends: list[TrendSection] = []
        self.findings: list[Findings] = []
        """What changed in each period, the latest first."""
        self.study: Findings | None = None
        """The findings with which the page opens, if its latest period is a study's."""
        if selection and selection.has_several_periods:
            self._add_periods(selection, metric)
        self.judges = selection.judges() if selection else []
        self.albums = [
            Album(one.title, {entry.label: entry.run for entry in one.entries})
            for one in self.leaderboards
        ]
        if selection:
            for cells in leaderboards_of(selection.ablation_cells):
                runs = dict(zip(labels(cells.runs), cells.runs, strict=True))
                self.albums.append(Album(f"Ablation cells: {cells.title}", runs))
        for search in searches:
            runs = dict(zip(("start", "chosen"), search.runs, strict=False))
            self.albums.append(Album(f"{search.title}: {search.about}", runs))

    def _add_periods(self, selection: Selection, metric: str | None) -> None:
        """A report on some of a study's runs gives no word on its gate, which others may fail."""
        stored = selection.studies
        if not selection.is_everything:
            names = {run.name for run in selection.runs}
            own = (replace(one, runs=[r for r in one.runs if r in names]) for one in stored)
            stored = [replace(one, gate=None) for one in own]
        timeline = Timeline([*selection.leaderboard_runs, *selection.bridges], stored)
        studies = [one for one in stored if one.period == timeline.periods[-1]]
        watched = [one.gate.metric for one in studies if one.gate and one.gate.metric]
        for trend in Trends(timeline).of_each_task([metric] if metric else watched[:1]):
            if any(len(points) > 1 for points in trend["lines"].values()):
                order = _colour_order(trend, timeline, self.leaderboards)
                self.trends.append(TrendSection(trend, trend_chart(trend, order)))
        for study, findings in all_findings(timeline, metric):
            self.findings.append(findings)
            if study in studies and not self.study:
                self.study = findings

    @property
    def charts(self) -> list[Chart]:
        charts = [chart for charts in self.leaderboard_charts for chart in charts]
        charts += [section.chart for section in self.ablations]
        charts += [chart for charts in self.search_charts for chart in charts]
        charts += [section.chart for section in self.trends]
        return [chart for chart in charts + self.ranking_charts if chart.points]

    @property
    def conclusion(self) -> tuple[str, str]:
        """The report's first sentence, and the data that the sentence is about.

        It comes from the first of these that exists: a study's latest period, a leaderboard of
        several runs, a prompt search, an ablation, a leaderboard of one run, and the ranking.
        """
        if self.study:
            return self.study["verdict"], in_a_list(self._tasks)
        leaderboard = self.leaderboards[0] if self.leaderboards else None
        has_rivals = leaderboard and len(leaderboard.ranked) > 1
        if self.searches and not has_rivals:
            return self.searches[-1].verdict["verdict"], self.searches[-1].about
        if self.ablations and not has_rivals:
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


def _colour_order(
    trend: Trend, timeline: Timeline, leaderboards: Sequence[Leaderboard]
) -> list[str]:
    """Order the series as the task's first leaderboard does, so that each keeps its colour."""
    label_of = {run.folder: series.label for series in timeline.series for run in series.runs}
    own = (one for one in leaderboards if one.task.name == trend["task"])
    entries = next((one.ranked for one in own), [])
    return [label_of.get(entry.run.folder, entry.run.name) for entry in entries]
