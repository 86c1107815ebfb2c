"""harness study, drift and history"""

import json
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import click

import harness

from ...console import flags
from ...console.asking import run_and_print
from ...console.results import metric_titles, print_spending
from ...console.terminal import Document, print_json, print_line, print_table, score_cell
from ...core import counted, some_of
from ...runs.resolver_choice import AS_WRITTEN
from ...stats.formatting import change_text, p_text
from ..compare.printing import print_leaderboard
from .drift import Drift

if TYPE_CHECKING:
    import pandas


@click.command()
@click.argument("file")
@flags.settings("period", "max_cost")
@flags.dry_run
@flags.as_json
def study(**given: Any) -> None:
    """Run every backend, task and prompt that the TOML FILE names. One failure stops no other."""
    run_and_print(harness.run_study, print_study, given)


def print_study(found: Document) -> None:
    print_line(f"Period {found['period']}\n", "bold")
    for leaderboard in found["comparison"]:
        print_leaderboard(leaderboard)
        print_line()
    for result in found["results"]:
        print_line(f"Run: {result['run']} ({result['status']}) {result['stopped'] or ''}".strip())
    for error in found["errors"]:
        print_line("Not run: {backend} on {task}: {error}".format(**error), "red")
    print_spending(found["cost_usd"], found["possible_cost_usd"])


_MAX_CHANGES = 10


@click.command()
@click.argument("old_run")
@click.argument("new_run")
@flags.metrics
@flags.settings("results")
@flags.as_json
def drift(
    old_run: str, new_run: str, metrics: tuple[str, ...], results: str, as_json: bool
) -> None:
    """Split the change from OLD_RUN to NEW_RUN into labels, removals, model and additions.

    Give two periods, such as 2026-Q3 2026-Q4, to do that for every model that was run in both.
    """
    found = harness.drift(old_run, new_run, results=results)
    if as_json:
        print_json(found)
    elif "drifts" in found:
        for index, one in enumerate(found["drifts"]):
            if index > 0:
                print_line("\n")
            _print_drift(one, metrics)
    else:
        _print_drift(found, metrics)


def _print_drift(found: Drift, metrics: Sequence[str]) -> None:
    print_line(f"{found['label']}. {found['verdict']}", "bold")
    shared, title_of = counted(found["anchor"], "sample"), metric_titles(found["new"])
    print_line(f"{found['old']}\nto {found['new']}, with {shared} in both")
    for name in flags.known_metrics(metrics or found["headline"], found["changes"]):
        print_line()
        rows = ([term, change_text(e), p_text(e)] for term, e in found["changes"][name].items())
        print_table([title_of(name), "change", "p"], rows)
    print_line()
    for when, served in found["served_models"].items():
        print_line(f"Served, {when}: {', '.join(served) or 'not recorded'}")
    samples = found["samples"]
    for kind in ("fixed", "regressed", "relabelled", "removed", "added", "unanswered"):
        if samples[kind]:
            print_line(f"{kind.title()} ({len(samples[kind]):,}): {some_of(samples[kind])}")
    # A changed genus changes the species too, so each sample is shown at its coarsest change.
    coarsest = {change["sample"]: change for change in reversed(samples["changed"])}
    changed = list(reversed(coarsest.values()))
    print_line(f"Answered differently: {counted(len(changed), 'sample')}")
    for change in changed[:_MAX_CHANGES]:
        kind = f" (a {change['kind']})" if change["kind"] else ""
        print_line("  {sample}: {field} was {old}, is {new}".format(**change) + kind)
    if len(changed) > _MAX_CHANGES:
        print_line("  --json lists them all.", "dim")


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
    _print_history(harness.history(**given), bool(given["metrics"]), as_json)


def _print_history(dataframe: "pandas.DataFrame", all_metrics: bool, as_json: bool) -> None:
    rows = json.loads(dataframe.to_json(orient="records", double_precision=15))
    if as_json:
        print_json({"history": rows})
        return
    tables: dict[str, dict[str, dict[str, str]]] = {}
    for row in rows:
        if not (all_metrics or row["primary"]):
            continue
        table = tables.setdefault(f"{row['task']}: {row['title']} ({row['metric']})", {})
        cells = table.setdefault(f"{row['backend']} {row['setup']}".strip(), {})
        cell = score_cell(row)
        if row["status"] != "complete":
            cell += " incomplete"
        if AS_WRITTEN in (row["notice"] or ""):
            cell += f" {AS_WRITTEN}"
        cells[row["period"]] = "\n".join(filter(None, [cells.get(row["period"]), cell]))
    for title, table in tables.items():
        periods = sorted({period for cells in table.values() for period in cells})
        print_line(title, "bold")
        lines = ([model, *(cells.get(p, "-") for p in periods)] for model, cells in table.items())
        print_table(["", *periods], lines)
        print_line()
