"""Show how far each run has got, and the time left."""

import math
import re
import time
from collections import Counter
from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple, Self

from rich.console import Group
from rich.progress_bar import ProgressBar
from rich.table import Table
from rich.text import Text

from ..core import dollars
from ..pipeline.progress import Progress, RunProgress, RunState
from .terminal import error_console, escaped_text

if TYPE_CHECKING:
    from rich.live import Live

_SECONDS_BETWEEN_LINES = 30
_MOST_RUNS_IN_A_LINE = 8
_FEWEST_TO_ESTIMATE = 3
"""A run's time left is estimated once it has finished this many samples."""
_SHOWN_FIRST: tuple[RunState, ...] = ("asking", "stopped", "waiting", "done")
_NARROWEST_BAR, _WIDEST_BAR = 5, 30
_FACTOR_NAME = re.compile(r"(?<!\S)[\w-]+=")


class _Row(NamedTuple):
    label: str
    done: int
    total: int
    note: str


class ProgressDisplay:
    """Shows progress on stderr: as a row for each run in a terminal, or else as a line at times."""

    def __init__(self) -> None:
        self._progress = Progress(0, 0, None, ())
        self._began_at: dict[str, float] = {}
        """By label, when each run was first seen to be asked."""
        self._first_at = self._last_at = self._next_line_at = 0.0
        self._is_printed = True
        self._live: Live | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *details: object) -> None:
        """Show the last state, in which any run that is not done has stopped."""
        runs = tuple(
            run if run.state == "done" else run._replace(state="stopped")
            for run in self._progress.runs
        )
        self._progress = self._progress._replace(runs=runs)
        if self._live:
            self._live.stop()
        elif not self._is_printed:
            self._print_line()

    def show(self, progress: Progress) -> None:
        """Take the latest state. A terminal's rows are drawn by a thread, four times a second."""
        now = time.monotonic()
        for run in progress.runs:
            if run.state == "asking":
                self._began_at.setdefault(run.label, now)
        if not self._progress.runs:
            self._first_at = now
        self._progress, self._last_at, self._is_printed = progress, now, False
        if error_console.is_interactive:
            self._live = self._live or self._start_drawing()
        elif now >= self._next_line_at or progress.done == progress.total:
            self._print_line()

    # The time left

    def _seconds_left(self, run: RunProgress) -> float | None:
        """Estimate from the run's mean rate since it began.

        A recent rate would mislead when runs take turns in waves, since it leaves out the waits.
        """
        if run.state != "asking" or run.done < _FEWEST_TO_ESTIMATE:
            return None
        return (time.monotonic() - self._began_at[run.label]) * (run.total - run.done) / run.done

    def _time_left(self, runs: Sequence[RunProgress]) -> str:
        """The time left for the slowest of these runs. It is blank if none has an estimate.

        One model's rate says nothing of another's, so the time is only a lower bound while some
        run has no estimate, such as a local model that waits for the hosted ones.
        """
        estimates = [self._seconds_left(run) for run in runs if run.state in ("asking", "waiting")]
        known = [seconds for seconds in estimates if seconds is not None]
        if not known:
            return ""
        bound = "at least " if len(known) < len(estimates) else ""
        return f"{bound}{_clock_time(max(known))} left"

    # Without a terminal

    def _print_line(self) -> None:
        self._next_line_at, self._is_printed = time.monotonic() + _SECONDS_BETWEEN_LINES, True
        done, total, cost_usd, runs = self._progress
        line = f"Asking {done}/{total}, spent {dollars(cost_usd)}"
        if time_left := self._time_left(runs):
            line += f", {time_left}"
        unfinished = [run for run in runs if run.state != "done"]
        if len(runs) > 1 and unfinished:
            shown, hidden = _choose_runs(unfinished, _MOST_RUNS_IN_A_LINE)
            line += ": " + ", ".join(filter(None, [*map(_count_of, shown), hidden]))
        elif unfinished and unfinished[0].state == "stopped":
            line += ", stopped"
        error_console.print(_one_line(line), soft_wrap=True)

    # In a terminal

    def _start_drawing(self) -> "Live":
        from rich.live import Live

        live = Live(get_renderable=self._draw, console=error_console, redirect_stdout=False)
        live.start(refresh=True)
        return live

    def _draw(self) -> Group:
        progress, (width, height) = self._progress, error_console.size
        if len(progress.runs) == 1:
            return Group(_table([self._total_row(progress.runs[0].label, progress)], width))
        # The other three lines are for the total, the count of hidden runs and the cursor.
        shown, hidden = _choose_runs(progress.runs, max(0, height - 3))
        table = _table([*map(self._run_row, shown), self._total_row("Total", progress)], width)
        return Group(table, _one_line(f"({hidden})", "dim")) if hidden else Group(table)

    def _run_row(self, run: RunProgress) -> _Row:
        if run.state == "asking":
            note = self._time_left([run])
        else:
            note = run.state if run.total else "nothing to ask"
        return _Row(run.label, run.done, run.total, note)

    def _total_row(self, label: str, progress: Progress) -> _Row:
        states = {run.state for run in progress.runs}
        if states == {"done"}:
            note = f"done in {_clock_time(self._last_at - self._first_at)}"
        elif states <= {"done", "stopped"}:
            note = "stopped"
        else:
            note = self._time_left(progress.runs)
        notes = filter(None, [note, f"spent {dollars(progress.cost_usd)}"])
        return _Row(label, progress.done, progress.total, ", ".join(notes))


