"""harness eval"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import click

import harness

from ...console import flags
from ...console.asking import ask_and_report, confirm, exit_if_incomplete, print_estimate
from ...console.progress import ProgressDisplay
from ...console.results import print_consistency, print_result, print_spending, report_result
from ...console.terminal import print_json, print_line
from ...settings import FLAGS
from ..compare.printing import print_leaderboard
from .results import gather_results, only_retired_are_incomplete


@click.command("eval", cls=flags.CommandWithSettings)
@click.option(
    "--backend",
    "backends",
    required=True,
    multiple=True,
    metavar="MODEL",
    help="gpt-6-luna, claude-sonnet-4-6, or ROUTE:MODEL (openai, anthropic, azure, bedrock, "
    "vertex, openrouter, ollama, litellm, vllm, hf, embed), or python:FILE.py:FUNCTION. Repeat it "
    "to compare models.",
)
@flags.task
@click.option(
    "--name",
    "names",
    multiple=True,
    metavar="LABEL",
    help="What to call the run. With several backends, give one name each, or one prefix for all.",
)
@flags.settings(*FLAGS)
@flags.all_metrics
@flags.dry_run
@flags.as_json
def evaluate(
    backends: tuple[str, ...],
    task: str | None,
    names: tuple[str, ...],
    all_metrics: bool,
    dry_run: bool,
    as_json: bool,
    **settings: Any,
) -> None:
    """Ask a model about every sample of a task, and score its replies.

    Replies are stored as they arrive. The same command again asks only for what is missing.
    Several backends run under one estimate and one budget, and end with a comparison.
    """
    if dry_run:
        estimate = harness.estimate(backends, task, **settings)
        show = print_json if as_json else print_estimate
        show(estimate if len(estimate["runs"]) > 1 else estimate["runs"][0])
        return
    ask = partial(harness.evaluate, task=task, name=names, **settings)
    if len(backends) == 1:
        ask_and_report(partial(ask, backends[0]), as_json, all_metrics)
    else:
        _ask_several(partial(ask, backends), as_json, all_metrics)


def _ask_several(ask: Callable[..., Any], as_json: bool, all_metrics: bool) -> None:
    try:
        with ProgressDisplay() as display:
            results = ask(on_progress=display.show, confirm=confirm)
    except harness.Interrupted as interrupt:
        so_far = gather_results([*interrupt.earlier, interrupt.result])
        results = replace(so_far, status="incomplete")
    if len(results) == 1 and results.status == "complete":  # One model, spelt in two ways.
        report_result(results[0], as_json, all_metrics)
        return
    if as_json:
        print_json(results.to_dict())
    else:
        _print_several(results, all_metrics)
    causes = [result.stopped for result in results] + [e["error"] for e in results.errors]
    can_carry_on = bool(results.errors) or not only_retired_are_incomplete(results.runs)
    exit_if_incomplete(results.status, next(filter(None, causes), None), can_carry_on=can_carry_on)


def _print_several(results: harness.Results, all_metrics: bool) -> None:
    for leaderboard in results.comparison:
        print_leaderboard(leaderboard)
        print_line()
    for result in results:
        if all_metrics:
            print_result(result, all_metrics, with_consistency=False)
            print_line()
        else:
            counts = (
                f"{n:,} {name}" for name, n in result.counts.items() if n and name != "samples"
            )
            print_line(f"Run: {result.run} ({', '.join(counts)})")
    print_spending(results.cost_usd, results.possible_cost_usd)
    said = {note for leaderboard in results.comparison for note in leaderboard["notes"]}
    if not all_metrics:
        for notice in dict.fromkeys(one.notice for one in results):
            if notice and notice not in said:
                print_line(notice, "bold")
    for leaderboard in results.comparison:
        print_consistency(leaderboard["consistency"], leaderboard["title"])
