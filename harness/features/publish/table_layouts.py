"""The tables of a leaderboard: scores, comparisons, presets, consistency and grades."""

from collections.abc import Mapping, Sequence
from typing import Final

from ...core import dollars
from ...files.table_model import Cell, Heading, Row, Table
from ...runs.consistency_table import consistency_table
from ...runs.run import Run
from ...runs.table_cells import change_cell, score_cell
from ...scoring.metric import Preset
from ...scoring.terms import glossary
from ...stats.formatting import (
    NOTHING,
    ROUGH_INTERVALS,
    interval_text,
    p_text,
    range_text,
)
from ..compare.entries import STANDINGS, Entry, reading_texts
from ..compare.grades import grades_of, grades_table
from ..compare.labels import RunDescription, describe_runs
from ..compare.leaderboards import METHOD_OF_INTERVALS, METHOD_OF_TESTS, Leaderboard

_GAP_COLUMNS = {"difference": "value", "difference_low": "low", "difference_high": "high", "p": "p"}
_CHECKS = {
    "judge/{}/rate": "Judged yes",
    "validation/{}/corrected_rate": "Corrected rate",
    "validation/{}/kappa": "Kappa with people",
    "judge/{}/missing_rate": "No grade",
}
_DESCRIPTION_COLUMNS: Final = ("task", "backend", "setup", "period", "run")


def scores_table(leaderboard: Leaderboard, metrics: Sequence[str]) -> Table:
    """A row for each run, and a column for each metric."""
    best = _best_values(leaderboard, metrics)

    def row(entry: Entry) -> Row:
        return [*_label_and_n(entry), *(_score(entry, name, best) for name in metrics)]

    titles = [Heading(leaderboard.task.explain(name).title) for name in metrics]
    return Table(
        _caption(leaderboard, metrics, "Bold is the best in each column."),
        [Heading("Model"), Heading("n"), *titles],
        [[*map(row, leaderboard.ranked)], [*map(row, leaderboard.partial)]],
        [_record(leaderboard, entry, name) for entry in leaderboard.entries for name in metrics],
    )


def comparison_table(leaderboard: Leaderboard) -> Table:
    """Each run's difference from the best, on the leaderboard's metric."""
    best = _best_values(leaderboard, [leaderboard.metric])

    def row(entry: Entry) -> Row:
        score = _score(entry, leaderboard.metric, best)
        tested = [change_cell(entry.gap), Cell(p_text(entry.gap))]
        return [*_label_and_n(entry), score, *tested, Cell(STANDINGS[entry.standing])]

    headings = [
        "Model",
        "n",
        leaderboard.task.explain(leaderboard.metric).title,
        "Minus the best",
        "p",
        "",
    ]
    return Table(
        _caption(leaderboard, [leaderboard.metric], f"Bold is the best. {METHOD_OF_TESTS}"),
        [*map(Heading, headings)],
        [[*map(row, leaderboard.ranked)], [*map(row, leaderboard.partial)]],
        [
            _record(leaderboard, entry, leaderboard.metric) | _gap_record(entry)
            for entry in leaderboard.entries
        ],
    )


def leaderboard_consistency(leaderboard: Leaderboard) -> Table | None:
    if not leaderboard.consistency:
        return None
    return consistency_table(leaderboard.consistency, leaderboard.title, leaderboard.caveats)


def leaderboard_grades(leaderboard: Leaderboard, judges: Sequence[Run]) -> Table | None:
    """These judges' grades of the leaderboard's runs, or None if they graded none of them."""
    judged = {run: e.label for e in leaderboard.entries for run in (e.run, *e.twins)}
    if not (grades := grades_of(judged, judges, leaderboard.metric)):
        return None
    partial = {entry.label: entry.caveats for entry in leaderboard.partial}
    for one in grades:
        one["model_caveats"] = partial.get(one["model"], one["model_caveats"])
    return grades_table(grades, leaderboard.title, leaderboard.caveats)


