"""harness compare, drift and combine"""

from collections.abc import Collection, Sequence
from typing import Any

import click

import harness

from ..core import counted, require_known, some_of
from ..stats.wording import change_text, p_text
from . import flags
from .results import conclude, titles
from .terminal import Document, print_json, print_table, say

_MOST_CHANGES = 10


@click.command()
@click.argument("runs", nargs=-1, required=True)
@flags.metrics
@flags.settings("results")
@flags.as_json
def compare(runs: tuple[str, ...], metrics: tuple[str, ...], results: str, as_json: bool) -> None:
    """Show each later run minus the first of RUNS, on the samples that they share."""
    found = harness.compare(*runs, results=results)
    print_json(found) if as_json else print_comparison(found, metrics)


@click.command()
@click.argument("old_run")
@click.argument("new_run")
@flags.metrics
@flags.settings("results")
@flags.as_json
def drift(
    old_run: str, new_run: str, metrics: tuple[str, ...], results: str, as_json: bool
) -> None:
    """Split the change from OLD_RUN to NEW_RUN into labels, removals, model and additions.

    Two periods instead, such as 2026-Q3 2026-Q4, do that for every model that both have.
    """
    found: Document = harness.drift(old_run, new_run, results=results)
    if as_json:
        print_json(found)
        return
    for at, one in enumerate(found.get("drifts", [found])):
        if at:
            say("\n")
        print_drift(one, metrics)


@click.command()
@click.argument("runs", nargs=-1, required=True)
@click.option("--vote", is_flag=True, help="The commonest answer wins; a tie, the earlier run's.")
@click.option("--cascade", is_flag=True, help="Go on to the next run where one has no full answer.")
@click.option("--min-confidence", type=float, metavar="P", help="Also go on below this confidence.")
@click.option("--name", metavar="LABEL", help="What to call the run.")
@flags.settings("results")
@flags.all_metrics
@flags.as_json
def combine(runs: tuple[str, ...], all_metrics: bool, as_json: bool, **given: Any) -> None:
    """Make an ordinary run of what RUNS answered, with the cost that it would have had."""
    conclude(harness.combine(*runs, **given), as_json, all_metrics)


def print_comparison(found: Document, metrics: Sequence[str]) -> None:
    for comparison in found["comparisons"]:
        differences = comparison["differences"]
        shared = counted(found["samples"], "sample")
        say(f"{comparison['run']}\nminus {found['baseline']}, on {shared}\n", "bold")
        shown = _chosen(metrics or found["headline"], differences)
        title_of = titles(comparison["run"])
        rows = (
            [title_of(n), change_text(differences[n]), p_text(differences[n]), n] for n in shown
        )
        print_table(["", "difference", "p", "metric"], rows)
        _print_differing(comparison["differs"])


def print_drift(found: Document, metrics: Sequence[str]) -> None:
    say(f"{found['label']}. {found['verdict']}", "bold")
    shared, title_of = counted(found["anchor"], "sample"), titles(found["new"])
    say(f"{found['old']}\nto {found['new']}, with {shared} in both")
    for name in _chosen(metrics or found["headline"], found["changes"]):
        say()
        rows = ([term, change_text(e), p_text(e)] for term, e in found["changes"][name].items())
        print_table([title_of(name), "change", "p"], rows)
    say()
    for when, served in found["served_models"].items():
        say(f"Served, {when}: {', '.join(served) or 'not recorded'}")
    samples = found["samples"]
    for kind in ("fixed", "regressed", "relabelled", "removed", "added", "unanswered"):
        if samples[kind]:
            say(f"{kind.title()} ({len(samples[kind]):,}): {some_of(samples[kind])}")
    # A changed genus changes the species too, so each sample is shown at its coarsest change.
    coarsest = {change["sample"]: change for change in reversed(samples["changed"])}
    changed = list(reversed(coarsest.values()))
    say(f"Answered differently: {counted(len(changed), 'sample')}")
    for change in changed[:_MOST_CHANGES]:
        kind = f" (a {change['kind']})" if change["kind"] else ""
        say("  {sample}: {field} was {old}, is {new}".format(**change) + kind)
    if len(changed) > _MOST_CHANGES:
        say("  --json lists them all.", "dim")


def _print_differing(differs: Document) -> None:
    say("\nThe runs differ in:" if differs else "\nThe runs are set up alike.")
    for name, (first, second) in differs.items():
        say(f"  {name}: {first} -> {second}")
    say()


def _chosen(names: Sequence[str], known: Collection[str]) -> Sequence[str]:
    require_known("--metric", "metric", names, known)
    return names
