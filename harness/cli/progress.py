"""What is shown around the asking: the estimate, the question of consent, and the progress bar."""

import sys
import time
from collections.abc import Mapping
from typing import Any, Self

import click
from rich import progress

from ..dispatch import Progress
from .terminal import dollars, errors, say

_SECONDS_BETWEEN_LINES = 30


class ProgressBar:
    def __init__(self) -> None:
        self._bar = progress.Progress(
            progress.TextColumn("Asking"),
            progress.BarColumn(),
            progress.MofNCompleteColumn(),
            progress.TextColumn("{task.description}"),
            progress.TimeRemainingColumn(elapsed_when_finished=True),
            console=errors,
            refresh_per_second=4,
            redirect_stdout=False,
        )
        self._task = self._bar.add_task("", start=False)
        self._next_line = 0.0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *details: object) -> None:
        if self._bar.live.is_started:
            self._bar.stop()

    def show(self, state: Progress) -> None:
        spent = f"spent {dollars(state.cost_usd)}"
        if errors.is_interactive:
            if not state.done:
                self._bar.reset(self._task)  # The next run of a matrix.
            self._bar.update(self._task, completed=state.done, total=state.total, description=spent)
            if not self._bar.live.is_started:
                self._bar.start_task(self._task)
                self._bar.start()
        elif time.monotonic() >= self._next_line or state.done == state.total:
            self._next_line = time.monotonic() + _SECONDS_BETWEEN_LINES
            errors.print(f"Asking {state.done}/{state.total}, {spent}")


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
