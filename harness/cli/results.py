"""What is shown of a run: its estimate, its progress and its Result.

The tables follow from the metrics' names, so a new task needs no code here.
"""

import sys
import time
from collections import defaultdict
from collections.abc import Callable, Mapping
from fnmatch import fnmatchcase
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import click
from msgspec.structs import asdict

from ..core import counted, dollars
from ..dispatch.job import Progress
from ..engine.caveats import nothing_read
from ..engine.result import Interrupted, Result
from ..runs.info import IMPORTED
from ..stats.intervals import FEWEST_CLUSTERS, Estimate
from .terminal import INCOMPLETE, complain, errors, print_json, print_table, say, score_cell

if TYPE_CHECKING:
    from rich import progress

_SECONDS_BETWEEN_LINES = 30


def ask_and_conclude(ask: Callable[..., Result], as_json: bool) -> None:
    """An interrupted run is shown like any other incomplete one."""
    try:
        with ProgressBar() as bar:
            result = ask(on_progress=bar.show, confirm=confirm)
    except Interrupted as interrupt:
        result = interrupt.result
    conclude(result, as_json)


def conclude(result: Result, as_json: bool) -> None:
    if as_json:
        print_json(result.to_dict())
    else:
        _print_result(result)
    if result.status == "incomplete":
        failed, samples = result.counts["failed"], result.counts["samples"]
        gap = f"{failed:,} of {samples:,} samples have no reply, and the scores leave them out."
        if not result.backend.startswith(f"{IMPORTED}:"):
            gap += " Repeat the command that asked, to carry on."
        complain(f"{result.stopped or ''} The run is incomplete: {gap}".strip())
        click.get_current_context().exit(INCOMPLETE)


def _print_result(result: Result) -> None:
    how = "constrained decoding" if result.constrained else None
    again = f"{' and '.join(result.asked_again)} ASKED AGAIN" if result.asked_again else None
    say(", ".join(filter(None, [result.task, result.backend, result.period, how, again])), "bold")
    if failed := result.counts["failed"]:
        samples = result.counts["samples"]
        say(f"INCOMPLETE: only {samples - failed:,} of {samples:,} samples are scored", "bold red")
    hidden = ["perturb/*"]
    defined = {
        name: estimate
        for name, estimate in result.metrics.items()
        if estimate.value is not None and not any(fnmatchcase(name, p) for p in hidden)
    }
    for columns, rows in _tables(defined).items():
        say()
        print_table(
            ["", *columns],
            (
                [row or "overall", *(_cell(scores.get(name)) for name in columns)]
                for row, scores in rows.items()
            ),
        )
        say(_sizes(rows), "dim")
    _print_perturbations(result)
    say(f"\nHeadline: {_headline(result)}", "bold")
    if defined:
        rough = f"~ marks a rough interval (under {FEWEST_CLUSTERS})"
        say(f"score [95% interval] clusters; {rough}", "dim")
    say(", ".join(f"{number:,} {name}" for name, number in result.counts.items()))
    if result.served_models:
        mixed = len(result.served_models) > 1
        label, style = ("Served by MIXED VERSIONS", "bold red") if mixed else ("Served by", "")
        say(f"{label}: {', '.join(result.served_models)}", style)
    if (threshold := result.curves.get("threshold")) is not None:
        say(f"Threshold: accept a species at a confidence of {threshold:.3g} or more")
    if result.taxonomy:
        say(f"Checklist: {result.taxonomy['source']} ({result.taxonomy['sha256'][:12]})")
    say_spent(result.cost_usd, result.possible_cost_usd)
    say(f"Run: {', '.join(map(str, result.panel or [result.run]))} ({result.status})")
    if result.submission:
        say(f"Submission: {result.submission}")
    if result.notice:
        say(result.notice, "bold")


def say_spent(certain: float | None, possible: float | None) -> None:
    besides = f", and possibly up to {dollars(possible)} more" if possible else ""
    say(f"Spent: {dollars(certain)}{besides}")


def _headline(result: Result) -> str:
    if nothing := nothing_read(result.counts):
        return nothing
    name, samples = result.headline[0], result.counts["samples"]
    estimate = result.metrics[name]
    basis = f", on {estimate.n:,} of {samples:,} samples" if estimate.value is not None else ""
    return f"{name} {_cell(estimate)}{basis}"


