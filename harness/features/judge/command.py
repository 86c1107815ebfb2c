"""harness judge and harness validate"""

from functools import partial
from typing import Any

import click

import harness

from ...console import flags
from ...console.asking import ask_and_report, print_estimate
from ...console.results import report_result
from ...console.terminal import print_json, print_json_or_text
from .judge import FOR_JUDGES


@click.command(cls=flags.CommandWithSettings)
@click.argument("run")
@click.option(
    "--backend",
    required=True,
    multiple=True,
    metavar="MODEL",
    help="The judge. Repeat it for a panel.",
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
def judge(
    run: str, backend: tuple[str, ...], dry_run: bool, as_json: bool, **settings: Any
) -> None:
    """Grade the explanations in RUN, which was made with --set explain=on."""
    if dry_run:
        estimate = harness.judge(run, backend, dry_run=True, **settings)
        (print_json if as_json else print_estimate)(estimate)
    else:
        ask_and_report(partial(harness.judge, run, backend, **settings), as_json, all_metrics=True)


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
