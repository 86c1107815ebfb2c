"""The contents of each kind of table: scores, comparisons, effects, presets and leaderboards."""

from collections.abc import Mapping, Sequence
from typing import Final

from ...core import dollars
from ...files.paper_tables import Cell, Heading, Row, Table
from ...runs.documents import PairedChange, Score
from ...runs.resolver_choice import AS_WRITTEN
from ...runs.run import Run, paired_arms
from ...scoring.comparison import SIGNIFICANCE
from ...scoring.metric import Preset
from ...scoring.perturbations import all_scores
from ...scoring.terms import glossary
from ...stats.formatting import NOTHING, change_text, interval_text, p_text, range_text, score_text
from ...storage.folder import RunFolder
from ..ablate.design import count_cells
from ..ablate.effects import Ablation, ablation_title, cell_names, primary_sample_size
from ..ablate.verdicts import cell_mark, effects_of_each_backend, effects_on, snapshot_warning
from ..compare.labels import RunDescription, describe_runs
from ..compare.leaderboards import (
    METHOD_OF_INTERVALS,
    METHOD_OF_TESTS,
    ROUGH_INTERVALS,
    STANDINGS,
    Entry,
    Leaderboard,
    sizes_text,
)

_GAP_COLUMNS = {"difference": "value", "difference_low": "low", "difference_high": "high", "p": "p"}
_DESCRIPTION_COLUMNS: Final = ("task", "backend", "setup", "period", "run")
_PARTIAL = "Runs below the rule answered only a part of the test set, and are not ranked."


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
        tested = [_change(entry.gap), Cell(p_text(entry.gap))]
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
            _record(leaderboard, entry, leaderboard.metric)
            | {column: dict(entry.gap or {}).get(key) for column, key in _GAP_COLUMNS.items()}
            for entry in leaderboard.entries
        ],
    )


def effects_table(ablation: Ablation, run: Run, metric: str) -> Table:
    """An ablation's main effects and interactions on one metric. `run` is one of its cells."""
    size = _shared_sample_size(ablation, run, metric)

    def rows(effects: Mapping[str, PairedChange]) -> list[Row]:
        return [
            [
                Cell(name),
                Cell(f"{size:,}"),
                _change(e)._replace(bold=e["p"] is not None and e["p"] < SIGNIFICANCE),
                Cell(p_text(e) or NOTHING),
                Cell(score_text({"value": e.get("detectable")})),
            ]
            for name, e in effects.items()
        ]

    effects, of_each_backend = (
        effects_on(ablation, metric),
        effects_of_each_backend(ablation, metric),
    )
    main = {name: effect for name, effect in effects.items() if name in ablation["effects"]}
    interactions = {name: effect for name, effect in effects.items() if name not in main}
    design = "fractional" if len(ablation["cells"]) < count_cells(ablation["factors"]) else "full"
    title, meaning = run.task.explain(metric)
    firsts = ", ".join(f"{name}={levels[0]}" for name, levels in ablation["factors"].items())
    caption = (
        f"{ablation_title(ablation)}, on {ablation['task']}: the change in {title} against "
        f"{firsts}, averaged over the other factors of a {design} factorial. {meaning} "
        "Intervals are 95%, from a jackknife "
        "over clusters, and p is from swapping whole clusters, with Holm's correction over all "
        "rows; only metrics chosen beforehand have one. Bold is p < 0.05. Detectable is the "
        "smallest effect that would be found four times in five."
    )
    if ablation.get("names_as_written"):
        title, caption = f"{title} ({AS_WRITTEN})", f"{caption} Scored with {AS_WRITTEN}."
    if ablation.get("aliases"):
        caption += ' Interactions joined by "or" cannot be told apart.'
    if mixture := snapshot_warning(ablation):
        caption += f" {mixture}"
    if ablation["status"] != "complete":
        caption += " The ablation is incomplete."
    about = {
        "task": ablation["task"],
        "period": ablation["period"],
        "metric": metric,
        "title": title,
    }
    return Table(
        caption,
        [*map(Heading, ["Level", "n", "Effect", "p", "Detectable"])],
        [rows(main), rows(interactions), rows(of_each_backend)],
        [
            {**about, "contrast": name, "n": size, **effect}
            for name, effect in (effects | of_each_backend).items()
        ],
    )


