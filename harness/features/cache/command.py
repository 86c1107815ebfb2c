"""harness cache"""

from collections.abc import Sequence
from datetime import datetime
from typing import Any

import click

import harness

from ...console import flags
from ...console.terminal import Document, print_either, print_json, print_table, say
from ...core import dollars

_backend = click.option("--backend", metavar="MODEL", help="Only this model's replies.")
_period = click.option("--period", metavar="LABEL", help="Only this period's replies.")


@click.group(invoke_without_command=True)
@flags.settings("cache")
@flags.as_json
@click.pass_context
def cache(ctx: click.Context, /, **given: Any) -> None:
    """Look after the cache of paid replies. With no command, show what it holds."""
    if ctx.invoked_subcommand is None:
        ctx.invoke(show, **given)
    else:  # So that these two flags may stand before the command or after it.
        ctx.default_map = {ctx.invoked_subcommand: given}


@cache.command()
@flags.settings("cache")
@flags.as_json
def show(cache: str, as_json: bool) -> None:
    """Count the replies by backend and period."""
    _print_groups("cache", harness.show_cache(cache), f"Held in {cache}.", as_json)


@cache.command()
@_backend
@_period
@click.option(
    "--before", type=click.DateTime(["%Y-%m-%d"]), metavar="YYYY-MM-DD", help="Only older replies."
)
@click.option("--dry-run", is_flag=True, help="Only show what would be removed.")
@flags.settings("cache")
@flags.as_json
def prune(cache: str, before: datetime | None, dry_run: bool, as_json: bool, **only: Any) -> None:
    """Remove replies. Run folders keep their own copies."""
    removed = harness.prune_cache(
        cache, before=before.date() if before else None, dry_run=dry_run, **only
    )
    _print_groups("removed", removed, "Would be removed." if dry_run else "Removed.", as_json)


@cache.command()
@click.argument("file")
@_backend
@_period
@flags.settings("cache")
@flags.as_json
def export(file: str, cache: str, as_json: bool, **only: Any) -> None:
    """Write replies to FILE, as JSON Lines."""
    count = harness.export_cache(file, cache, **only)
    print_either(as_json, {"exported": count}, f"Replies exported: {count:,}")


@cache.command("import")
@click.argument("file")
@flags.settings("cache")
@flags.as_json
def import_(file: str, cache: str, as_json: bool) -> None:
    """Add the replies in an exported FILE."""
    count = harness.import_cache(file, cache)
    print_either(as_json, {"imported": count}, f"Replies imported: {count:,}")


def _print_groups(kind: str, groups: Sequence[Document], caption: str, as_json: bool) -> None:
    if as_json:
        print_json({kind: groups})
    elif groups:
        rows = (
            [g["backend"], g["period"] or "-", f"{g['replies']:,}", dollars(g["cost_usd"])]
            for g in groups
        )
        print_table(["backend", "period", "replies", "cost"], rows)
        say(f"\n{caption}", "dim")
    else:
        say("There are no such replies.")
