"""harness ablate"""

from typing import Any

import click

import harness

from ...console import flags
from ...console.asking import exit_if_incomplete, print_estimate, run_and_print
from ...console.results import metric_titles, print_spending
from ...console.terminal import Document, compact_score, number_text, print_line, print_table
from ...core import counted, dollars
from ...settings import FLAGS
from ...stats.formatting import change_text, p_text
from .verdicts import ablation_conclusion, cell_mark, effects_of_each_backend, effects_on_primary


def parse_vary(
    ctx: click.Context, param: click.Parameter, given: tuple[str, ...]
) -> dict[str, list[str] | None]:
    """Parse --vary into each factor's levels. A factor that is given without levels gets None."""
    vary: dict[str, list[str] | None] = {}
    for name, _, levels in (text.partition("=") for text in given):
        if name in vary:
            raise click.BadParameter(f"{name} is given twice. List its levels once, as {name}=A,B.")
        vary[name] = [level.strip() for level in levels.split(",")] if levels else None
    return vary


@click.command(cls=flags.CommandWithSettings)
@click.option(
    "--backend", required=True, multiple=True, metavar="MODEL", help="As for eval. Repeatable."
)
@click.option(
    "--vary",
    required=True,
    multiple=True,
    metavar="FACTOR[=LEVEL,...]",
    callback=parse_vary,
    help=f"A prompt factor, or {', '.join(n for n in FLAGS if FLAGS[n].varies)}. Repeatable.",
)
@click.option("--metric", metavar="NAME", help="The primary metric.  [default: the task's]")
@click.option(
    "--name", metavar="LABEL", help="What to call the ablation, for `table` and `report`."
)
@click.option(
    "--fraction",
    is_flag=True,
    help="Run only enough cells for the main effects: 16 for six factors of two levels.",
)
@flags.task
@flags.settings(*FLAGS)
@flags.dry_run
@flags.as_json
def ablate(**given: Any) -> None:
    """Run every combination of the levels on the same samples, under one budget."""
    found = run_and_print(harness.ablate, print_ablation, given, print_ablation_estimate)
    exit_if_incomplete(found["status"], found.get("stopped"), can_carry_on=not found.get("retired"))


def print_ablation_estimate(found: Document) -> None:
    print_estimate(found)
    print_line(f"\n{found['cells']:,} cells on {counted(found['specimens'], 'specimen')}.")
    if (size := found["detectable"]) is None:
        print_line("That is too few clusters for any effect to be found. Add data.", "bold")
    else:
        finding = (
            f"A main effect of {size:.3f} in {found['title']} would be found four times in five."
        )
        print_line(finding, "bold")
        print_line(
            f"One of {size / 2:.3f} would need about {found['specimens_for_half']:,} specimens, "
            "from four times as many clusters."
        )
        print_line(f"Estimated from {found['basis']}.", "dim")
    if saving := found["fraction"]:
        cost = "" if saving["cost_usd"] is None else f", for about {dollars(saving['cost_usd'])}"
        print_line(
            f"With --fraction it would run {saving['cells']} cells{cost}. It would then find only "
            f"effects about {(found['cells'] / saving['cells']) ** 0.5:.1f} times as large."
        )


def print_ablation(found: Document) -> None:
    metric = found["metric"]
    title, shared = (
        metric_titles(found["runs"][0])(metric),
        counted(found["samples"], "shared sample"),
    )
    print_line(ablation_conclusion(found, title), "bold")
    print_line(f"\n{found['task']}: {title} ({metric}), on {shared}")
    cells = found["cells"]
    rows = [
        [
            *c["levels"].values(),
            compact_score(c["score"]),
            dollars(c["cost_usd"]),
            cell_mark(found, c),
        ]
        for c in cells
    ]
    print_table([*found["factors"], "score", "cost", ""], rows)
    print_line()
    effects = effects_on_primary(found) | effects_of_each_backend(found, metric)
    rows = [
        [name, change_text(effect), p_text(effect), number_text(effect["detectable"], 3)]
        for name, effect in effects.items()
    ]
    print_table(["against the first level", "effect", "p (Holm)", "detectable"], rows)
    legend = "detectable: the smallest effect that this many clusters would find four times in five"
    print_line(f"\n{legend}", "dim")
    if found["aliases"]:
        print_line('Interactions joined by "or" cannot be told apart in this fraction.', "dim")
    for backend, best in found["best"].items():
        if best:
            implied = "backend" if len(found["best"]) > 1 else None
            levels = " ".join(f"{f}={level}" for f, level in best["levels"].items() if f != implied)
            print_line(f"Best for {backend}, picked on half the clusters: {levels}")
            score, gain = compact_score(best["held_out"]), change_text(best["gain"])
            print_line(f"  on the other half {score}, a gain of {gain}")
            print_line(f"  to use it: {best['command']}")
            print_line(f"  in a study's backends: {best['study_entry']}")
    print_spending(found["cost_usd"], found["possible_cost_usd"])
