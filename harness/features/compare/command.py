"""The `compare`, `errors` and `rank` commands."""

from collections.abc import Sequence
from typing import Any

import click

import harness

from ...console import flags
from ...console.results import metric_titles
from ...console.terminal import compact_score, number_text, print_json, print_line, print_table
from ...core import counted
from ...runs.documents import Score
from ...stats.formatting import change_text, interval_text, p_text, score_text
from .compare import Comparison
from .errors import RunErrors, SharedErrors
from .rank import Ranking


@click.command()
@click.argument("runs", nargs=-1, required=True)
@flags.metrics
@flags.settings("results")
@flags.as_json
def compare(runs: tuple[str, ...], metrics: tuple[str, ...], results: str, as_json: bool) -> None:
    """Test how each of RUNS differs from the first, on the samples that they all answered."""
    found = harness.compare(*runs, results=results)
    if as_json:
        print_json(found)
    else:
        _print_comparison(found, metrics)


def _print_comparison(found: Comparison, metrics: Sequence[str]) -> None:
    for comparison in found["comparisons"]:
        differences = comparison["differences"]
        shared = counted(found["samples"], "sample")
        print_line(f"{comparison['run']}\nminus {found['baseline']}, on {shared}\n", "bold")
        shown = flags.known_metrics(metrics or found["headline"], differences)
        title_of = metric_titles(comparison["run"])
        rows = (
            [title_of(n), change_text(differences[n]), p_text(differences[n]), n] for n in shown
        )
        print_table(["", "difference", "p", "metric"], rows)
        _print_differing(comparison["differs"])


def _print_differing(differs: dict[str, list[Any]]) -> None:
    print_line("\nThe runs differ in:" if differs else "\nThe runs are set up alike.")
    for name, (first, second) in differs.items():
        print_line(f"  {name}: {first} -> {second}")
    print_line()


_MAX_SLICES, _MAX_ROWS = 8, 5


@click.command()
@click.argument("runs", nargs=-1, required=True)
@click.option(
    "--by",
    multiple=True,
    metavar="COLUMN",
    help="What to slice by: a column of your table, a rank, photo_size or rarity. Repeatable.  "
    "[default: every column with 2 to 30 levels]",
)
@click.option(
    "--metric", metavar="NAME", help="The metric to compute in each slice.  [default: the task's]"
)
@click.option(
    "--out", metavar="FILE", help="Write every table to a .xlsx workbook, or to .csv files."
)
@flags.settings("results")
@flags.as_json
def errors(runs: tuple[str, ...], as_json: bool, **given: Any) -> None:
    """Show the weak slices, weak taxa and confusions of RUNS, and where they disagree."""
    found = harness.errors(*runs, **given)
    if as_json:
        print_json(found)
        return
    if "runs" in found:
        for one in found["runs"]:
            _print_run_errors(one)
        _print_disagreements(found)
    else:
        _print_run_errors(found)
    print_line(
        "p: for being worse than the other samples, corrected for the number of slices.", "dim"
    )
    print_line("F1 is higher among few taxa, so there the test is of accuracy.", "dim")
    if found["files"]:
        print_line(f"Wrote {', '.join(found['files'])}")
    else:
        print_line("--out or --json gives every row.", "dim")


def _print_run_errors(found: RunErrors) -> None:
    print_line(found["verdict"], "bold")
    _print_slices(found)
    _print_taxa(found)
    print_line()


def _print_slices(found: RunErrors) -> None:
    def row(name: str, score: Score, weak: bool = False) -> list[str]:
        value = f"{score_text(score)} {interval_text(score)}"
        return [name, value, f"{score['n']:,}", p_text(score), "weak" if weak else ""]

    rows = [row("all samples", found["overall"])]
    for column, levels in found["slices"].items():
        scored = [(level, score) for level, score in levels.items() if score["value"] is not None]
        shown = scored[:_MAX_SLICES] + [
            (level, s) for level, s in scored[_MAX_SLICES:] if s["weak"]
        ]
        rows += [row(f"{column}: {level}", score, score["weak"]) for level, score in shown]
        if more := len(scored) - len(shown):
            rows.append([f"{column}: {more:,} more"])
    print_line()
    print_table(["", found["title"], "n", "p", ""], rows)


