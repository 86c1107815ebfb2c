"""The tables of an ablation: its effects, and its cells."""

from collections.abc import Mapping

from ...core import dollars
from ...files.table_model import Cell, Heading, Row, Table
from ...runs.documents import PairedChange, Score, is_significant
from ...runs.resolver_choice import AS_WRITTEN
from ...runs.run import Run, paired_arms
from ...runs.table_cells import change_cell, score_cell
from ...scoring.perturbations import all_scores
from ...stats.formatting import NOTHING, p_text, score_text
from ...storage.folder import RunFolder
from ..ablate.design import count_cells
from ..ablate.effects import Ablation, ablation_title, cell_names, primary_sample_size
from ..ablate.verdicts import cell_mark, effects_of_each_backend, effects_on, snapshot_warning
from ..compare.leaderboards import METHOD_OF_INTERVALS


def effects_table(ablation: Ablation, run: Run, metric: str) -> Table:
    """An ablation's main effects and interactions on one metric. `run` is one of its cells."""
    size = _shared_sample_size(ablation, run, metric)

    def rows(effects: Mapping[str, PairedChange]) -> list[Row]:
        return [
            [
                Cell(name),
                Cell(f"{size:,}"),
                change_cell(e)._replace(bold=is_significant(e)),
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
    if run.scores.notice:
        caption += f" {run.scores.notice}"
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
    title, meaning = run.task.explain(ablation["metric"])
    about = {"task": ablation["task"], "period": ablation["period"], "metric": ablation["metric"]}
    cells, winners, records = [], [], []

    def row(levels: Mapping[str, str], score: Score | None, remark: Cell, cost: str = "") -> Row:
        size = Cell(f"{score['n']:,}" if score else "")
        return [Cell(_levels_text(levels)), size, score_cell(score), remark, Cell(cost)]

    for cell in ablation["cells"]:
        remark = Cell(cell_mark(ablation, cell))
        cells.append(row(cell["levels"], cell["score"], remark, dollars(cell["cost_usd"])))
        described = {"cell": _levels_text(cell["levels"]), "note": cell_mark(ablation, cell)}
        records.append(
            {**about, **described, **(cell["score"] or {}), "cost_usd": cell["cost_usd"]}
        )
    for best in filter(None, ablation["best"].values()):
        winners.append(row(best["levels"], best["held_out"], change_cell(best["gain"])))
        gain = {f"gain_{key}": figure for key, figure in best["gain"].items()}
        records.append({**about, "best": _levels_text(best["levels"]), **best["held_out"], **gain})
    caption = f"{ablation_title(ablation)}, on {ablation['task']}: {title} in each cell. {meaning}"
    if winners:
        caption += (
            " A row with a gain is the cell that scored best on half the clusters. Its score, and "
            "its gain over the first levels, are on the other half."
        )
    if ablation.get("names_as_written"):
        caption += f" Scored with {AS_WRITTEN}."
    if ablation["status"] != "complete":
        caption += " The ablation is incomplete."
    headings = [*map(Heading, ["Levels", "n", title, "Held-out gain", "Cost"])]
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