def cells_table(ablation: Ablation, run: Run) -> Table:
    """An ablation's cells, and each backend's best cell with its gain on held-out clusters."""
    (title, meaning), factors = run.task.explain(ablation["metric"]), ablation["factors"]
    about = {"task": ablation["task"], "period": ablation["period"], "metric": ablation["metric"]}
    cells, winners, records = [], [], []

    def row(levels: Mapping[str, str], score: Score | None, gain: PairedChange | None) -> Row:
        figure = Cell(score_text(score), interval_text(score)) if score else Cell(NOTHING)
        size = Cell(f"{score['n']:,}" if score else "")
        return [*(Cell(levels[name]) for name in factors), size, figure, _change(gain)]

    for cell in ablation["cells"]:
        cells.append(
            [*row(cell["levels"], cell["score"], None)[:-1], Cell(cell_mark(ablation, cell))]
        )
        records.append({**about, "cell": _levels_text(cell["levels"]), **(cell["score"] or {})})
    for best in filter(None, ablation["best"].values()):
        winners.append(row(best["levels"], best["held_out"], best["gain"]))
        gain = {f"gain_{key}": figure for key, figure in best["gain"].items()}
        records.append({**about, "best": _levels_text(best["levels"]), **best["held_out"], **gain})
    caption = f"{ablation_title(ablation)}, on {ablation['task']}: {title} in each cell. {meaning}"
    if winners:
        caption += (
            " A row with a gain is the cell that scored best on half the clusters. Its score, and "
            "its gain over the first levels, are on the other half."
        )
    headings = [*map(Heading, [*factors, "n", title, "Held-out gain"])]
    return Table(f"{caption} {METHOD_OF_INTERVALS}", headings, [cells, winners], records)


def _levels_text(levels: Mapping[str, str]) -> str:
    return " ".join(f"{factor}={level}" for factor, level in levels.items())


def _shared_sample_size(ablation: Ablation, cell: Run, metric: str) -> int:
    """Count the samples that every cell answered and that this metric is computed from."""
    if metric == ablation["metric"]:
        return primary_sample_size(ablation)
    if len(cell.answered()) == ablation["samples"]:
        return cell.estimate(metric)["n"]
    runs = [Run(RunFolder(cell.folder.path.with_name(name))) for name in cell_names(ablation)]
    arms, scorers = paired_arms(runs)
    score = all_scores(scorers, arms[0], until=metric).get(metric)
    return score.estimate().n if score else 0


def preset_table(leaderboard: Leaderboard, preset: Preset) -> Table | None:
    """A benchmark's own layout, in percent, or None if the runs have none of its metrics."""
    layout = next(
        (one for one in preset.layouts if one.keys() & set(leaderboard.defined_metrics)), None
    )
    if not layout:
        return None
    best, paper = _best_values(leaderboard, list(layout)), preset.published
    misread = [e for e in leaderboard.entries if paper and not paper.can_read(e.run.value)]

    def row(entry: Entry) -> Row:
        label, n = _label_and_n(entry)
        label = Cell(f"{label.text} ‡") if entry in misread else label
        return [label, n, *(_percent(entry.run.value(m), _is_best(entry, m, best)) for m in layout)]

    notes = [
        f"{leaderboard.title}, in percent.",
        preset.note,
        "Bold is the best of the runs made here.",
    ]
    sizes = range_text(
        [n for e in leaderboard.ranked for m in layout if (n := e.run.estimate(m)["n"])]
    )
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
    if leaderboard.partial:
        notes.append("Runs with a smaller n answered only a part of the test set.")
    if misread:
        notes.append("‡ These rules could read under half of the run's replies.")
    if paper:
        notes.append(f"† As published in {paper.source}, with its own prompt; not measured here.")
    headings = [Heading(text, group) for group, text in layout.values()]
    blocks = [[*map(row, leaderboard.ranked)], [*map(row, leaderboard.partial)], published]
    return Table(" ".join(notes), [Heading("Model"), Heading("n"), *headings], blocks, records)


def plain_leaderboards(leaderboards: Sequence[Leaderboard]) -> list[Table]:
    """The tables of `report`, which have no captions. Their CSV records hold every metric."""
    runs = [entry.run for leaderboard in leaderboards for entry in leaderboard.entries]
    descriptions = dict(zip(runs, describe_runs(runs), strict=True))
    return [_plain_leaderboard(leaderboard, descriptions) for leaderboard in leaderboards]


