"""Flags that several commands share."""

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


as_json = click.option("--json", "as_json", is_flag=True, help="Print one JSON document.")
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
options = click.option(
    "--option",
    "options",
    metavar="KEY=VALUE",
    multiple=True,
    callback=_pairs,
    help="An option of the backend, such as device=cpu for hf:. Repeatable.",
)
