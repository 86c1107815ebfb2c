"""The progress bar. In a log it becomes a line now and then."""

import time
from typing import Self

from rich import progress

from ..dispatch import Progress
from .terminal import dollars, errors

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
