"""Print a Result. The tables follow from the metrics' names, so a new task needs no code here."""

from collections import defaultdict
from collections.abc import Callable, Mapping

import click
from msgspec.structs import asdict

from ..dispatch import Progress
from ..engine import Interrupted, Result
from ..stats import Estimate
from .group import INCOMPLETE
from .progress import ProgressBar
from .terminal import FEWEST_CLUSTERS, complain, dollars, print_json, print_table, say, score_cell

_ONLY_IN_JSON = ("invalid_rate",)


def ask_and_conclude(ask: Callable[[Callable[[Progress], None]], Result], as_json: bool) -> None:
    """An interrupted run is shown like any other incomplete one."""
    try:
        with ProgressBar() as bar:
            result = ask(bar.show)
    except Interrupted as interrupt:
        result = interrupt.result
    conclude(result, as_json)


def conclude(result: Result, as_json: bool) -> None:
    if as_json:
        print_json(result.to_dict())
    else:
        _print_result(result)
    if result.status == "incomplete":
        failed, samples = result.counts["failed"], result.counts["samples"]
        complain(
            f"{result.stopped + ' ' if result.stopped else ''}The run is incomplete: {failed:,} of "
            f"{samples:,} samples have no reply, and the scores leave them out."
            + (
                ""
                if result.backend.startswith("replies:")
                else " Repeat the command that asked, to carry on."
            )
        )
        click.get_current_context().exit(INCOMPLETE)


def _print_result(result: Result) -> None:
    title = [
        result.task,
        result.backend,
        result.period,
        result.constrained and "constrained decoding",
    ]
    say(", ".join(part for part in title if part), "bold")
    if failed := result.counts["failed"]:
        samples = result.counts["samples"]
        say(f"INCOMPLETE: only {samples - failed:,} of {samples:,} samples are scored", "bold red")
    defined = {
        name: estimate
        for name, estimate in result.metrics.items()
        if estimate.value is not None
        and not name.endswith(_ONLY_IN_JSON)
        and not name.startswith(("perturb/", "first_error/"))
    }
    for columns, rows in _tables(defined).items():
        say()
        print_table(
            ["", *columns],
            (
                [row or "overall", *(_cell(scores.get(column)) for column in columns)]
                for row, scores in rows.items()
            ),
        )
    _print_perturbations(result)
    say(f"\nHeadline: {result.headline[0]} {_cell(result.metrics[result.headline[0]])}", "bold")
    if defined:
        say(
            f"score [95% interval] clusters; ~ marks a rough interval (under {FEWEST_CLUSTERS})",
            "dim",
        )
    say(", ".join(f"{number:,} {name}" for name, number in result.counts.items()))
    if result.served_models:
        mixed = len(result.served_models) > 1
        say(
            f"Served by{' MIXED VERSIONS' * mixed}: {', '.join(result.served_models)}",
            "bold red" * mixed,
        )
    if (threshold := result.curves.get("threshold")) is not None:
        say(f"Threshold: accept a species at a confidence of {threshold:.3g} or more")
    if result.taxonomy:
        say(f"Checklist: {result.taxonomy['source']} ({result.taxonomy['sha256'][:12]})")
    say(f"Spent: {dollars(result.cost_usd)}")
    say(f"Run: {', '.join(map(str, result.panel or [result.run]))} ({result.status})")
    if result.submission:
        say(f"Submission: {result.submission}")
    if result.notice:
        say(result.notice, "bold")


def _print_perturbations(result: Result) -> None:
    def cell(variant: str, name: str) -> str:
        return _cell(result.metrics.get(f"perturb/{variant}/{name}"))

    variants = result.perturbations
    for name in result.headline if variants else ():
        say()
        rows = (
            [variant, cell(variant, name), cell(variant, f"change/{name}")] for variant in variants
        )
        print_table(["", name, "change"], rows)
    flips = [name.split("/") for name in result.metrics if name.endswith("/flip_rate")]
    if flips:
        say()
        print_table(
            ["", "flip_rate", "kappa"],
            (
                [
                    f"{variant} {field}",
                    cell(variant, f"{field}/flip_rate"),
                    cell(variant, f"{field}/kappa"),
                ]
                for _, variant, field, _ in flips
            ),
        )


def _tables(
    metrics: Mapping[str, Estimate],
) -> dict[tuple[str, ...], dict[str, dict[str, Estimate]]]:
    """known/order/f1 is row known/order, column f1. Rows with like columns share a table."""
    rows: defaultdict[str, dict[str, Estimate]] = defaultdict(dict)
    for name, estimate in metrics.items():
        row, _, column = name.rpartition("/")
        rows[row][column] = estimate
    tables: dict[tuple[str, ...], dict[str, dict[str, Estimate]]] = {}
    for row, scores in rows.items():
        last = next(reversed(tables), ())
        fits = scores.keys() <= set(last) and _depth(row) == _depth(next(iter(tables[last])))
        tables.setdefault(last if fits else tuple(scores), {})[row] = scores
    return tables


def _depth(row: str) -> int:
    return row.count("/")


def _cell(estimate: Estimate | None) -> str:
    return score_cell(asdict(estimate) if estimate else None)
