"""harness judge and harness validate"""

from collections.abc import Callable
from functools import partial
from typing import Any

import click

import harness

from ...console import flags
from ...console.asking import ask_and_report, exit_if_incomplete, run_and_print
from ...console.results import print_spending, report_result
from ...console.terminal import Document, print_json_or_text, print_line
from ..compare.printing import print_grades
from .judge import FOR_JUDGES


@click.command(cls=flags.CommandWithSettings)
@click.argument("runs", nargs=-1, required=True)
@click.option(
    "--backend",
    required=True,
    multiple=True,
    metavar="MODEL",
    help="The judge. Repeat it for a panel.",
)
@click.option(
    "--name",
    multiple=True,
    metavar="LABEL",
    help="What to call each judge's run. With several RUNS, each one's name is added.",
)
@click.option("--notes", metavar="FILE", help="A table of experts' notes: taxon, notes.")
@click.option(
    "--rubric",
    "prompt",
    metavar="NAME|FILE",
    help="A rubric to use instead of prompts/rubric.jinja.",
)
@click.option("--data", metavar="PATH", help="Where the photos are, if they have moved.")
@flags.settings(*FOR_JUDGES)
@flags.dry_run
@flags.as_json
def judge(runs: tuple[str, ...], **given: Any) -> None:
    """Grade the explanations in RUNS, which were made with --set explain=on."""
    ask: Callable[..., Any] = partial(harness.judge, runs if len(runs) > 1 else runs[0])
    if len(runs) > 1 or given["dry_run"]:
        found = run_and_print(ask, _print_judgement, given)
        exit_if_incomplete(found["status"], found.get("stopped"))
    else:
        as_json = given.pop("as_json")
        ask_and_report(partial(ask, **given), as_json, all_metrics=True)


def _print_judgement(found: Document) -> None:
    print_grades(found["grades"])
    for result in found["results"]:
        print_line(f"Run: {result['run']} ({result['status']})")
    print_spending(found["cost_usd"], found["possible_cost_usd"])


@click.command()
@click.argument("judge_runs", nargs=-1, required=True)
@click.option(
    "--export", "out", metavar="FILE.csv", help="Write a blind grading form for people to fill in."
)
@click.option(
    "--size", type=click.IntRange(min=1), default=200, show_default=True, help="Rows to export."
)
@click.option("--seed", type=int, default=0, help="The seed that picks the rows to export.")
@click.option(
    "--import",
    "forms",
    multiple=True,
    metavar="FILE",
    help="A filled grading form; one per person.",
)
@flags.settings("results")
@flags.as_json
def validate(
    judge_runs: tuple[str, ...],
    out: str | None,
    forms: tuple[str, ...],
    as_json: bool,
    **settings: Any,
) -> None:
    """Export a blind grading form from JUDGE_RUNS, or import filled forms into one of them."""
    if out and not forms:
        rows = harness.export_sheet(judge_runs, out, **settings)
        print_json_or_text(as_json, {"sheet": out, "rows": rows}, f"Wrote {rows:,} rows to {out}")
    elif forms and not out and len(judge_runs) == 1:
        report_result(
            harness.validate_judge(judge_runs[0], forms, results=settings["results"]),
            as_json,
            all_metrics=True,
        )
    else:
        raise click.UsageError("Give either --export FILE, or one run with --import FILE.")
