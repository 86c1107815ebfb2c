"""harness ablate and harness study"""

from collections.abc import Callable
from typing import Any

import click

from ..settings import FLAGS
from . import flags
from .group import INCOMPLETE


def _levels(
    ctx: click.Context, param: click.Parameter, given: tuple[str, ...]
) -> dict[str, list[str] | None]:
    vary: dict[str, list[str] | None] = {}
    for name, _, levels in (text.partition("=") for text in given):
        if name in vary:
            raise click.BadParameter(f"{name} is given twice. List its levels once, as {name}=A,B.")
        vary[name] = [level.strip() for level in levels.split(",")] if levels else None
    return vary


@click.command(short_help="Measure what each prompt factor does.")
@click.option("--backend", required=True, multiple=True, metavar="MODEL", help="Repeatable.")
@click.option(
    "--vary",
    required=True,
    multiple=True,
    metavar="FACTOR[=LEVEL,...]",
    callback=_levels,
    help=f"A prompt factor, or {', '.join(n for n in FLAGS if FLAGS[n].varies)}. Repeatable.",
)
@click.option("--metric", metavar="NAME", help="The primary metric.  [default: the task's]")
@flags.task
@flags.settings(*FLAGS)
@flags.dry_run
@flags.as_json
def ablate(dry_run: bool, as_json: bool, **arguments: Any) -> None:
    """Run every combination of the levels on the same samples, under one estimate and one cap."""
    from ..api import ablate as ablation
    from .findings import print_ablation

    _run_matrix(ablation.ablate, arguments, print_ablation, dry_run, as_json)


@click.command(short_help="Run a study file's whole matrix for one period.")
@click.argument("file")
@flags.settings("period", "max_cost")
@flags.dry_run
@flags.as_json
def study(dry_run: bool, as_json: bool, **arguments: Any) -> None:
    """Run every backend, task and prompt that the TOML FILE names. One failure stops no other."""
    from ..api.study import run_study
    from .findings import print_study

    _run_matrix(run_study, arguments, print_study, dry_run, as_json)


def _run_matrix(
    function: Callable[..., dict[str, Any]],
    arguments: dict[str, Any],
    show: Callable[[dict[str, Any]], None],
    dry_run: bool,
    as_json: bool,
) -> None:
    from ..engine import Interrupted
    from .progress import ProgressBar, confirm, print_estimate
    from .terminal import complain, print_json

    try:
        with ProgressBar() as bar:
            found = function(
                **arguments, estimate_only=dry_run, on_progress=bar.show, confirm=confirm
            )
    except Interrupted as interrupt:
        if as_json:
            print_json(
                {
                    "status": "incomplete",
                    "stopped": "Interrupted.",
                    "runs": [str(interrupt.result.run)],
                }
            )
        raise
    (print_json if as_json else print_estimate if dry_run else show)(found)
    if found["status"] == "incomplete":
        cause = found.get("stopped") or ""
        complain(f"{cause} Some runs are incomplete. Repeat the command to carry on.".strip())
        click.get_current_context().exit(INCOMPLETE)
