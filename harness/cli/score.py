"""harness score"""

from typing import Any

import click

from . import flags


@click.command(short_help="Score a stored run, or replies gathered elsewhere.")
@click.argument("run", required=False)
@click.option("--task", metavar="NAME|FILE", help="The task that --replies answer.")
@flags.data
@click.option(
    "--replies", metavar="FILE", help='JSON Lines of {"image": path within --data, "reply": text}.'
)
@flags.taxonomy
@flags.fix_spelling
@flags.cache
@flags.results
@flags.as_json
def score(
    run: str | None,
    task: str | None,
    data: str | None,
    replies: str | None,
    as_json: bool,
    **settings: Any,
) -> None:
    """Score RUN (a run folder's path or name) again, or score --replies. No model is called."""
    from ..api import rescoring
    from .results import conclude

    if run and not (task or data or replies):
        result = rescoring.score(run, **settings)
    elif task and replies and not run:
        result = rescoring.score_replies(task, replies, data=data, **settings)
    else:
        raise click.UsageError("Give either RUN alone, or --task with --data and --replies.")
    conclude(result, as_json)