def _choose_runs(runs: Sequence[RunProgress], most: int) -> tuple[list[RunProgress], str]:
    """Choose the runs to show, unfinished ones before others, and count the rest in words."""
    by_interest = sorted(runs, key=lambda run: _SHOWN_FIRST.index(run.state))
    chosen, hidden = set(by_interest[:most]), Counter(run.state for run in by_interest[most:])
    counts = ", ".join(f"{count} {state}" for state, count in hidden.items())
    rest = f"{hidden.total()} not shown: {counts}" if hidden else ""
    return [run for run in runs if run in chosen], rest


def _count_of(run: RunProgress) -> str:
    count = f"{run.label} {run.done}/{run.total}"
    return count if run.state == "asking" else f"{count} {run.state}"


def _table(rows: Sequence[_Row], width: int) -> Table:
    """Lay the rows out, one line each.

    Where room is short the bars shrink. Then the labels keep only the levels of their factors, and
    then they are cut.
    """
    counts = [f"{row.done}/{row.total}" for row in rows]
    gaps = 3
    room = width - gaps - max(map(len, counts)) - max(len(row.note) for row in rows)
    labels = [_one_line(row.label) for row in rows]
    if max(label.cell_len for label in labels) > room - _NARROWEST_BAR:
        labels = [_one_line(_FACTOR_NAME.sub("", row.label)) for row in rows]
    label_width = max(1, min(max(label.cell_len for label in labels), room - _NARROWEST_BAR))
    bar_width = max(1, min(_WIDEST_BAR, room - label_width))
    table = Table.grid(padding=(0, 1, 0, 0))
    for justify in ("left", "left", "right", "left"):
        table.add_column(justify=justify, no_wrap=True)
    for row, label, count in zip(rows, labels, counts, strict=True):
        label.truncate(label_width, overflow="ellipsis")
        table.add_row(label, ProgressBar(row.total, row.done, bar_width), count, row.note)
    return table


def _one_line(text: str, style: str = "") -> Text:
    """Escape text that may hold a user's labels, whose line breaks and tabs become spaces."""
    return escaped_text(" ".join(text.split()), style)


def _clock_time(seconds: float) -> str:
    """A duration as 0:07, 12:30 or 1:02:03."""
    minutes, seconds = divmod(math.ceil(seconds), 60)
    hours, minutes = divmod(minutes, 60)
    return f"{hours}:{minutes:02}:{seconds:02}" if hours else f"{minutes}:{seconds:02}"
