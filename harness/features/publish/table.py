"""Write runs as tables for a paper."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Literal, get_args

from ...catalog.registry import part
from ...core import InputError, log, require_known, user_path
from ...files.paper_tables import tables_text
from ...files.table_formats import TABLE_FORMATS, output_format
from ...files.table_model import Table
from ...files.writing import save_output
from ...scoring.metric import Preset
from ...storage.names import RunRef
from ..ablate.effects import ablation_title
from ..compare.leaderboards import Leaderboard
from .ablation_tables import cells_table, effects_table
from .searches import search_table
from .selection import Selection
from .table_layouts import comparison_table, further_tables, preset_table, scores_table

TableKind = Literal["scores", "comparison", "effects"]


def write_table(
    out: str | Path,
    runs: Iterable[RunRef] | RunRef | None = None,
    *,
    metrics: str | Sequence[str] = (),
    show: TableKind | None = None,
    preset: str | None = None,
    results: str | Path = "results",
) -> Path:
    """Write the named runs, or all, as .tex (booktabs), .md or .csv: a table for each test set.

    `show` chooses the runs' `scores`, their `comparison` with the best, or an ablation's `effects`.
    The default is scores, or effects if every run is an ablation's cell. Scores are followed by any
    judges' grades, the consistency under any perturbations, and any prompt search. An ablation's
    name among the `runs` gives its effects, and a table of its cells. `metrics` chooses the scores
    to show. `preset` names a benchmark's own layout; `harness table --help` lists them.
    """
    path, names = user_path(out), [metrics] if isinstance(metrics, str) else list(metrics)
    suffix = output_format(path, TABLE_FORMATS)
    require_known("--show", "kind of table", [show] if show else [], get_args(TableKind))
    if preset and (names or show):
        raise InputError("--preset has its own columns. Leave out --metric and --show.")
    selection = Selection(runs, results)
    names = [selection.metric_named(name) for name in names]
    if preset:
        tables = _preset_tables(selection, part(Preset, preset, "--preset"))
    elif show == "effects" or (selection.ablations and not (show or selection.leaderboard_runs)):
        tables = _effects_tables(selection, names)
    elif show == "comparison":
        tables = _comparison_tables(selection, names)
    else:
        tables = _scores_tables(selection, names)
    if not (preset or show):
        tables += map(search_table, selection.searches)
    if not tables:
        raise InputError(
            "No run on a leaderboard has such scores. Name the runs, or choose others."
        )
    save_output(path, tables_text(tables, suffix).encode())
    return path


def _leaderboards(selection: Selection, metric: str | None = None) -> list[Leaderboard]:
    """Runs that the user named stand side by side, even if they are of several periods."""
    return selection.leaderboards(metric, by_period=selection.is_everything)


def _scores_tables(selection: Selection, names: Sequence[str]) -> list[Table]:
    tables = []
    for leaderboard in _leaderboards(selection, next(iter(names), None)):
        held = [name for name in names if any(name in r.scores.metrics for r in leaderboard.runs)]
        if held or not names:
            tables.append(scores_table(leaderboard, held or leaderboard.overview))
            tables += further_tables(leaderboard, selection.judges)
        else:
            log.warning(f"Left out, since it has none of those scores: {leaderboard.title}.")
    return tables


def _comparison_tables(selection: Selection, names: Sequence[str]) -> list[Table]:
    if not names:
        return [*map(comparison_table, _leaderboards(selection))]
    leaderboards = (
        leaderboard
        for name in names
        for leaderboard in _leaderboards(selection, name)
        if leaderboard.metric == name
    )
    return [*map(comparison_table, leaderboards)]


def _effects_tables(selection: Selection, names: Sequence[str]) -> list[Table]:
    if not selection.ablations:
        raise InputError(
            "--show effects: none of these runs is of an ablation. Run `harness ablate`."
        )
    tables = []
    for ablation in selection.ablations:
        if not ablation["samples"]:
            log.warning(f"Left out, since its cells share no sample: {ablation_title(ablation)}.")
            continue
        cell = selection.a_cell_of(ablation)
        tables += [effects_table(ablation, cell, name) for name in names or [ablation["metric"]]]
        if selection.names_an_ablation:
            tables.append(cells_table(ablation, cell))
    return [table for table in tables if table.records]


def _preset_tables(selection: Selection, preset: Preset) -> list[Table]:
    if tables := [t for one in _leaderboards(selection) if (t := preset_table(one, preset))]:
        return tables
    raise InputError(
        f"--preset {preset.name}: no run on a leaderboard has its scores. Name some runs of that "
        "task."
    )
