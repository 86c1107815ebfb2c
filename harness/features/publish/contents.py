"""The contents of a report, before they are drawn or laid out."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from ...core import counted, in_a_list
from ...files.table_model import Table
from ...runs.run import Run
from ...scoring.terms import Term
from ..ablate.effects import Ablation, ablation_title
from ..ablate.verdicts import ablation_conclusion
from ..compare.grouping import leaderboards_of
from ..compare.labels import labels
from ..compare.leaderboards import Leaderboard
from ..compare.rank import Ranking
from ..study.changes import Findings
from ..study.findings import all_findings
from ..study.timeline import Timeline
from ..study.trend import Trend, Trends
from .ablation_tables import cells_table, effects_table
from .charts import Chart, Palette, ablation_chart, ranking_charts, trend_chart
from .leaderboard_charts import LeaderboardCharts
from .searches import search_charts
from .selection import Selection
from .table_layouts import leaderboard_consistency, leaderboard_grades
from .thumbnails import Album

_SAMPLE_TASK = "sample"
_MOST_IN_A_HEADLINE = 2


class BoardSection(NamedTuple):
    leaderboard: Leaderboard
    charts: list[Chart]
    consistency: Table | None
    consistency_charts: list[Chart]
    grades: Table | None


class AblationSection(NamedTuple):
    ablation: Ablation
    term: Term
    """The title and meaning of the ablation's primary metric."""
    conclusion: str
    chart: Chart
    effects: Table
    cells: Table


class TrendSection(NamedTuple):
    trend: Trend
    chart: Chart


