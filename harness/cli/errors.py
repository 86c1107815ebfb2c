"""harness errors"""

from collections.abc import Sequence
from typing import Any

import click

import harness

from ..core import counted
from ..stats.wording import interval_text, p_text, score_text
from . import flags
from .terminal import Document, figure, print_json, print_table, say

_MOST_SLICES, _MOST_ROWS = 8, 5


@click.command()
@click.argument("runs", nargs=-1, required=True)
@click.option(
    "--by",
    multiple=True,
    metavar="COLUMN",
    help="A column of your table, a rank, photo_size or rarity. Repeatable.  [default: all that "
    "have a few levels]",
)
@click.option("--metric", metavar="NAME", help="The score to slice.  [default: the task's]")
@click.option("--out", metavar="FILE", help="Write everything to a .xlsx workbook, or as .csv.")
@flags.settings("results")
@flags.as_json
def errors(runs: tuple[str, ...], as_json: bool, **given: Any) -> None:
    """Show the weak slices, weak taxa and confusions of RUNS, and where they disagree."""
    found: Document = harness.errors(*runs, **given)
    if as_json:
        print_json(found)
        return
    for one in found.get("runs", [found]):
        say(one["verdict"], "bold")
        _print_slices(one)
        _print_taxa(one)
        say()
    if "runs" in found:
        _print_between(found)
    say("p: for being worse than the other samples, corrected for the number of slices.", "dim")
    say("F1 is higher among few taxa, so there the test is of accuracy.", "dim")
    files = ", ".join(found["files"])
    say(f"Wrote {files}" if files else "--out or --json gives every row.", "" if files else "dim")


def _print_slices(found: Document) -> None:
    def row(name: str, score: Document) -> list[str]:
        figure = f"{score_text(score)} {interval_text(score)}"
        return [name, figure, f"{score['n']:,}", p_text(score), "weak" if score.get("weak") else ""]

    rows = [row("all samples", found["overall"])]
    for column, levels in found["slices"].items():
        scored = [(level, score) for level, score in levels.items() if score["value"] is not None]
        shown = [pair for at, pair in enumerate(scored) if at < _MOST_SLICES or pair[1]["weak"]]
        rows += [row(f"{column}: {level}", score) for level, score in shown]
        if more := len(scored) - len(shown):
            rows.append([f"{column}: {more:,} more"])
    say()
    print_table(["", found["title"], "n", "p", ""], rows)


def _print_taxa(found: Document) -> None:
    weakest, confused = [], []
    for rank, taxa in found["taxa"].items():
        missed = [(name, s) for name, s in taxa.items() if s["f1"] < 1][:_MOST_ROWS]
        weakest += [
            [rank, name, s["n"], *(figure(s[part], 2) for part in ("precision", "recall", "f1"))]
            for name, s in missed
        ]
        confused += [[rank, *pair.values()] for pair in found["confusions"][rank][:_MOST_ROWS]]
    _print_if_any(["", "weakest", "n", "precision", "recall", "F1"], weakest)
    _print_if_any(["", "truth", "taken for", "n"], confused)


def _print_between(found: Document) -> None:
    differing, shared = found["disagreements"], found["shared_mistakes"]
    say(
        f"The runs disagree on {len(differing):,} of {counted(found['samples'], 'sample')}.", "bold"
    )
    for one in differing[:_MOST_ROWS]:
        answers = "; ".join(f"{run}: {said}" for run, said in one["answers"].items())
        say(f"  {one['sample']}, {one['rank']} {one['truth'] or 'unlabelled'}. {answers}")
    check = " Check those labels." if shared else ""
    say(f"\nAll agree against the label on {counted(len(shared), 'sample')}.{check}", "bold")
    _print_if_any(["sample", "", "label", "all say"], [[*s.values()] for s in shared[:_MOST_ROWS]])
    say()


def _print_if_any(header: Sequence[str], rows: Sequence[Sequence[object]]) -> None:
    if rows:
        say()
        print_table(header, rows)
