"""The contents of a paper's tables: scores, comparisons, ablation effects and presets."""

from collections.abc import Mapping, Sequence

from ...runs.resolver_choice import AS_WRITTEN
from ...runs.run import Run
from ...scoring.comparison import SIGNIFICANCE
from ...scoring.metric import Preset
from ...scoring.terms import glossary
from ...stats.intervals import FEWEST_CLUSTERS
from ...stats.wording import (
    NOTHING,
    Figure,
    change_text,
    interval_text,
    p_text,
    range_text,
    score_text,
)
from ..ablate.effects import Ablation, primary_sample_size
from ..compare.leaderboards import (
    METHOD_OF_INTERVALS,
    METHOD_OF_TESTS,
    STANDINGS,
    Board,
    Entry,
    sizes_text,
)
from .typesetting import Cell, Heading, PaperTable, Row

_ROUGH = f"A tilde marks a rough interval, from under {FEWEST_CLUSTERS} clusters."
_OF_A_GAP = {"difference": "value", "difference_low": "low", "difference_high": "high", "p": "p"}
_PARTIAL = "Runs below the rule answered only a part of the test set, and are not ranked."


def scores_table(board: Board, metrics: Sequence[str]) -> PaperTable:
    """A row for each run, and a column for each metric."""
    best = _best_values(board, metrics)

    def row(entry: Entry) -> Row:
        return [*_about(entry), *(_score(entry, name, best) for name in metrics)]

    titles = [Heading(board.task.explain(name).title) for name in metrics]
    return PaperTable(
        _caption(board, metrics, "Bold is the best in each column."),
        [Heading("Model"), Heading("n"), *titles],
        [[*map(row, board.ranked)], [*map(row, board.partial)]],
        [_record(board, entry, name) for entry in board.entries for name in metrics],
    )


def comparison_table(board: Board) -> PaperTable:
    """Each run's difference from the best, on the board's metric."""
    best = _best_values(board, [board.metric])

    def row(entry: Entry) -> Row:
        score = _score(entry, board.metric, best)
        tested = [_change(entry.gap), Cell(p_text(entry.gap))]
        return [*_about(entry), score, *tested, Cell(STANDINGS[entry.standing])]

    headings = ["Model", "n", board.task.explain(board.metric).title, "Minus the best", "p", ""]
    return PaperTable(
        _caption(board, [board.metric], f"Bold is the best. {METHOD_OF_TESTS}"),
        [*map(Heading, headings)],
        [[*map(row, board.ranked)], [*map(row, board.partial)]],
        [
            _record(board, entry, board.metric)
            | {column: dict(entry.gap or {}).get(key) for column, key in _OF_A_GAP.items()}
            for entry in board.entries
        ],
    )


def effects_table(found: Ablation, run: Run, metric: str) -> PaperTable:
    """An ablation's main effects and interactions on one metric. `run` is one of its cells."""
    size = run.estimate(metric)["n"] if metric != found["metric"] else primary_sample_size(found)

    def rows(contrasts: Mapping[str, Mapping[str, Figure]]) -> list[Row]:
        return [
            [
                Cell(name),
                Cell(f"{size:,}"),
                _change(e)._replace(bold=e["p"] is not None and e["p"] < SIGNIFICANCE),
                Cell(p_text(e) or NOTHING),
                Cell(score_text({"value": e.get("detectable")})),
            ]
            for name, by_metric in contrasts.items()
            if (e := by_metric.get(metric))
        ]

    title, meaning = run.task.explain(metric)
    firsts = ", ".join(f"{name}={levels[0]}" for name, levels in found["factors"].items())
    caption = (
        f"Ablation on {found['task']}: the change in {title} against {firsts}, averaged over the "
        f"other factors of a full factorial. {meaning} Intervals are 95%, from a jackknife over "
        "clusters, and p is from swapping whole clusters, with Holm's correction over all rows; "
        "only metrics chosen beforehand have one. Bold is p < 0.05. Detectable is the smallest "
        "effect that would be found four times in five."
    )
    if found.get("names_as_written"):
        title, caption = f"{title} ({AS_WRITTEN})", f"{caption} Scored with {AS_WRITTEN}."
    about = {"task": found["task"], "period": found["period"], "metric": metric, "title": title}
    return PaperTable(
        caption + ("" if found["status"] == "complete" else " The ablation is incomplete."),
        [*map(Heading, ["Level", "n", "Effect", "p", "Detectable"])],
        [rows(found["effects"]), rows(found["interactions"])],
        [
            about | {"contrast": name, "n": size, **by_metric[metric]}
            for name, by_metric in (found["effects"] | found["interactions"]).items()
            if metric in by_metric
        ],
    )