def _plain_leaderboard(
    leaderboard: Leaderboard, descriptions: Mapping[Run, RunDescription]
) -> Table:
    metrics = list(dict.fromkeys([leaderboard.metric, *leaderboard.runs[0].scores.headline]))

    def row(entry: Entry) -> Row:
        scores = map(entry.run.estimate, metrics)
        texts = [
            _marked_label(entry),
            *(f"{score_text(score)} {interval_text(score)}".strip() for score in scores),
            f"{entry.answered:,}",
            change_text(entry.gap) if entry.gap else "",
            p_text(entry.gap),
            STANDINGS[entry.standing],
            dollars(entry.run.scores.cost_usd),
        ]
        return [*map(Cell, texts)]

    titles = (leaderboard.task.explain(name).title for name in metrics)
    header = [leaderboard.title, *titles, "n", "minus the best", "p", "against the best", "cost"]
    records = [
        {
            **{key: descriptions[entry.run][key] for key in _DESCRIPTION_COLUMNS},
            "standing": entry.standing,
            "status": entry.run.scores.status,
            "metric": name,
            **entry.run.estimate(name),
            "board": leaderboard.title,
        }
        for entry in leaderboard.entries
        for name in entry.run.scores.metrics
    ]
    return Table(None, [*map(Heading, header)], [[*map(row, leaderboard.entries)]], records)


def _best_values(leaderboard: Leaderboard, metrics: Sequence[str]) -> dict[str, float]:
    """Find the best value of each metric, to set in bold. A run that is ranked alone has none."""
    if len(leaderboard.ranked) < 2:
        return {}
    best = {}
    for name in metrics:
        if values := [
            v for entry in leaderboard.ranked if (v := entry.run.value(name)) is not None
        ]:
            best[name] = max(values, key=lambda value: leaderboard.task.oriented_score(name, value))
    return best


def _label_and_n(entry: Entry) -> tuple[Cell, Cell]:
    mark = " (partial)" if entry.standing == "partial" else ""
    return Cell(_marked_label(entry) + mark), Cell(f"{entry.answered:,}")


def _marked_label(entry: Entry) -> str:
    return f"{entry.label} (mixed snapshots)" if entry.run.mixes_snapshots else entry.label


def _is_best(entry: Entry, metric: str, best: Mapping[str, float]) -> bool:
    return (
        entry.standing != "partial" and metric in best and entry.run.value(metric) == best[metric]
    )


def _score(entry: Entry, metric: str, best: Mapping[str, float]) -> Cell:
    estimate = entry.run.estimate(metric)
    return Cell(score_text(estimate), interval_text(estimate), _is_best(entry, metric, best))


def _change(effect: PairedChange | None) -> Cell:
    value, _, interval = change_text(effect).partition(" ")
    return Cell(value, interval) if effect and effect["value"] is not None else Cell("")


def _percent(value: float | None, bold: bool = False) -> Cell:
    return Cell(NOTHING) if value is None else Cell(f"{100 * value:.2f}", bold=bold)


def _caption(leaderboard: Leaderboard, metrics: Sequence[str], method: str) -> str:
    terms = glossary(map(leaderboard.task.explain, metrics))
    estimates = [entry.run.estimate(name) for entry in leaderboard.entries for name in metrics]
    sizes = (
        f"{leaderboard.task.explain(m).title} {sizes_text(leaderboard.ranked, m)}" for m in metrics
    )
    sentences = [
        f"{leaderboard.title}.",
        *(f"{title}: {meaning}" for title, meaning in terms),
        f"n is the samples answered; those with the label that a score needs: {', '.join(sizes)}.",
        METHOD_OF_INTERVALS,
        ROUGH_INTERVALS if any(interval_text(e).startswith("~") for e in estimates) else "",
        method,
        _PARTIAL if leaderboard.partial else "",
    ]
    return " ".join(filter(None, sentences))


def _record(leaderboard: Leaderboard, entry: Entry, metric: str) -> dict[str, object]:
    return {
        "board": leaderboard.title,
        "model": _marked_label(entry),
        "source": entry.run.name,
        "standing": STANDINGS[entry.standing],
        "metric": metric,
        "title": leaderboard.task.explain(metric).title,
        **entry.run.estimate(metric),
    }
