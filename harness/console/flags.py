"""Flags that several commands share. The flags of a run's settings are made from `FLAGS`."""

import sys
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import redirect_stdout
from functools import partial
from typing import get_origin

import click

from ..settings import FLAGS, HELP, F, flag_of, is_list_of_texts, kinds_of

OWN_DATA = ("columns", "download", "include_people", "ranks")
"""The settings that say how a user's own table is read."""

metrics = click.option(
    "--metric",
    "metrics",
    multiple=True,
    metavar="NAME",
    help="Show this score instead of the main ones.",
)


def _parse_pairs(
    ctx: click.Context, param: click.Parameter, given: tuple[str, ...]
) -> dict[str, str]:
    """Parse the values of a repeated NAME=VALUE flag."""
    pairs: dict[str, str] = {}
    for pair in given:
        name, equals, value = (part.strip() for part in pair.partition("="))
        if not equals:
            raise click.BadParameter(f"{pair!r} has no '='. Write {param.metavar}.")
        if pairs.setdefault(name, value) != value:
            raise click.BadParameter(f"{name} is given two values. Keep one.")
    return pairs


def _parse_price(
    ctx: click.Context, param: click.Parameter, given: str | None
) -> list[float] | None:
    """Parse --price, which is two or three numbers of dollars per million tokens."""
    if given is None:
        return None
    try:
        rates = [float(rate) for rate in given.split(",")]
    except ValueError:
        rates = []
    if len(rates) not in (2, 3) or not all(rate >= 0 for rate in rates):
        raise click.BadParameter("Write dollars per million tokens, like 2.5,10 or 2.5,10,1.25.")
    return rates


def _reserve_stdout(ctx: click.Context, param: click.Parameter, given: bool) -> bool:
    """With --json, send all other output to stderr, since Ray and users' functions print too."""
    if given and "stdout" not in ctx.meta:
        ctx.meta["stdout"] = sys.stdout
        ctx.find_root().with_resource(redirect_stdout(sys.stderr))
    return given


as_json = click.option(
    "--json", "as_json", is_flag=True, callback=_reserve_stdout, help="Print one JSON document."
)
all_metrics = click.option(
    "--all-metrics", is_flag=True, help="Show every score, not the main ones."
)
dry_run = click.option(
    "--dry-run", is_flag=True, help="Send nothing; show the requests, tokens and cost."
)


task = click.option(
    "--task",
    metavar="NAME|FILE",
    help="See `harness tasks`. Without it, --data is your own photos.",
)


class CommandWithSettings(click.Command):
    """A command whose --help lists the flags of the settings under their groups' headings."""

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        from ..pipeline.experiment import GROUPS, settings_in

        heading_of = {name: h.title() for h, group in GROUPS.items() for name in settings_in(group)}
        sections: dict[str, list[tuple[str, str]]] = {"Options": []}
        sections |= {heading: [] for heading in heading_of.values()}
        for param in self.get_params(ctx):
            if row := param.get_help_record(ctx):
                sections[heading_of.get(param.name or "", "Options")].append(row)
        for heading, rows in sections.items():
            if rows:
                with formatter.section(heading):
                    formatter.write_dl(rows)


def settings(*names: str) -> Callable[[F], F]:
    """Give a command the flags of these settings, in this order."""

    def add_options(command: F) -> F:
        for name in reversed(names):
            command = _option(name)(command)
        return command

    return add_options


def _option(name: str) -> Callable[[F], F]:
    """Make the click option of a setting, from the setting's declared type."""
    flag, kinds = FLAGS[name], kinds_of(name)
    spelling = flag_of(name)
    if bool in kinds:
        both_ways = f"{spelling}/--no-{spelling[2:]}" if flag.default is None else spelling
        return click.option(both_ways, name, is_flag=True, default=flag.default, help=HELP[name])
    option = partial(click.option, spelling, name, metavar=flag.metavar, help=HELP[name])
    repeated = partial(option, multiple=True, help=f"{HELP[name]} Repeatable.")
    if get_origin(kinds[0]) is Mapping:
        return repeated(callback=_parse_pairs)
    if any(map(is_list_of_texts, kinds)):
        return repeated()
    if Sequence[float] in kinds:
        return option(callback=_parse_price)
    ranges = {int: click.IntRange, float: click.FloatRange}
    is_bounded = kinds[0] in ranges and flag.least is not None
    kind = ranges[kinds[0]](flag.least, flag.most) if is_bounded else kinds[0]
    return option(type=kind, default=flag.default, show_default=True)


def known_metrics(names: Sequence[str], known: Collection[str]) -> Sequence[str]:
    """Return the names that --metric gave, and refuse any that is not known."""
    from ..core import require_known

    require_known("--metric", "metric", names, known)
    return names
