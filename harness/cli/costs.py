"""Show what a run would cost, and ask whether to go on."""

import sys
from collections.abc import Mapping
from typing import Any

import click

from .terminal import dollars, say


def print_estimate(estimate: Mapping[str, Any]) -> None:
    counts = estimate["counts"]
    say("Dry run: nothing was sent.", "bold")
    say(f"Samples:         {counts['samples']:,} ({counts['failed']:,} with unreadable photos)")
    say(f"Cache hits:      {counts['cached']:,}")
    in_batches = f" ({estimate['pending']:,} more wait in a batch)" if estimate["pending"] else ""
    say(f"Requests:        {estimate['requests']:,}{in_batches}")
    say(f"Tokens:          {estimate['input_tokens']:,} in, {estimate['output_tokens']:,} out")
    say(f"Expected cost:   {dollars(estimate['cost_usd'])}")
    say(f"Worst-case cost: {dollars(estimate['max_cost_usd'])}")


def confirm(usd: float) -> bool:
    """With nobody at the keyboard, the answer is no."""
    if not (sys.stdin and sys.stdin.isatty()):
        return False
    try:
        return click.confirm(f"This is expected to cost {dollars(usd)}. Go on?", err=True)
    except click.Abort:
        return False