def _print_taxa(found: RunErrors) -> None:
    weakest, confused = [], []
    for rank, taxa in found["taxa"].items():
        missed = [(name, s) for name, s in taxa.items() if s["f1"] < 1][:_MAX_ROWS]
        weakest += [
            [
                rank,
                name,
                s["n"],
                number_text(s["precision"], 2),
                number_text(s["recall"], 2),
                number_text(s["f1"], 2),
            ]
            for name, s in missed
        ]
        confused += [[rank, *pair.values()] for pair in found["confusions"][rank][:_MAX_ROWS]]
    _print_if_any(["", "weakest", "n", "precision", "recall", "F1"], weakest)
    _print_if_any(["", "truth", "taken for", "n"], confused)


def _print_disagreements(found: SharedErrors) -> None:
    differing, shared = found["disagreements"], found["shared_mistakes"]
    print_line(
        f"The runs disagree on {len(differing):,} of {counted(found['samples'], 'sample')}.", "bold"
    )
    for one in differing[:_MAX_ROWS]:
        answers = "; ".join(f"{run}: {said}" for run, said in one["answers"].items())
        print_line(f"  {one['sample']}, {one['rank']} {one['truth'] or 'unlabelled'}. {answers}")
    check = " Check those labels." if shared else ""
    print_line(f"\nAll agree against the label on {counted(len(shared), 'sample')}.{check}", "bold")
    _print_if_any(["sample", "", "label", "all say"], [[*s.values()] for s in shared[:_MAX_ROWS]])
    print_line()


def _print_if_any(header: Sequence[str], rows: Sequence[Sequence[object]]) -> None:
    if rows:
        print_line()
        print_table(header, rows)


@click.command()
@click.argument("runs", nargs=-1)
@click.option(
    "--scores",
    metavar="FILE",
    help="A table of scores to rank instead of runs, with a row per model.",
)
@click.option(
    "--reference",
    metavar="COLUMN",
    help="A task to leave out of the mean, and to correlate the mean with.",
)
@click.option(
    "--min-reference",
    type=float,
    metavar="X",
    help="Keep only the models that score at least X on the reference.",
)
@click.option(
    "--column",
    "columns",
    multiple=True,
    metavar="NAME",
    help="A task to include in the mean. Repeatable.  [default: all]",
)
@click.option("--out", metavar="FILE.html", help="Write the report, with the ranking plotted.")
@flags.settings("results")
@flags.as_json
def rank(runs: tuple[str, ...], out: str | None, as_json: bool, **given: Any) -> None:
    """Rank models by their mean score across the tasks of RUNS, or of all stored runs.

    It also shows which models tie with the best, and how the order changes without each task.
    """
    found = harness.rank(*runs, **given)
    if out:
        harness.write_report(out, runs, results=given["results"], ranking=found)
    if as_json:
        print_json(found)
    else:
        _print_ranking(found)


def _print_ranking(found: Ranking) -> None:
    metrics = found.get("metrics", {})
    tasks = (f"{task} ({metrics[task]})" if metrics else task for task in found["tasks"])
    print_line(f"The mean of {', '.join(tasks)}\n", "bold")
    rows = []
    for model in found["models"]:
        tied = {True: "yes", False: "no", None: "-"}[model["tied_with_best"]]
        places = " to ".join(map(str, dict.fromkeys(model["rank_range"])))
        rows.append([model["rank"], model["model"], compact_score(model["mean"]), tied, places])
    print_table(["", "model", "mean", "tied with best", "rank without a task"], rows)
    print_line(
        f"mean [95% interval] and the number of {found['intervals_over']} that it is over\n", "dim"
    )
    if left_out := found["leave_one_out"]:
        print_table(
            ["without", "Kendall", "largest move", "best"],
            (
                [t, number_text(x["kendall"]), x["largest_move"], x["best"]]
                for t, x in left_out.items()
            ),
        )
    if found["reference"]:
        print_line(f"\nAgainst {found['reference']}, over {len(found['models'])} models:", "bold")
        for name, one in (("Spearman", found["spearman"]), ("Kendall", found["kendall"])):
            print_line(
                f"  {name} {number_text(one['value'])} "
                f"[{number_text(one['low'])}, {number_text(one['high'])}]"
            )
