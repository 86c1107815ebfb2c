"""harness cache"""

from datetime import datetime
from typing import Any

import click

from . import flags

_backend = click.option("--backend", metavar="MODEL", help="Only this model's replies.")
_period = click.option("--period", metavar="LABEL", help="Only this period's replies.")


@click.group(invoke_without_command=True, short_help="Show, prune, export or import the cache.")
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
    from ..api.cache import show_cache

    _print_groups("cache", show_cache(cache), f"Held in {cache}.", as_json)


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
    from ..api.cache import prune_cache

    removed = prune_cache(cache, before=before.date() if before else None, dry_run=dry_run, **only)
    _print_groups("removed", removed, "Would be removed." if dry_run else "Removed.", as_json)


@cache.command()
@click.argument("file")
@_backend
@_period
@flags.settings("cache")
@flags.as_json
def export(file: str, cache: str, as_json: bool, **only: Any) -> None:
    """Write replies to FILE, as JSON Lines."""
    from ..api.cache import export_cache

    _print_count("exported", export_cache(file, cache, **only), as_json)


@cache.command("import")
@click.argument("file")
@flags.settings("cache")
@flags.as_json
def import_(file: str, cache: str, as_json: bool) -> None:
    """Add the replies in an exported FILE."""
    from ..api.cache import import_cache

    _print_count("imported", import_cache(file, cache), as_json)


def _print_groups(kind: str, groups: list[dict[str, Any]], caption: str, as_json: bool) -> None:
    from .terminal import dollars, print_json, print_table, say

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


def _print_count(verb: str, count: int, as_json: bool) -> None:
    from .terminal import print_json, say

    if as_json:
        print_json({verb: count})
    else:
        say(f"Replies {verb}: {count:,}")