class Contents:
    """A report on some runs and prompt searches, on a ranking across tasks, or on both."""

    def __init__(
        self, selection: Selection | None, metric: str | None, ranking: Ranking | None
    ) -> None:
        self.ranking, self._palette = ranking, Palette()
        self.ranking_charts = list(ranking_charts(ranking)) if ranking else []
        self.judges = selection.judges if selection else []
        leaderboards = selection.leaderboards(metric) if selection else []
        self._tasks = list(dict.fromkeys(one.task.name for one in leaderboards))
        self.boards = [*map(self._board, _main_first(leaderboards))]
        """The main one comes first."""
        self.ablations = list(_ablations(selection)) if selection else []
        self.searches = selection.searches if selection else []
        self.search_charts = [*map(search_charts, self.searches)]
        self.trends: list[TrendSection] = []
        self.findings: list[Findings] = []
        """What changed in each period, the latest first."""
        self.study: Findings | None = None
        """The findings with which the page opens, if its latest period is a study's."""
        if selection and selection.has_several_periods:
            self._add_periods(selection, metric)
        self.albums = list(self._albums(selection.ablation_cells if selection else []))

    def _board(self, leaderboard: Leaderboard) -> BoardSection:
        """An earlier period's leaderboard has no charts, since the trend stands for them."""
        charts = LeaderboardCharts(leaderboard, self._palette)
        is_charted = not leaderboard.is_superseded
        return BoardSection(
            leaderboard,
            list(charts) if is_charted else [],
            leaderboard_consistency(leaderboard),
            list(charts.of_consistency()) if is_charted else [],
            leaderboard_grades(leaderboard, self.judges),
        )

    def _albums(self, ablation_cells: Sequence[Run]) -> Iterator[Album]:
        for board in self.boards:
            entries = board.leaderboard.entries
            yield Album(board.leaderboard.title, {e.label: [e.run, *e.twins] for e in entries})
        for cells in leaderboards_of(ablation_cells):
            named = zip(labels(cells.runs), cells.runs, strict=True)
            yield Album(f"Ablation cells: {cells.title}", {name: [run] for name, run in named})
        for search in self.searches:
            named = zip(["start", "chosen"], search.runs, strict=False)
            yield Album(f"{search.title}: {search.about}", {name: [run] for name, run in named})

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
                series = (one for one in timeline.series if one.runs[-1].spec.task == trend["task"])
                latest = {one.label: one.runs[-1].spec.model for one in series}
                models = self._palette.numbers({n: latest.get(n, n) for n in trend["lines"]})
                self.trends.append(TrendSection(trend, trend_chart(trend, models)))
        for study, findings in all_findings(timeline, metric):
            self.findings.append(findings)
            if study in studies and not self.study:
                self.study = findings

    @property
    def charts(self) -> list[Chart]:
        charts = [chart for one in self.boards for chart in one.charts + one.consistency_charts]
        charts += [section.chart for section in self.ablations]
        charts += [chart for charts in self.search_charts for chart in charts]
        charts += [section.chart for section in self.trends]
        return [chart for chart in charts + self.ranking_charts if chart.points]

    @property
    def conclusion(self) -> tuple[str, str]:
        """The report's headline, and the data that it is about.

        It comes from the first of these that exists: a study's latest period, a main leaderboard
        with rivals or an earlier period, the ablations and searches, any leaderboard, the ranking.
        """
        if self.study:
            return self.study["verdict"], in_a_list(self._tasks)
        main = self.boards[0].leaderboard if self.boards else None
        experiments = self._conclusion_of_experiments()
        if not main:
            return experiments or self._conclusion_of_ranking()
        if change := next((one for one in self.findings if one["period"] == main.period), None):
            return f"{main.conclusion} {change['verdict']}", main.title
        if experiments and (len(main.ranked) < 2 or main.task.name == _SAMPLE_TASK):
            return experiments
        return main.conclusion, main.title

    def _conclusion_of_experiments(self) -> tuple[str, str] | None:
        """Give the verdicts of the ablations and searches. Where there are several, name each."""
        each = [(ablation_title(a.ablation), a.conclusion, a.chart.about) for a in self.ablations]
        each += [(one.title, one.verdict["verdict"], one.about) for one in self.searches]
        if len(each) < 2:
            return each[0][1:] if each else None
        about = in_a_list(list(dict.fromkeys(about.partition(",")[0] for *_, about in each)))
        if len(each) <= _MOST_IN_A_HEADLINE:
            return " ".join(f"{title}: {verdict}" for title, verdict, _ in each), about
        counts = [counted(len(self.ablations), "ablation")] if self.ablations else []
        if self.searches:
            counts.append(counted(len(self.searches), "prompt search", "prompt searches"))
        return f"{in_a_list(counts)}, each with its own verdict below.", about

    def _conclusion_of_ranking(self) -> tuple[str, str]:
        assert self.ranking
        best, *others = self.ranking["models"]
        tied = sum(bool(model["tied_with_best"]) for model in others)
        rivals = f"{tied:,} of the other {len(others):,} cannot be told from it"
        return f"{best['model']} has the best mean score; {rivals}.", self.ranking_charts[0].about


def _main_first(latest_first: Sequence[Leaderboard]) -> list[Leaderboard]:
    """Order leaderboards by how many replies they rank, with earlier periods and the sample last.

    A later period of the largest one's task leads instead, if it ranks half as many.
    """

    def replies(one: Leaderboard) -> int:
        return 0 if one.is_superseded else one.samples * len(one.ranked)

    ordered = sorted(
        latest_first, key=lambda b: (b.task.name == _SAMPLE_TASK, b.is_superseded, -replies(b))
    )
    if not ordered:
        return []
    largest = ordered[0]
    for later in latest_first[: latest_first.index(largest)]:
        is_rerun = later.task.name == largest.task.name and _periods(later) - _periods(largest)
        if is_rerun and 2 * replies(later) >= replies(largest):
            return [later, *(one for one in ordered if one is not later)]
    return ordered


def _periods(leaderboard: Leaderboard) -> set[str]:
    return {run.period for run in leaderboard.dated_runs}


def _ablations(selection: Selection) -> Iterator[AblationSection]:
    for ablation in selection.ablations:
        cell, metric = selection.a_cell_of(ablation), ablation["metric"]
        term = cell.task.explain(metric)
        yield AblationSection(
            ablation,
            term,
            ablation_conclusion(ablation, term.title),
            ablation_chart(ablation, term.title),
            effects_table(ablation, cell, metric),
            cells_table(ablation, cell),
        )
