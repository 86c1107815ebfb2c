"""harness optimize"""

from typing import Any

import click

import harness

from ...console import flags
from ...console.asking import exit_if_incomplete, print_estimate, run_and_print
from ...console.results import print_spending
from ...console.terminal import (
    INCOMPLETE,
    Document,
    compact_score,
    number_text,
    print_error,
    print_json,
    print_line,
    print_table,
)
from ...core import counted, dollars, log
from ...settings import FLAGS
from ...stats.formatting import change_text
from ..ablate.command import parse_vary
from .optimize import SearchInterrupted
from .verdict import ENDINGS

_DIFF_STYLES = {"+": "green", "-": "red", "@": "dim"}


@click.command(cls=flags.CommandWithSettings)
@click.option("--backend", required=True, metavar="MODEL", help="The model to choose a prompt for.")
@click.option(
    "--vary",
    multiple=True,
    metavar="FACTOR[=LEVEL,...]",
    callback=parse_vary,
    help="As for ablate. The combinations are raced. Repeatable.",
)
@click.option("--rewriter", metavar="MODEL", help="A second model, to rewrite the instruction.")
@click.option(
    "--metric", metavar="NAME", help="What to choose and judge by.  [default: the task's]"
)
@click.option("--out", metavar="FILE", help="A .jinja file to write the chosen prompt to.")
@flags.task
@flags.settings(*FLAGS)
@flags.dry_run
@flags.as_json
def optimize(**given: Any) -> None:
    """Choose a prompt on half of the data, and test it against the start on the other half."""
    as_json = given["as_json"]
    try:
        found = run_and_print(harness.optimize, print_search, given, print_search_estimate)
    except SearchInterrupted as interrupt:
        if as_json:
            print_json(interrupt.found)
        raise
    for warning in found.get("warnings", ()):
        log.warning(warning)
    if not found.get("can_carry_on", True):
        print_error(found["stopped"])
        click.get_current_context().exit(INCOMPLETE)
    exit_if_incomplete(found["status"], found.get("stopped"))


def print_search_estimate(found: Document) -> None:
    print_estimate(found)
    print_line(f"For the verdict: {dollars(found['verdict_usd'])}, which the search cannot spend\n")
    if found["cells"] > 1:
        grid = counted(found["grid_requests"], "request")
        print_line(f"The whole grid of {found['cells']:,} cells would take {grid}.")
    finding = (
        f"On {found['held_out_clusters']:,} held-out clusters, a gain of {found['detectable']:.3f} "
        f"in {found['title']} would be shown four times in five."
    )
    print_line(finding, "bold")
    print_line(f"Estimated from {found['basis']}.", "dim")


def print_search(found: Document) -> None:
    if found["chosen"]:
        _print_candidates(found)
    print_line(found["verdict"], "bold")
    if found["scores"]:
        rows = [
            [
                s["title"],
                compact_score(s["baseline"]),
                compact_score(s["held_out"]),
                change_text(s["gain"]),
            ]
            for s in found["scores"].values()
        ]
        print_line()
        print_table(["on the held-out half", "start", "chosen", "difference"], rows)
    print_line()
    for line in (found["diff"] or "").splitlines():
        print_line(line, _DIFF_STYLES.get(line[:1], ""))
    if found["diff"]:
        print_line()
    print_spending(found["cost_usd"], found["possible_cost_usd"])
    if found["finding"] == "worse":
        print_line(f"Not advised, but to use the choice: {found['command']}")
    elif found["command"]:
        print_line(f"To use the choice: {found['command']}")


def _print_candidates(found: Document) -> None:
    rows = [
        [one["name"], number_text(one["score"], 3), f"{one['samples']:,}", _remark(one, found)]
        for one in found["candidates"]
    ]
    print_table(["in the search", "score", "samples", ""], rows)
    print_line(f"{ENDINGS[found['ended']]} ", "dim")
    print_line(
        "Each score is from the last samples that it was compared on, and flatters it.\n", "dim"
    )


def _remark(candidate: Document, found: Document) -> str:
    roles = {"start": found["candidates"][0], "chosen": found["chosen"]}
    remarks = [role for role, one in roles.items() if one == candidate]
    return ", ".join(remarks) or candidate["rejected"] or ""
