"""What is shown of finished runs: the verdict first, and then a short table."""

from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

import click
from msgspec.structs import asdict

from ..core import dollars
from ..engine.boards import STANDINGS, Standings
from ..engine.result import Result, summary_of
from ..engine.results import overview_rows
from ..engine.stored import StoredRun
from ..engine.summary import HEADER, Summary
from ..runs.folder import RunFolder
from ..runs.info import IMPORTED
from ..scoring.terms import glossary
from ..stats.intervals import FEWEST_CLUSTERS
from ..stats.wording import change_text, interval_text, p_text, score_text
from .terminal import INCOMPLETE, complain, print_json, print_table, say, score_cell


def conclude(result: Result, as_json: bool, all_metrics: bool) -> None:
    if as_json:
        print_json(result.to_dict())
    else:
        print_result(result, all_metrics)
    if result.status == "incomplete":
        failed, samples = result.counts["failed"], result.counts["samples"]
        gap = f"{failed:,} of {samples:,} samples have no reply, and the scores leave them out."
        if not result.backend.startswith(f"{IMPORTED}:"):
            gap += " Repeat the command that asked, to carry on."
        complain(f"{result.stopped or ''} The run is incomplete: {gap}".strip())
        click.get_current_context().exit(INCOMPLETE)


def print_result(result: Result, all_metrics: bool) -> None:
    summary = summary_of(result)
    if failed := result.counts["failed"]:
        samples = result.counts["samples"]
        say(f"INCOMPLETE: only {samples - failed:,} of {samples:,} samples are scored", "bold red")
    for sentence in summary.verdict(result.backend if result.panel else None):
        say(sentence, "bold")
    shown = list(summary.defined) if all_metrics else summary.overview
    if rows := summary.rows(shown):
        say()
        print_table(HEADER, rows)
        say()
        _print_meanings(summary.task.explain(name) for name in shown)
        _print_key(rows)
    if not all_metrics:
        _print_perturbations(result, summary)
        if more := len(summary.defined) - len(shown):
            say(f"--all-metrics shows {more:,} more.", "dim")
    how = "constrained decoding" if result.constrained else None
    again = f"{' and '.join(result.asked_again)} ASKED AGAIN" if result.asked_again else None
    say()
    say(", ".join(filter(None, [result.task, result.backend, result.period, how, again])))
    say(", ".join(f"{number:,} {name}" for name, number in result.counts.items()))
    if result.served_models:
        mixed = len(result.served_models) > 1 and not summary.task.aids.strategy
        label, style = ("Served by MIXED VERSIONS", "bold red") if mixed else ("Served by", "")
        say(f"{label}: {', '.join(result.served_models)}", style)
    if (threshold := result.curves.get("threshold")) is not None:
        say(f"Threshold: accept a species at a confidence of {threshold:.3g} or more")
    if result.taxonomy:
        say(f"Checklist: {result.taxonomy['source']} ({result.taxonomy['sha256'][:12]})")
    say_spent(result.cost_usd, result.possible_cost_usd)
    if hasattr(result, "total_cost_usd"):
        say(f"Its answers cost {dollars(result.total_cost_usd)} to get.")
    say(f"Run: {', '.join(map(str, result.panel or [result.run]))} ({result.status})")
    if summary.name:
        say(f"Name: {summary.name}")
    if result.submission:
        say(f"Submission: {result.submission}")
    if result.notice:
        say(result.notice, "bold")


def say_spent(certain: float | None, possible: float | None) -> None:
    besides = f", and possibly up to {dollars(possible)} more" if possible else ""
    say(f"Spent: {dollars(certain)}{besides}")


def print_board(board: Standings) -> None:
    """The verdict, each run's main scores, and how far each is from the best."""
    say(board["verdict"], "bold")
    say(f"\n{board['title']}")
    header, *rows = overview_rows(board)
    print_table([title.replace(" ", "\n", 1) for title in header], rows)
    metric, rows = board["metric"], []
    for run in board["runs"]:
        score, gap = run["scores"][metric], run["difference"]
        standing = STANDINGS[run["standing"]]
        if run["standing"] == "partial":
            standing += f", n = {run['answered']:,}"
        figure = f"{score_text(score)} {interval_text(score)}"
        rows.append([run["label"], figure, change_text(gap) if gap else "", p_text(gap), standing])
    if len(rows) > 1:
        say()
        print_table(["", board["terms"][metric]["title"], "minus the best", "p", ""], rows)
    say()
    _print_meanings((term["title"], term["meaning"]) for term in board["terms"].values())
    if len(rows) > 1:
        say(
            "p: from a paired test, corrected for the number of runs. The intervals are not.", "dim"
        )
        _print_key(rows)


def titles(run: str) -> Callable[[str], str]:
    """The function that gives the title of each of a stored run's scores."""
    task = StoredRun(RunFolder(Path(run))).task
    return lambda name: task.explain(name).title


def _print_meanings(terms: Iterable[tuple[str, str]]) -> None:
    for title, meaning in glossary(terms):
        say(f"{title}: {meaning}", "dim")


def _print_key(rows: Sequence[Sequence[str]]) -> None:
    if any("~[" in cell for row in rows for cell in row):
        say(f"~ marks a rough interval, from under {FEWEST_CLUSTERS} clusters.", "dim")


def _print_perturbations(result: Result, summary: Summary) -> None:
    def cell(variant: str, name: str) -> str:
        estimate = result.metrics.get(f"perturb/{variant}/{name}")
        return score_cell(asdict(estimate) if estimate else None)

    variants = result.perturbations
    for name in result.headline if variants else ():
        say()
        rows = ([way, cell(way, name), cell(way, f"change/{name}")] for way in variants)
        print_table(["", summary.task.explain(name).title, "change"], rows)
    flips = [name.split("/") for name in result.metrics if name.endswith("/flip_rate")]
    if flips:
        say()
        rows = (
            [f"{way} {field}", cell(way, f"{field}/flip_rate"), cell(way, f"{field}/kappa")]
            for _, way, field, _ in flips
        )
        print_table(["", "flip rate", "kappa"], rows)
        say("score [95% interval] clusters\n", "dim")
