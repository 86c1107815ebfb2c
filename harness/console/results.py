"""Print a run's result: a few sentences first, and then a short table."""

from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

import click

from ..core import dollars
from ..runs.consistency_table import ByModel, consistency_table, consistency_verdicts
from ..runs.result import Result, summary_of
from ..runs.run import Run
from ..runs.summary import HEADER
from ..scoring.terms import glossary
from ..stats.intervals import FEWEST_CLUSTERS
from ..storage.folder import RunFolder
from ..storage.info import IMPORTED
from .terminal import INCOMPLETE, print_error, print_json, print_line, print_table, print_wide_table


def report_result(result: Result, as_json: bool, all_metrics: bool) -> None:
    """Print a result. If the run is incomplete, say why and exit with that code."""
    if as_json:
        print_json(result.to_dict())
    else:
        print_result(result, all_metrics)
    if result.status == "incomplete":
        failed, samples = result.counts["failed"], result.counts["samples"]
        gap = f"{failed:,} of {samples:,} samples have no reply, and the scores leave them out."
        if not (result.retired or result.backend.startswith(f"{IMPORTED}:")):
            gap += " Repeat the command that asked, to carry on."
        print_error(f"{result.stopped or ''} The run is incomplete: {gap}".strip())
        click.get_current_context().exit(INCOMPLETE)


def print_result(result: Result, all_metrics: bool, *, with_consistency: bool = True) -> None:
    summary = summary_of(result)
    if failed := result.counts["failed"]:
        samples = result.counts["samples"]
        print_line(
            f"INCOMPLETE: only {samples - failed:,} of {samples:,} samples are scored", "bold red"
        )
    for sentence in summary.sentences(result.backend if result.panel else None):
        print_line(sentence, "bold")
    shown = list(summary.defined) if all_metrics else summary.overview
    if rows := summary.rows(shown):
        print_line()
        print_table(HEADER, rows)
        print_line()
        print_glossary(summary.task.explain(name) for name in shown)
        print_interval_note(rows)
    if more := len(summary.defined) - len(shown):
        print_line(f"--all-metrics shows {more:,} more.", "dim")
    decoding = "constrained decoding" if result.constrained else None
    asked_again = f"{' and '.join(result.asked_again)} ASKED AGAIN" if result.asked_again else None
    print_line()
    about = [result.task, result.backend, result.period, decoding, asked_again]
    print_line(", ".join(filter(None, about)))
    print_line(", ".join(f"{number:,} {name}" for name, number in result.counts.items()))
    if result.served_models:
        mixed = len(result.served_models) > 1 and not summary.task.extras.strategy
        label, style = ("Served by MIXED SNAPSHOTS", "bold red") if mixed else ("Served by", "")
        print_line(f"{label}: {', '.join(result.served_models)}", style)
    if (threshold := result.curves.get("threshold")) is not None:
        print_line(f"Threshold: accept a species at a confidence of {threshold:.3g} or more")
    if result.taxonomy:
        print_line(f"Checklist: {result.taxonomy['source']} ({result.taxonomy['sha256'][:12]})")
    print_spending(result.cost_usd, result.possible_cost_usd)
    if hasattr(result, "total_cost_usd"):
        print_line(f"Its answers cost {dollars(result.total_cost_usd)} to get.")
    print_line(f"Run: {', '.join(map(str, result.panel or [result.run]))} ({result.status})")
    if summary.name:
        print_line(f"Name: {summary.name}")
    if result.submission:
        print_line(f"Submission: {result.submission}")
    if result.notice:
        print_line(result.notice, "bold")
    if with_consistency:
        print_consistency({summary.name or summary.model: result.consistency}, result.task)


def print_spending(certain: float | None, possible: float | None) -> None:
    more = f", and possibly up to {dollars(possible)} more" if possible else ""
    print_line(f"Spent: {dollars(certain)}{more}")


def metric_titles(run: str) -> Callable[[str], str]:
    """The function that gives the title of each of a stored run's scores."""
    task = Run(RunFolder(Path(run))).task
    return lambda name: task.explain(name).title


def print_glossary(terms: Iterable[tuple[str, str]]) -> None:
    for title, meaning in glossary(terms):
        print_line(f"{title}: {meaning}", "dim")


def print_interval_note(rows: Sequence[Sequence[str]]) -> None:
    """Explain the mark of a rough interval, if any of these rows has one."""
    if any("~[" in cell for row in rows for cell in row):
        print_line(f"~ marks a rough interval, from under {FEWEST_CLUSTERS} clusters.", "dim")


def print_consistency(by_model: ByModel, about: str) -> None:
    """Print the table of models by perturbations, if any of the models has a perturbation."""
    if by_model := {model: own for model, own in by_model.items() if own}:
        table = consistency_table(by_model, about)
        for line in ["", *consistency_verdicts(by_model), ""]:
            print_line(line, "bold")
        print_wide_table(table)
        print_line(table.caption, "dim")
