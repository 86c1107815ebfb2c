"""harness history, report and table"""

import json
from typing import TYPE_CHECKING, Any, get_args

import click

import harness

from ..api.report import DEFAULT_THUMBNAILS
from ..api.table import Shown
from ..catalog.registry import parts
from ..engine.resolver_choice import AS_WRITTEN
from ..scoring.metric import Preset
from . import flags
from .terminal import print_either, print_json, print_table, say, score_cell

if TYPE_CHECKING:
    import pandas


@click.command()
@click.option("--task", metavar="NAME", help="Only this task's runs.")
@flags.metrics
@click.option(
    "--out", metavar="FILE", help="Write every score to a .csv, .parquet, .md or .tex file."
)
@flags.settings("results")
@flags.as_json
def history(as_json: bool, **given: Any) -> None:
    """Show each task's primary metric for every model and period."""
    print_history(harness.history(**given), bool(given["metrics"]), as_json)


@click.command()
@click.argument("runs", nargs=-1)
@click.option("--out", metavar="FILE", help="A .html page, or .md, .tex or .csv leaderboards.")
@click.option("--figures", metavar="DIR", help="Write every chart as PDF and SVG, with its CSV.")
@click.option("--metric", metavar="NAME", help="What to rank by.  [default: the task's]")
@click.option("--no-thumbnails", is_flag=True, help="Leave the photos out; their licences vary.")
@click.option(
    "--max-thumbnails",
    type=click.IntRange(min=0),
    default=DEFAULT_THUMBNAILS,
    show_default=True,
    metavar="N",
)
@flags.settings("results")
@flags.as_json
def report(runs: tuple[str, ...], no_thumbnails: bool, as_json: bool, **given: Any) -> None:
    """Report on RUNS, or on all stored runs. The page is one file, and works offline."""
    if no_thumbnails:
        given["max_thumbnails"] = 0
    path = harness.write_report(runs=runs, **given)
    written = {"report": str(path)} if given["out"] else {}
    if given["figures"]:
        written["figures"] = given["figures"]
    print_either(as_json, written, f"Wrote {' and '.join(written.values())}")


@click.command()
@click.argument("runs", nargs=-1)
@click.option("--out", required=True, metavar="FILE", help="A .tex (booktabs), .md or .csv file.")
@flags.metrics
@click.option(
    "--show",
    type=click.Choice(get_args(Shown)),
    help="The runs' scores, their differences from the best, or an ablation's effects.",
)
@click.option("--preset", metavar="NAME", help=f"A benchmark's layout: {', '.join(parts(Preset))}.")
@flags.settings("results")
@flags.as_json
def table(runs: tuple[str, ...], as_json: bool, **given: Any) -> None:
    """Write RUNS, or all stored runs, as a paper's table, with n and a caption of the method."""
    path = harness.write_table(runs=runs, **given)
    print_either(as_json, {"table": str(path)}, f"Wrote {path}")


def print_history(frame: "pandas.DataFrame", all_metrics: bool, as_json: bool) -> None:
    rows = json.loads(frame.to_json(orient="records", double_precision=15))
    if as_json:
        print_json({"history": rows})
        return
    tables: dict[str, dict[str, dict[str, str]]] = {}
    for row in (row for row in rows if all_metrics or row["primary"]):
        table = tables.setdefault(f"{row['task']}: {row['title']} ({row['metric']})", {})
        cells = table.setdefault(f"{row['backend']} {row['setup']}".strip(), {})
        cell = score_cell(row) + ("" if row["status"] == "complete" else " incomplete")
        cell += f" {AS_WRITTEN}" if AS_WRITTEN in (row["notice"] or "") else ""
        cells[row["period"]] = "\n".join(filter(None, [cells.get(row["period"]), cell]))
    for title, table in tables.items():
        periods = sorted({period for cells in table.values() for period in cells})
        say(title, "bold")
        lines = ([model, *(cells.get(p, "-") for p in periods)] for model, cells in table.items())
        print_table(["", *periods], lines)
        say()
