"""What is shown while a command asks: its estimate, the request for consent, and its result."""

import sys
from collections.abc import Callable, Mapping
from typing import Any

import click

from ..core import dollars
from ..dispatch.spending import total
from ..runs.result import Interrupted, Result
from .progress import ProgressDisplay
from .results import report_result
from .terminal import INCOMPLETE, Document, print_error, print_json, print_line


def ask_and_report(ask: Callable[..., Result], as_json: bool, all_metrics: bool) -> None:
    """Make one run and show it. An interrupted run is shown like any other incomplete one."""
    try:
        with ProgressDisplay() as display:
            result = ask(on_progress=display.show, confirm=confirm)
    except Interrupted as interrupt:
        result = interrupt.result
    report_result(result, as_json, all_metrics)


def exit_if_incomplete(status: str, cause: str | None, *, can_carry_on: bool = True) -> None:
    """Say why some runs are incomplete, if they are, and exit with that code."""
    if status == "incomplete":
        advice = "Repeat the command to carry on." if can_carry_on else ""
        print_error(f"{cause or ''} Some runs are incomplete. {advice}".strip())
        click.get_current_context().exit(INCOMPLETE)


def print_estimate(estimate: Mapping[str, Any]) -> None:
    counts = estimate["counts"]
    print_line("Dry run: nothing was sent.", "bold")
    print_line(
        f"Samples:         {counts['samples']:,} ({counts['failed']:,} with unreadable photos)"
    )
    print_line(f"Cache hits:      {counts['cached']:,}")
    in_batches = f" ({estimate['pending']:,} more wait in a batch)" if estimate["pending"] else ""
    print_line(f"Requests:        {estimate['requests']:,}{in_batches}")
    print_line(
        f"Tokens:          {estimate['input_tokens']:,} in, {estimate['output_tokens']:,} out"
    )
    print_line(f"Expected cost:   {dollars(estimate['cost_usd'])}")
    print_line(f"Worst-case cost: {dollars(estimate['max_cost_usd'])}")
    if minutes := estimate["minutes"]:
        time_needed = f"{minutes / 60:,.1f} hours" if minutes > 120 else f"{minutes:.1f} minutes"
        print_line(f"Time:            about {time_needed} at the rate limit")


def confirm(usd: float) -> bool:
    """Ask the user whether to spend this much. Without a terminal, the answer is no."""
    if not (sys.stdin and sys.stdin.isatty()):
        return False
    try:
        return click.confirm(f"This is expected to cost {dollars(usd)}. Go on?", err=True)
    except click.Abort:
        return False


def run_and_print(
    function: Callable[..., Document],
    show: Callable[[Document], None],
    given: dict[str, Any],
    show_estimate: Callable[[Document], None] = print_estimate,
) -> Document:
    """Call a function that makes several runs with a command's flags. Print and give its result."""
    dry_run, as_json = given.pop("dry_run"), given.pop("as_json")
    try:
        with ProgressDisplay() as display:
            found = function(**given, dry_run=dry_run, on_progress=display.show, confirm=confirm)
    except Interrupted as interrupt:
        if as_json:
            results = [*interrupt.earlier, interrupt.result]
            print_json(
                {
                    "status": "incomplete",
                    "stopped": "Interrupted.",
                    "cost_usd": total([result.cost_usd for result in results]),
                    "possible_cost_usd": total([result.possible_cost_usd for result in results]),
                    "runs": [str(result.run) for result in results],
                }
            )
        raise
    if as_json:
        print_json(found)
    elif dry_run:
        show_estimate(found)
    else:
        show(found)
    return found
