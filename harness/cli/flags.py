"""Flags that several commands share."""

import sys
from contextlib import redirect_stdout

import click


def _pairs(ctx: click.Context, param: click.Parameter, given: tuple[str, ...]) -> dict[str, str]:
    pairs: dict[str, str] = {}
    for pair in given:
        name, equals, value = (part.strip() for part in pair.partition("="))
        if not equals:
            raise click.BadParameter(f"{pair!r} has no '='. Write {param.metavar}.")
        if pairs.setdefault(name, value) != value:
            raise click.BadParameter(f"{name} is given two values. Keep one.")
    return pairs


def _rates(ctx: click.Context, param: click.Parameter, given: str | None) -> list[float] | None:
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
    """Ray and users' own functions print too, and that must not land in the document."""
    if given and "stdout" not in ctx.meta:
        ctx.meta["stdout"] = sys.stdout
        ctx.find_root().with_resource(redirect_stdout(sys.stderr))
    return given


price = click.option(
    "--price",
    metavar="INPUT,OUTPUT[,CACHED]",
    callback=_rates,
    help="US dollars per million tokens, instead of the list price.",
)
as_json = click.option(
    "--json", "as_json", is_flag=True, callback=_reserve_stdout, help="Print one JSON document."
)
task = click.option(
    "--task",
    metavar="NAME|FILE",
    help="See `harness tasks`. Without it, --data is your own photos.",
)
data = click.option("--data", metavar="PATH", help="The task's files, instead of its own source.")
prompt = click.option("--prompt", metavar="NAME|FILE", help="Another prompt than the task's.")
results = click.option(
    "--results", metavar="DIR", default="results", show_default=True, help="Where runs are kept."
)
cache = click.option(
    "--cache", metavar="DIR", default="cache", show_default=True, help="Where replies are cached."
)
factors = click.option(
    "--set",
    "factors",
    metavar="FACTOR=LEVEL",
    multiple=True,
    callback=_pairs,
    help="Choose a level of a prompt factor. Repeatable.",
)
data_options = click.option(
    "--data-option",
    "data_options",
    metavar="KEY=VALUE",
    multiple=True,
    callback=_pairs,
    help="An option of the task's loader, such as subset=all. Repeatable.",
)
options = click.option(
    "--option",
    "options",
    metavar="KEY=VALUE",
    multiple=True,
    callback=_pairs,
    help="An option of the backend, such as device=cpu for hf:. Repeatable.",
)
dry_run = click.option(
    "--dry-run", is_flag=True, help="Send nothing; show the requests, tokens and cost."
)
max_cost = click.option(
    "--max-cost",
    type=click.FloatRange(min=0),
    metavar="USD",
    help="The most this command may spend.",
)
period = click.option(
    "--period", metavar="LABEL", help="A new period asks afresh.  [default: this quarter]"
)
taxonomy = click.option("--taxonomy", metavar="FILE", help="A checklist, to resolve synonyms with.")
fix_spelling = click.option(
    "--fix-spelling", is_flag=True, help="Mend names one letter from one in --taxonomy."
)
