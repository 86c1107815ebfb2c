"""harness compare, errors and rank"""

from collections.abc import Sequence
from typing import Any

import click

import harness

from ...console import flags
from ...console.results import titles
from ...console.terminal import Document, figure, print_json, print_table, say, score_cell
from ...core import counted
from ...stats.wording import change_text, interval_text, p_text, score_text


@click.command()
@click.argument("runs", nargs=-1, required=True)
@flags.metrics
@flags.settings("results")
@flags.as_json
def compare(runs: tuple[str, ...], metrics: tuple[str, ...], results: str, as_json: bool) -> None:
    """Show each later run minus the first of RUNS, on the samples that they share."""
    found = harness.compare(*runs, results=results)
    print_json(found) if as_json else print_comparison(found, metrics)


def print_comparison(found: Document, metrics: Sequence[str]) -> None:
    for comparison in found["comparisons"]:
        differences = comparison["differences"]
        shared = counted(found["samples"], "sample")
        say(f"{comparison['run']}\nminus {found['baseline']}, on {shared}\n", "bold")
        shown = flags.known_metrics(metrics or found["headline"], differences)
        title_of = titles(comparison["run"])
        rows = (
            [title_of(n), change_text(differences[n]), p_text(differences[n]), n] for n in shown
        )
        print_table(["", "difference", "p", "metric"], rows)
        _print_differing(comparison["differs"])


def _print_differing(differs: Document) -> None:
    say("\nThe runs differ in:" if differs else "\nThe runs are set up alike.")
    for name, (first, second) in differs.items():
        say(f"  {name}: {first} -> {second}")
    say()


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


@click.command()
@click.argument("runs", nargs=-1)
@click.option("--scores", metavar="FILE", help="A table with a row per model, instead of runs.")
@click.option("--reference", metavar="COLUMN", help="A task to correlate the others' mean with.")
@click.option("--min-reference", type=float, metavar="X", help="Only models that score X there.")
@click.option(
    "--column", "columns", multiple=True, metavar="NAME", help="A task to average.  [default: all]"
)
@click.option("--out", metavar="FILE.html", help="Write the report, with the ranking plotted.")
@flags.settings("results")
@flags.as_json
def rank(runs: tuple[str, ...], out: str | None, as_json: bool, **given: Any) -> None:
    """Show each model's mean across the tasks of RUNS (or of all runs), its ties with the best,
    and how far the order moves when one task is left out."""
    found = harness.rank(*runs, **given)
    if out:
        harness.write_report(out, runs, results=given["results"], ranking=found)
    print_json(found) if as_json else _print_ranking(found)


def _print_ranking(found: Document) -> None:
    metrics = found.get("metrics", {})
    tasks = (f"{task} ({metrics[task]})" if metrics else task for task in found["tasks"])
    say(f"The mean of {', '.join(tasks)}\n", "bold")
    rows = []
    for model in found["models"]:
        tied = {True: "yes", False: "no", None: "-"}[model["tied_with_best"]]
        places = " to ".join(map(str, dict.fromkeys(model["rank_range"])))
        rows.append([model["rank"], model["model"], score_cell(model["mean"]), tied, places])
    print_table(["", "model", "mean", "tied with best", "rank without a task"], rows)
    say(f"mean [95% interval] and the number of {found['intervals_over']} that it is over\n", "dim")
    if left_out := found["leave_one_out"]:
        print_table(
            ["without", "Kendall", "largest move", "best"],
            ([t, figure(x["kendall"]), x["largest_move"], x["best"]] for t, x in left_out.items()),
        )
    if found["reference"]:
        say(f"\nAgainst {found['reference']}, over {len(found['models'])} models:", "bold")
        for name in ("spearman", "kendall"):
            value, low, high = (figure(found[name][part]) for part in ("value", "low", "high"))
            say(f"  {name.title()} {value} [{low}, {high}]")
