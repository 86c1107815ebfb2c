"""harness compare and harness drift"""

from collections.abc import Collection, Sequence

import click

import harness

from ..core import counted, require_known, some_of
from . import flags
from .terminal import Document, change_cell, p_cell, print_json, print_table, say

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
    """Split the change from OLD_RUN to NEW_RUN into labels, removals, model and additions."""
    found = harness.drift(old_run, new_run, results=results)
    print_json(found) if as_json else print_drift(found, metrics)


def print_comparison(found: Document, metrics: Sequence[str]) -> None:
    for comparison in found["comparisons"]:
        differences = comparison["differences"]
        shared = counted(found["samples"], "sample")
        say(f"{comparison['run']}\nminus {found['baseline']}, on {shared}\n", "bold")
        shown = _chosen(metrics or found["headline"], differences)
        rows = ([n, change_cell(differences[n]), p_cell(differences[n])] for n in shown)
        print_table(["", "difference", "p"], rows)
        _print_differing(comparison["differs"])


def print_drift(found: Document, metrics: Sequence[str]) -> None:
    shared = counted(found["anchor"], "sample")
    say(f"{found['old']}\nto {found['new']}, with {shared} in both", "bold")
    for name in _chosen(metrics or found["headline"], found["changes"]):
        say()
        rows = ([term, change_cell(e), p_cell(e)] for term, e in found["changes"][name].items())
        print_table([name, "change", "p"], rows)
    say()
    for when, served in found["served_models"].items():
        say(f"Served, {when}: {', '.join(served) or 'not recorded'}")
    samples = found["samples"]
    for kind in ("relabelled", "removed", "added", "unanswered"):
        if samples[kind]:
            say(f"{kind.title()} ({len(samples[kind]):,}): {some_of(samples[kind])}")
    # A changed genus changes the species too, so each sample is shown at its coarsest change.
    coarsest = {change["sample"]: change for change in reversed(samples["changed"])}
    changed = list(reversed(coarsest.values()))
    say(f"Answered differently: {counted(len(changed), 'sample')}")
    for change in changed[:_MOST_CHANGES]:
        say("  {sample}: {field} was {old}, is {new}".format(**change))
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