def _sizes(rows: Mapping[str, Mapping[str, Estimate]]) -> str:
    """How many samples a table's scores rest on: the usual number, and then the exceptions."""
    names: defaultdict[int, list[str]] = defaultdict(list)
    for row, scores in rows.items():
        if len(sizes := {estimate.n for estimate in scores.values()}) == 1:
            names[sizes.pop()].append(row)
            continue
        for column, estimate in scores.items():
            names[estimate.n].append(f"{row}/{column}".lstrip("/"))
    usual = max(names, key=lambda size: len(names[size]))
    others = [f"{size:,} for {', '.join(named)}" for size, named in names.items() if size != usual]
    return f"On {counted(usual, 'sample')}" + (f", but {'; '.join(others)}" if others else "")


def _print_perturbations(result: Result) -> None:
    def cell(variant: str, name: str) -> str:
        return _cell(result.metrics.get(f"perturb/{variant}/{name}"))

    variants = result.perturbations
    for name in result.headline if variants else ():
        say()
        rows = ([way, cell(way, name), cell(way, f"change/{name}")] for way in variants)
        print_table(["", name, "change"], rows)
    flips = [name.split("/") for name in result.metrics if name.endswith("/flip_rate")]
    if flips:
        say()
        rows = (
            [f"{way} {field}", cell(way, f"{field}/flip_rate"), cell(way, f"{field}/kappa")]
            for _, way, field, _ in flips
        )
        print_table(["", "flip_rate", "kappa"], rows)


def _tables(
    metrics: Mapping[str, Estimate],
) -> dict[tuple[str, ...], dict[str, dict[str, Estimate]]]:
    """known/order/f1 is row known/order, column f1. Rows with like columns share a table."""
    rows: defaultdict[str, dict[str, Estimate]] = defaultdict(dict)
    for name, estimate in metrics.items():
        row, _, column = name.rpartition("/")
        rows[row][column] = estimate
    tables: dict[tuple[str, ...], dict[str, dict[str, Estimate]]] = {}
    for row, scores in rows.items():
        last = next(reversed(tables), ())
        fits = scores.keys() <= set(last) and row.count("/") == next(iter(tables[last])).count("/")
        tables.setdefault(last if fits else tuple(scores), {})[row] = scores
    return tables


def _cell(estimate: Estimate | None) -> str:
    return score_cell(asdict(estimate) if estimate else None)


class ProgressBar:
    def __init__(self) -> None:
        self._next_line = 0.0

    @cached_property
    def _bar(self) -> "progress.Progress":
        from rich import progress

        bar = progress.Progress(
            progress.TextColumn("Asking"),
            progress.BarColumn(),
            progress.MofNCompleteColumn(),
            progress.TextColumn("{task.description}"),
            progress.TimeRemainingColumn(elapsed_when_finished=True),
            console=errors,
            refresh_per_second=4,
            redirect_stdout=False,
        )
        self._task = bar.add_task("", start=False)
        return bar

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *details: object) -> None:
        if "_bar" in vars(self) and self._bar.live.is_started:
            self._bar.stop()

    def show(self, state: Progress) -> None:
        if errors.is_interactive:
            spent = f"spent {dollars(state.cost_usd)}"
            if not state.done:
                self._bar.reset(self._task)  # The next run of a matrix.
            self._bar.update(self._task, completed=state.done, total=state.total, description=spent)
            if not self._bar.live.is_started:
                self._bar.start_task(self._task)
                self._bar.start()
        elif time.monotonic() >= self._next_line or state.done == state.total:
            self._next_line = time.monotonic() + _SECONDS_BETWEEN_LINES
            errors.print(f"Asking {state.done}/{state.total}, spent {dollars(state.cost_usd)}")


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
    if minutes := estimate["minutes"]:
        time_needed = f"{minutes / 60:,.1f} hours" if minutes > 120 else f"{minutes:.1f} minutes"
        say(f"Time:            about {time_needed} at the rate limit")


def confirm(usd: float) -> bool:
    """With nobody at the keyboard, the answer is no."""
    if not (sys.stdin and sys.stdin.isatty()):
        return False
    try:
        return click.confirm(f"This is expected to cost {dollars(usd)}. Go on?", err=True)
    except click.Abort:
        return False
