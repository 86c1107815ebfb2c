"""All that a report says, before any of it is drawn or laid out."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise
from typing import Any, NamedTuple

from ...runs.run import Run
from ...scoring.terms import Term
from ..ablate.effects import Ablation, ablation_verdict
from ..compare.labels import labels
from ..compare.leaderboards import Board, boards_of
from ..study.series import drift_between, drift_verdict, series_of
from .chart import Chart
from .charts import BoardCharts, ablation_chart, period_chart
from .gallery import Album
from .ranking import ranking_charts
from .selection import Selection


class AblationPart(NamedTuple):
    found: Ablation
    term: Term
    verdict: str
    chart: Chart


class PeriodsPart(NamedTuple):
    task: str
    chart: Chart
    verdicts: list[tuple[str, str]]
    """For each model and pair of periods: which they are, and what changed."""


class Contents:
    """A report on some runs, on a ranking across tasks, or on both."""

    def __init__(
        self, chosen: Selection | None, metric: str | None, ranking: Mapping[str, Any] | None
    ) -> None:
        self.ranking, self.ranking_charts = ranking, [*ranking_charts(ranking)] if ranking else []
        self.boards = chosen.boards(metric) if chosen else []
        self.boards.sort(key=lambda board: -len(board.ranked))
        self.board_charts = [[*BoardCharts(board)] for board in self.boards]
        self.ablations = [*_ablations(chosen)] if chosen else []
        self.periods = [*_periods(self.boards)]
        self.judges = chosen.judges() if chosen else []
        self.albums = [Album(b.title, {e.label: e.run for e in b.entries}) for b in self.boards]
        for cells in boards_of(chosen.cells) if chosen else ():
            runs = dict(zip(labels(cells.runs), cells.runs, strict=True))
            self.albums.append(Album(f"Ablation cells: {cells.title}", runs))

    @property
    def charts(self) -> list[Chart]:
        of_boards = (chart for charts in self.board_charts for chart in charts)
        of_parts = (part.chart for parts in (self.ablations, self.periods) for part in parts)
        return [chart for chart in (*of_boards, *of_parts, *self.ranking_charts) if chart.points]

    @property
    def conclusion(self) -> tuple[str, str]:
        """The one sentence to open with, and what it is about. A contest goes before a lone run."""
        board = self.boards[0] if self.boards else None
        if self.ablations and not (board and len(board.ranked) > 1):
            return self.ablations[-1].verdict, self.ablations[-1].chart.about
        if board:
            return board.verdict, board.title
        assert self.ranking
        best, *others = self.ranking["models"]
        tied = sum(bool(model["tied_with_best"]) for model in others)
        rivals = f"{tied:,} of the other {len(others):,} cannot be told from it"
        return f"{best['model']} has the best mean score; {rivals}.", self.ranking_charts[0].about


def _ablations(chosen: Selection) -> Iterator[AblationPart]:
    for found in chosen.ablations:
        term = chosen.a_cell_of(found).task.explain(found["metric"])
        verdict, chart = ablation_verdict(found, term.title), ablation_chart(found, term.title)
        yield AblationPart(found, term, verdict, chart)


def _periods(boards: Sequence[Board]) -> Iterator[PeriodsPart]:
    for task in dict.fromkeys(board.task.name for board in boards):
        own = [board for board in boards if board.task.name == task]
        series = series_of([entry.run for board in own for entry in board.ranked])
        if any(len(runs) > 1 for runs in series):
            names = labels([runs[-1] for runs in series], dated=False)
            by_model, metric = dict(zip(names, series, strict=True)), own[0].metric
            yield PeriodsPart(task, period_chart(by_model, own[0]), [*_changes(by_model, metric)])


def _changes(series: Mapping[str, Sequence[Run]], metric: str) -> Iterator[tuple[str, str]]:
    for model, runs in series.items():
        for old, new in pairwise(runs):
            verdict = drift_verdict(drift_between(old, new, only=metric), new, metric)
            yield f"{model}, {old.period} to {new.period}", verdict
