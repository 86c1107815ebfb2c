"""harness doctor"""

from typing import Any

import click

import harness

from ...console import flags
from ...console.terminal import INCOMPLETE, print_json, print_line, print_table
from ...core import dollars
from ...settings import FOR_DOCTOR


@click.command()
@click.option("--backend", required=True, metavar="MODEL", help="As for `harness eval`.")
@flags.settings(*FOR_DOCTOR)
@flags.as_json
def doctor(backend: str, as_json: bool, **settings: Any) -> None:
    """Try a backend on one built-in photo, for about a cent.

    It shows whether the key, images, thinking, schemas, log-probabilities, usage and price work,
    and exits with 3 if any of them fails.
    """
    found = harness.doctor(backend, **settings)
    if as_json:
        print_json(found)
    else:
        print_line(found["backend"], "bold")
        rows = ([name, one["status"], one["detail"]] for name, one in found["checks"].items())
        print_table(["Check", "Result", ""], rows)
        print_line(f"Spent: {dollars(found['cost_usd'])}")
    if found["status"] != "ok":
        click.get_current_context().exit(INCOMPLETE)
