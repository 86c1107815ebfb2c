"""harness rank"""

from typing import Any

import click

import harness

from . import flags
from .terminal import Document, figure, print_json, print_table, say, score_cell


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