def judge_checks_table(judge: Run) -> Table:
    """For each criterion, how a judge agrees with people, and how often it gave no grade."""
    rows, records = [], []
    for criterion in judge.task.shape.fields:
        scores = {name: judge.estimate(name) for name in (m.format(criterion) for m in _CHECKS)}
        rows.append([Cell(criterion), *map(score_cell, scores.values())])
        records += [{"judge": judge.name, "metric": name, **s} for name, s in scores.items()]
    meanings = (
        f"{title}: {judge.task.explain(m.format('x')).meaning}" for m, title in _CHECKS.items()
    )
    caption = " ".join([*meanings, judge.notice or "", *judge.scores.warnings])
    return Table(
        caption, [*map(Heading, ["", *_CHECKS.values()])], [rows], records, label_columns=1
    )


def further_tables(leaderboard: Leaderboard, judges: Sequence[Run]) -> list[Table]:
    """The tables that follow a leaderboard's scores, where its runs were judged or perturbed."""
    tables = leaderboard_grades(leaderboard, judges), leaderboard_consistency(leaderboard)
    return [table for table in tables if table]


def page_records(leaderboard: Leaderboard, metrics: Sequence[str]) -> Table:
    """The figures that the page saves as CSV: these scores, the tests and the costs."""
    records = [
        _record(leaderboard, entry, name)
        | (_gap_record(entry) if name == leaderboard.metric else {})
        | {"cost_usd": entry.cost_usd}
        for entry in leaderboard.entries
        for name in metrics
    ]
    return Table(leaderboard.title, [], [], records)


def preset_table(leaderboard: Leaderboard, preset: Preset) -> Table | None:
    """A benchmark's own layout, in percent, or None if the runs have none of its metrics."""
    layout = next(
        (one for one in preset.layouts if one.keys() & set(leaderboard.defined_metrics)), None
    )
    if not layout:
        return None
    best, paper = _best_values(leaderboard, list(layout)), preset.published
    misread = [e for e in leaderboard.entries if paper and not paper.can_read(e.value)]

    def row(entry: Entry) -> Row:
        label, n = _label_and_n(entry)
        label = Cell(f"{label.text} ‡") if entry in misread else label
        return [label, n, *(_percent(entry.value(m), _is_best(entry, m, best)) for m in layout)]

    notes = [
        f"{leaderboard.title}, in percent.",
        preset.note,
        "Bold is the best of the runs made here.",
    ]
    sizes = range_text([n for e in leaderboard.ranked for m in layout if (n := e.estimate(m)["n"])])
    notes.append(f"n is the samples answered, and each column rests on {sizes} of them.")
    records = [
        _record(leaderboard, entry, name) for entry in leaderboard.entries for name in layout
    ]
    published: list[Row] = []
    published_figures = paper.figures() if paper else {}
    for model, figures in published_figures.items():
        published.append([Cell(f"{model} †"), Cell(""), *(_percent(figures[m]) for m in layout)])
        about = {"model": model, "source": "published"}
        records += [about | {"metric": name, "value": figures[name]} for name in layout]
    notes += leaderboard.notes([])
    if misread:
        notes.append("‡ These rules could read under half of the run's replies.")
    if paper:
        notes.append(f"† As published in {paper.source}, with its own prompt; not measured here.")
    headings = [Heading(text, group) for group, text in layout.values()]
    blocks = [[*map(row, leaderboard.ranked)], [*map(row, leaderboard.partial)], published]
    return Table(" ".join(notes), [Heading("Model"), Heading("n"), *headings], blocks, records)


def plain_leaderboards(leaderboards: Sequence[Leaderboard]) -> list[Table]:
    """The tables of `report`: the main scores and the costs. Their records hold every metric."""
    runs = [entry.run for leaderboard in leaderboards for entry in leaderboard.entries]
    descriptions = dict(zip(runs, describe_runs(runs), strict=True))
    return [_plain_leaderboard(leaderboard, descriptions) for leaderboard in leaderboards]