def preset_table(board: Board, preset: Preset) -> PaperTable | None:
    """A benchmark's own layout, in percent. None if the board has no score of it."""
    layout = next((one for one in preset.layouts if one.keys() & set(board.defined)), None)
    if not layout:
        return None
    best, paper = _best_values(board, list(layout)), preset.published
    misread = [e for e in board.entries if paper and not paper.can_read(e.run.value)]

    def row(entry: Entry) -> Row:
        label, n = _about(entry)
        label = Cell(f"{label.text} ‡") if entry in misread else label
        return [label, n, *(_percent(entry.run.value(m), _is_best(entry, m, best)) for m in layout)]

    notes = [f"{board.title}, in percent.", preset.note, "Bold is the best of the runs made here."]
    sizes = range_text([n for e in board.ranked for m in layout if (n := e.run.estimate(m)["n"])])
    notes.append(f"n is the samples answered, and each column rests on {sizes} of them.")
    records = [_record(board, entry, name) for entry in board.entries for name in layout]
    published: list[Row] = []
    for model, figures in paper.figures().items() if paper else ():
        published.append([Cell(f"{model} †"), Cell(""), *(_percent(figures[m]) for m in layout)])
        about = {"model": model, "source": "published"}
        records += [about | {"metric": name, "value": figures[name]} for name in layout]
    if board.partial:
        notes.append("Runs with a smaller n answered only a part of the test set.")
    if misread:
        notes.append("‡ These rules could read under half of the run's replies.")
    if paper:
        notes.append(f"† As published in {paper.source}, with its own prompt; not measured here.")
    headings = [Heading(text, group) for group, text in layout.values()]
    blocks = [[*map(row, board.ranked)], [*map(row, board.partial)], published]
    return PaperTable(" ".join(notes), [Heading("Model"), Heading("n"), *headings], blocks, records)


def _best_values(board: Board, metrics: Sequence[str]) -> dict[str, float]:
    """By metric. A run with no rival is not the best of anything."""
    best = {}
    for name in metrics if len(board.ranked) > 1 else ():
        if values := [v for entry in board.ranked if (v := entry.run.value(name)) is not None]:
            best[name] = max(values, key=lambda value: board.task.merit(name, value))
    return best


def _about(entry: Entry) -> tuple[Cell, Cell]:
    mark = " (partial)" if entry.standing == "partial" else ""
    return Cell(entry.label + mark), Cell(f"{entry.answered:,}")


def _is_best(entry: Entry, metric: str, best: Mapping[str, float]) -> bool:
    return (
        entry.standing != "partial" and metric in best and entry.run.value(metric) == best[metric]
    )


def _score(entry: Entry, metric: str, best: Mapping[str, float]) -> Cell:
    estimate = entry.run.estimate(metric)
    return Cell(score_text(estimate), interval_text(estimate), _is_best(entry, metric, best))


def _change(effect: Figure | None) -> Cell:
    value, _, interval = change_text(effect).partition(" ")
    return Cell(value, interval) if effect and effect["value"] is not None else Cell("")


def _percent(value: float | None, bold: bool = False) -> Cell:
    return Cell(NOTHING) if value is None else Cell(f"{100 * value:.2f}", bold=bold)


def _caption(board: Board, metrics: Sequence[str], method: str) -> str:
    terms = glossary(map(board.task.explain, metrics))
    estimates = [entry.run.estimate(name) for entry in board.entries for name in metrics]
    sizes = (f"{board.task.explain(m).title} {sizes_text(board.ranked, m)}" for m in metrics)
    sentences = [
        f"{board.title}.",
        *(f"{title}: {meaning}" for title, meaning in terms),
        f"n is the samples answered; those with the label that a score needs: {', '.join(sizes)}.",
        METHOD_OF_INTERVALS,
        _ROUGH if any(interval_text(e).startswith("~") for e in estimates) else "",
        method,
        _PARTIAL if board.partial else "",
    ]
    return " ".join(filter(None, sentences))


def _record(board: Board, entry: Entry, metric: str) -> dict[str, object]:
    return {
        "board": board.title,
        "model": entry.label,
        "source": entry.run.name,
        "standing": STANDINGS[entry.standing],
        "metric": metric,
        "title": board.task.explain(metric).title,
        **entry.run.estimate(metric),
    }
