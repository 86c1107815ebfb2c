"""The `report`, `table`, `bundle` and `verify` commands."""

from typing import Any, get_args

import click

import harness

from ...catalog.registry import parts
from ...console import flags
from ...console.terminal import INCOMPLETE, print_json, print_json_or_text, print_line, print_table
from ...core import counted
from ...scoring.metric import Preset
from .bundle import BundleFormat, Verification
from .report import DEFAULT_THUMBNAILS
from .table import TableKind


@click.command()
@click.argument("runs", nargs=-1)
@click.option("--out", metavar="FILE", help="A .html page, or .md, .tex or .csv leaderboards.")
@click.option("--figures", metavar="DIR", help="Write every chart as PDF and SVG, with its CSV.")
@click.option("--metric", metavar="NAME", help="The metric to rank by.  [default: the task's]")
@click.option("--no-thumbnails", is_flag=True, help="Leave the photos out; their licences vary.")
@click.option(
    "--max-thumbnails",
    type=click.IntRange(min=0),
    default=DEFAULT_THUMBNAILS,
    show_default=True,
    metavar="N",
    help="The most photos to include, errors first.",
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
    print_json_or_text(as_json, written, f"Wrote {' and '.join(written.values())}")


@click.command()
@click.argument("runs", nargs=-1)
@click.option("--out", required=True, metavar="FILE", help="A .tex (booktabs), .md or .csv file.")
@flags.metrics
@click.option(
    "--show",
    type=click.Choice(get_args(TableKind)),
    help="The runs' scores, their differences from the best, or an ablation's effects.",
)
@click.option("--preset", metavar="NAME", help=f"A benchmark's layout: {', '.join(parts(Preset))}.")
@flags.settings("results")
@flags.as_json
def table(runs: tuple[str, ...], as_json: bool, **given: Any) -> None:
    """Write RUNS, or all stored runs, as a table for a paper. Its caption states the method."""
    path = harness.write_table(runs=runs, **given)
    print_json_or_text(as_json, {"table": str(path)}, f"Wrote {path}")


_MAX_SHOWN = 20


@click.command()
@click.argument("runs", nargs=-1, required=True)
@click.option("--out", required=True, metavar="PATH", help="The .zip file to write, or a folder.")
@click.option(
    "--format",
    type=click.Choice(get_args(BundleFormat)),
    default="zip",
    help="eee writes a folder of Every Eval Ever's files.  [default: zip]",
)
@click.option(
    "--anonymous/--no-anonymous",
    default=True,
    help="Leave out paths, addresses, places and your own columns.  [default: anonymous]",
)
@flags.settings("results")
@flags.as_json
def bundle(runs: tuple[str, ...], as_json: bool, **given: Any) -> None:
    """Pack RUNS into one file that a reviewer can verify. It holds no photo or API key."""
    path = harness.bundle(*runs, **given)
    print_json_or_text(as_json, {"bundle": str(path)}, f"Wrote {path}")


@click.command()
@click.argument("file")
@flags.as_json
def verify(file: str, as_json: bool) -> None:
    """Score the bundle FILE again from its replies, with no key, data or network.

    The exit code is 0 if every number is reproduced, and 3 if not.
    """
    found = harness.verify(file)
    if as_json:
        print_json(found)
    else:
        _print_verification(found)
    if found["differences"]:
        click.get_current_context().exit(INCOMPLETE)


def _print_verification(found: Verification) -> None:
    scope, differences = counted(len(found["runs"]), "run"), found["differences"]
    if found["ablations"]:
        scope += f" and {counted(found['ablations'], 'ablation')}"
    if not differences:
        print_line(f"Every number is reproduced: {found['numbers']:,} in {scope}.", "bold")
        return
    print_line(
        f"NOT REPRODUCED: {len(differences):,} of {found['numbers']:,} numbers in {scope}.",
        "bold red",
    )
    values = [one for one in differences if one["number"].endswith(" value")]
    shown = (values or differences)[:_MAX_SHOWN]
    for run in dict.fromkeys(one["run"] for one in shown):
        print_line(f"\n{run}")
        rows = (
            [o["number"], _figure(o["stored"]), _figure(o["now"])] for o in shown if o["run"] == run
        )
        print_table(["", "stored", "now"], rows)
    if len(shown) < len(differences):
        print_line("\n--json lists them all.", "dim")


def _figure(value: object) -> str:
    if value is None:
        return "-"
    return f"{value:.6g}" if isinstance(value, float) else str(value)