def _plain_leaderboard(
    leaderboard: Leaderboard, descriptions: Mapping[Run, RunDescription]
) -> Table:
    metrics = list(dict.fromkeys([leaderboard.metric, *leaderboard.runs[0].scores.headline]))

    def row(entry: Entry) -> Row:
        label, size = _label_and_n(entry)
        scores = (_score(entry, name, {}) for name in metrics)
        texts = [p_text(entry.gap), STANDINGS[entry.standing], dollars(entry.cost_usd)]
        return [label, *scores, size, change_cell(entry.gap), *map(Cell, texts)]

    titles = (leaderboard.task.explain(name).title for name in metrics)
    header = ["Model", *titles, "n", "minus the best", "p", "against the best", "cost"]
    records = [
        {
            **{key: descriptions[entry.run][key] for key in _DESCRIPTION_COLUMNS},
            "standing": entry.standing,
            "status": entry.run_with(name).scores.status,
            "metric": name,
            **entry.estimate(name),
            "board": leaderboard.title,
            "model": entry.label,
            "caveats": ", ".join(entry.caveats),
        }
        for entry in leaderboard.entries
        for name in dict.fromkeys(n for r in (entry.run, *entry.twins) for n in r.scores.metrics)
    ]
    caption = " ".join([f"{leaderboard.title}.", *leaderboard.notes(metrics)])
    rows = [*map(row, leaderboard.entries)]
    return Table(caption, [*map(Heading, header)], [rows], records, label_columns=1)


def _best_values(leaderboard: Leaderboard, metrics: Sequence[str]) -> dict[str, float]:
    """Find the best value of each metric, to set in bold. A run that is ranked alone has none."""
    if len(leaderboard.ranked) < 2:
        return {}
    best = {}
    for name in metrics:
        if values := [v for entry in leaderboard.ranked if (v := entry.value(name)) is not None]:
            best[name] = max(values, key=lambda value: leaderboard.task.oriented_score(name, value))
    return best


def _label_and_n(entry: Entry) -> tuple[Cell, Cell]:
    return Cell(entry.marked_label), Cell(*reading_texts(entry.answered, entry.unread))


def _is_best(entry: Entry, metric: str, best: Mapping[str, float]) -> bool:
    return entry.standing != "partial" and metric in best and entry.value(metric) == best[metric]


def _score(entry: Entry, metric: str, best: Mapping[str, float]) -> Cell:
    return score_cell(entry.estimate(metric))._replace(bold=_is_best(entry, metric, best))


def _percent(value: float | None, bold: bool = False) -> Cell:
    return Cell(NOTHING) if value is None else Cell(f"{100 * value:.2f}", bold=bold)


def _caption(leaderboard: Leaderboard, metrics: Sequence[str], method: str) -> str:
    terms = glossary(map(leaderboard.task.explain, metrics))
    estimates = [entry.estimate(name) for entry in leaderboard.entries for name in metrics]
    sentences = [
        f"{leaderboard.title}.",
        *(f"{title}: {meaning}" for title, meaning in terms),
        "n is the samples answered.",
        *leaderboard.notes(metrics),
        METHOD_OF_INTERVALS,
        ROUGH_INTERVALS if any(interval_text(e).startswith("~") for e in estimates) else "",
        method,
    ]
    return " ".join(filter(None, sentences))


def _record(leaderboard: Leaderboard, entry: Entry, metric: str) -> dict[str, object]:
    return {
        "board": leaderboard.title,
        "model": entry.label,
        "source": entry.run_with(metric).name,
        "standing": STANDINGS[entry.standing],
        "metric": metric,
        "title": leaderboard.task.explain(metric).title,
        **entry.estimate(metric),
        "caveats": ", ".join(entry.caveats),
    }


def _gap_record(entry: Entry) -> dict[str, object]:
    return {column: dict(entry.gap or {}).get(key) for column, key in _GAP_COLUMNS.items()}
