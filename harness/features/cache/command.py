"""The `cache` command and its subcommands."""

from collections.abc import Sequence
from datetime import datetime
from typing import TYPE_CHECKING, Any

import click

import harness

from ...console import flags
from ...console.terminal import print_json, print_json_or_text, print_line, print_table
from ...core import dollars

if TYPE_CHECKING:
    from .cache import CacheGroup

_backend = click.option("--backend", metavar="MODEL", help="Only this model's replies.")
_period = click.option("--period", metavar="LABEL", help="Only this period's replies.")


@click.group(invoke_without_command=True)
@flags.settings("cache")
@flags.as_json
@click.pass_context
def cache(ctx: click.Context, /, **given: Any) -> None:
    """Manage the cache of paid replies. With no command, show what it holds."""
    if ctx.invoked_subcommand is None:
        ctx.invoke(show, **given)
    else:  # --cache and --json may be given before the subcommand or after it.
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
def prune(
    cache: str, before: datetime | None, dry_run: bool, as_json: bool, **filters: Any
) -> None:
    """Remove replies. Run folders keep their own copies."""
    removed = harness.prune_cache(
        cache, before=before.date() if before else None, dry_run=dry_run, **filters
    )
    _print_groups("removed", removed, "Would be removed." if dry_run else "Removed.", as_json)


@cache.command()
@click.argument("file")
@_backend
@_period
@flags.settings("cache")
@flags.as_json
def export(file: str, cache: str, as_json: bool, **filters: Any) -> None:
    """Write replies to FILE, as JSON Lines."""
    count = harness.export_cache(file, cache, **filters)
    print_json_or_text(as_json, {"exported": count}, f"Replies exported: {count:,}")


@cache.command("import")
@click.argument("file")
@flags.settings("cache")
@flags.as_json
def import_(file: str, cache: str, as_json: bool) -> None:
    """Add the replies in an exported FILE."""
    count = harness.import_cache(file, cache)
    print_json_or_text(as_json, {"imported": count}, f"Replies imported: {count:,}")


def _print_groups(key: str, groups: Sequence["CacheGroup"], caption: str, as_json: bool) -> None:
    if as_json:
        print_json({key: groups})
    elif groups:
        rows = (
            [
                group["backend"],
                group["period"] or "-",
                f"{group['replies']:,}",
                dollars(group["cost_usd"]),
            ]
            for group in groups
        )
        print_table(["backend", "period", "replies", "cost"], rows)
        print_line(f"\n{caption}", "dim")
    else:
        print_line("There are no such replies.")
