"""harness threshold and harness identify"""

from typing import TYPE_CHECKING, Any

import click

import harness

from ...console import flags
from ...console.asking import confirm, print_estimate
from ...console.progress import ProgressDisplay
from ...console.results import print_spending
from ...console.terminal import INCOMPLETE, print_error, print_json, print_line, print_table
from ...core import counted, user_path
from ...settings import FOR_IDENTIFY

if TYPE_CHECKING:
    from .thresholds import Interval, SheetThresholds, Threshold, Thresholds

_precision = click.option(
    "--precision",
    type=click.FloatRange(0, 1, min_open=True, max_open=True),
    metavar="P",
    help="How often an accepted name must be right. By default 0.95, or what `harness threshold` "
    "was last given for the run.",
)


@click.command()
@click.argument("run")
@_precision
@flags.settings("results")
@flags.as_json
def threshold(run: str, as_json: bool, **given: Any) -> None:
    """For each rank, find the confidence above which RUN's answers are right often enough.

    The threshold is chosen by a lower bound on the precision that allows for bursts and repeated
    specimens, so that it holds for new photos of the same kind. No model is called.
    """
    from ...storage.names import names_by_model

    if not (names := names_by_model(run, user_path(given.get("results") or "results"))):
        found = harness.threshold(run, **given)
        if as_json:
            print_json(found)
        else:
            _print_thresholds(found)
        return
    each = {name: harness.threshold(name, **given) for name in names}
    if as_json:
        print_json({"runs": list(each.values())})
        return
    for name, found in each.items():
        print_line(name, "bold")
        _print_thresholds(found)
        print_line()


@click.command(cls=flags.CommandWithSettings)
@click.argument("folder")
@click.option("--like", metavar="RUN", help="Ask exactly as this run did, and use its thresholds.")
@click.option("--backend", metavar="MODEL", help="As for eval. Without --like, nothing is checked.")
@_precision
@click.option("--out", required=True, metavar="FILE", help="The sheet to write: .csv or .xlsx.")
@click.option(
    "--task", metavar="NAME|FILE", help="The task whose question is asked, if there is no --like."
)
@flags.settings(*FOR_IDENTIFY)
@flags.dry_run
@flags.as_json
def identify(as_json: bool, dry_run: bool, **given: Any) -> None:
    """Name the photos in FOLDER, and write a sheet with a row for each file.

    If FOLDER holds a table, or is an export, its columns are copied into the sheet. Replies are
    stored as they arrive, and the same command again asks only for what is missing. It keeps the
    rows that you have corrected or verified, and adds any new photos.

    With --like, the run decides the prompt, the model's controls and the photos' size, and flags
    that would change those are refused.
    """
    if dry_run:
        estimate = harness.identify(dry_run=True, **given).to_dict()
        (print_json if as_json else print_estimate)(estimate)
        return
    result: Any
    try:
        with ProgressDisplay() as display:
            result = harness.identify(on_progress=display.show, confirm=confirm, **given)
    except harness.Interrupted as interrupt:
        result = interrupt.result
    if as_json:
        print_json(result.to_dict())
    else:
        _print_identification(result)
    if result.status == "incomplete":
        gap = f"{counted(result.counts['failed'], 'photo')} got no reply, and the sheet says so."
        fix = "Repair or remove any that cannot be opened, and repeat the command to carry on."
        print_error(f"{result.stopped or ''} {gap} {fix}".strip())
        click.get_current_context().exit(INCOMPLETE)


def _print_thresholds(found: "Thresholds") -> None:
    each = found["ranks"] | ({"empty frame": found["empty"]} if found["empty"] else {})
    print_line(f"To be right {found['target'] * 100:g}% of the time:\n", "bold")
    print_table(["", "accept from", "precision", "coverage"], map(_row, each, each.values()))
    print_line()
    _print_sheet_thresholds(found["sheet"])
    for name, one in each.items():
        if one["reason"]:
            print_line(f"{name}: {one['reason']}")
    print_line(
        "Coverage is the share of labelled photos that get such a name. [95% interval]", "dim"
    )


def _print_sheet_thresholds(sheet: "SheetThresholds") -> None:
    rules = [
        f"{rank} from {minimum:.6g}"
        for rank, minimum in sheet["thresholds"].items()
        if minimum is not None
    ]
    if not rules:
        print_line("`harness identify` would accept no name.")
    elif len(sheet["thresholds"]) > 1:
        print_line(f"`harness identify` accepts {', or else '.join(rules)}.")
        precision, coverage = _interval_text(sheet["precision"]), _interval_text(sheet["coverage"])
        print_line(f"Together: precision {precision}, coverage {coverage}")


def _interval_text(estimate: "Interval") -> str:
    return "{value:.3f} [{low:.3f}, {high:.3f}]".format(**estimate)


def _row(name: str, one: "Threshold") -> list[str]:
    if one["threshold"] is None:
        return [name, "none", "-", "-"]
    return [
        name,
        f"{one['threshold']:.6g}",
        _interval_text(one["precision"]),
        _interval_text(one["coverage"]),
    ]


def _print_identification(result: harness.Identification) -> None:
    print_line(f"Wrote {result.out}, with {counted(result.rows, 'row')}.", "bold")
    if result.accepted and result.thresholds:
        ranks = ", ".join(f"{number:,} as {rank}" for rank, number in result.accepted.items())
        print_line(f"Accepted, for a precision of {result.thresholds['target']:g}: {ranks}")
    if result.verified:
        print_line(f"Verified by a person: {result.verified:,}")
    print_line(f"To review: {result.needs_review:,}")
    if not result.thresholds:
        print_line(
            "The model's names are unchecked. To get thresholds, pass a labelled run with --like."
        )
    print_line(", ".join(f"{number:,} {name}" for name, number in result.counts.items()))
    print_spending(result.cost_usd, result.possible_cost_usd)
    print_line(f"Run: {result.run} ({result.status})")
