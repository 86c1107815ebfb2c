"""harness study, drift and history"""

import json
from typing import Any, cast

import click

import harness

from ...console import flags
from ...console.asking import exit_if_incomplete, run_and_print
from ...console.terminal import (
    GATE_FAILED,
    INCOMPLETE,
    Document,
    print_error,
    print_json,
    print_line,
)
from ...core import user_path
from .drift import Drift
from .history import History
from .printing import print_drift, print_study, print_trend


@click.command()
@click.argument("file")
@flags.settings("period", "max_cost")
@flags.dry_run
@flags.as_json
def study(**given: Any) -> None:
    """Run every backend, task and prompt that the TOML FILE names, and say what has changed.

    One failure stops no other run. The exit code is 4 if the file has a [gate] and it fails.
    """
    found = run_and_print(harness.run_study, print_study, given)
    if found["status"] == "incomplete":
        _exit_incomplete(found)
    if found.get("gate") and not found["gate"]["passed"]:
        click.get_current_context().exit(GATE_FAILED)


def _exit_incomplete(found: Document) -> None:
    """Advise repeating the command, unless only a retired model's successor is lacking."""
    unfinished = [r for r in found["results"] if r["status"] != "complete" and not r["retired"]]
    if unfinished or found["errors"]:
        exit_if_incomplete(found["status"], None)
    print_error("A retired model has no successor. Name one in the study file, or remove it.")
    click.get_current_context().exit(INCOMPLETE)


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

    Give two periods, such as 2026-Q3 2026-Q4, to do that for every series that was run in both.
    """
    found = harness.drift(old_run, new_run, results=results)
    if as_json:
        print_json(found)
    elif "drifts" in found:
        for index, one in enumerate(found["drifts"]):
            if index > 0:
                print_line("\n")
            print_drift(one, metrics)
    else:
        print_drift(cast(Drift, found), metrics)


@click.command()
@click.option("--task", metavar="NAME", help="Only this task's runs.")
@flags.metrics
@click.option(
    "--out",
    metavar="FILE",
    help="Write the table as .md or .tex, or every score as .csv or .parquet.",
)
@flags.settings("results")
@flags.as_json
def history(as_json: bool, out: str | None, **given: Any) -> None:
    """Show each model's trend across periods, in each task's primary metric."""
    found = History(**given)
    if out:
        found.save(user_path(out))
    if as_json:
        rows = found.dataframe.to_json(orient="records", double_precision=15)
        print_json({"history": json.loads(rows)})
        return
    for trend in found.trends:
        print_trend(trend)
        print_line()
