"""Write a paper's tables."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Literal, get_args

from ...catalog.registry import part
from ...core import InputError, log, require_known, some_of, user_path
from ...files.table_formats import TABLE_FORMATS, output_format, rows_of, table_text
from ...files.writing import save_output
from ...scoring.metric import Preset
from ...storage.names import RunRef
from ..compare.labels import metric_named
from .paper import comparison_table, effects_table, preset_table, scores_table
from .selection import Selection
from .typesetting import PaperTable, as_latex, as_markdown

Shown = Literal["scores", "comparison", "effects"]
_LAST_LATIN = 0x17F


def write_table(
    out: str | Path,
    runs: Iterable[RunRef] | RunRef | None = None,
    *,
    metrics: str | Sequence[str] = (),
    show: Shown | None = None,
    preset: str | None = None,
    results: str | Path = "results",
) -> Path:
    """Write the named runs, or all, as .tex (booktabs), .md or .csv: a table for each test set.

    `show` is the runs' `scores`, their `comparison` with the best, or an ablation's `effects`. By
    default it is scores, or effects where every run is an ablation's. `preset` is a benchmark's own
    layout; `harness table --help` lists them.
    """
    path, names = user_path(out), [metrics] if isinstance(metrics, str) else list(metrics)
    suffix = output_format(path, list(TABLE_FORMATS))
    require_known("--show", "kind of table", [show] if show else [], get_args(Shown))
    if preset and (names or show):
        raise InputError("--preset has its own columns. Leave out --metric and --show.")
    chosen = Selection(runs, results)
    names = [metric_named(chosen.runs, name) for name in names]
    if preset:
        tables = _of_preset(chosen, part(Preset, preset, "--preset"))
    elif show == "effects" or not (show or chosen.contenders):
        tables = _of_effects(chosen, names)
    else:
        tables = (
            _of_comparisons(chosen, names) if show == "comparison" else _of_scores(chosen, names)
        )
    if not tables:
        raise InputError("No run on a board has such scores. Name the runs, or choose others.")
    save_output(path, _as_text(tables, suffix).encode())
    return path


def _of_scores(chosen: Selection, names: Sequence[str]) -> list[PaperTable]:
    tables = []
    for board in chosen.boards(next(iter(names), None)):
        held = [name for name in names if any(name in r.scores.metrics for r in board.runs)]
        if held or not names:
            tables.append(scores_table(board, held or board.overview))
    return tables


def _of_comparisons(chosen: Selection, names: Sequence[str]) -> list[PaperTable]:
    if not names:
        return [*map(comparison_table, chosen.boards())]
    boards = (board for name in names for board in chosen.boards(name) if board.metric == name)
    return [*map(comparison_table, boards)]


def _of_effects(chosen: Selection, names: Sequence[str]) -> list[PaperTable]:
    if not chosen.ablations:
        raise InputError(
            "--show effects: none of these runs is of an ablation. Run `harness ablate`."
        )
    tables = (
        effects_table(found, chosen.a_cell_of(found), name)
        for found in chosen.ablations
        for name in names or [found["metric"]]
    )
    return [table for table in tables if table.records]


def _of_preset(chosen: Selection, preset: Preset) -> list[PaperTable]:
    if tables := [table for board in chosen.boards() if (table := preset_table(board, preset))]:
        return tables
    raise InputError(
        f"--preset {preset.name}: no run on a board has its scores. Name some runs of that task."
    )


def _as_text(tables: Sequence[PaperTable], suffix: str) -> str:
    if suffix == ".csv":
        records = [record for table in tables for record in table.records]
        return table_text(rows_of(records, " ".join(records[0])), suffix)
    text = "\n".join(map(as_latex if suffix == ".tex" else as_markdown, tables))
    if suffix == ".tex" and (foreign := sorted({c for c in text if ord(c) > _LAST_LATIN})):
        log.warning(f"pdfLaTeX may not set {some_of(foreign)}. Use LuaLaTeX, or rename the runs.")
    return text
