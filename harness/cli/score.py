"""harness score"""

from typing import Any

import click

import harness

from ..runs.folder import RunFolder
from ..runs.names import checked_name, give_name
from . import flags
from .results import conclude


@click.command()
@click.argument("run", required=False)
@click.option("--task", metavar="NAME|FILE", help="The task that the file answers.")
@flags.settings("data")
@click.option(
    "--replies", metavar="FILE", help='JSON Lines of {"image": path within --data, "reply": text}.'
)
@click.option("--submission", metavar="FILE", help="A challenge's file of predictions.")
@flags.settings("data_options", "taxonomy", "fix_spelling", "cache", "results")
@click.option("--name", metavar="LABEL", help="What to call the run from now on.")
@click.option(
    "--metric",
    multiple=True,
    metavar="FILE.py:FUNCTION",
    help="Add your own to the run. Repeatable.",
)
@flags.all_metrics
@flags.as_json
def score(
    run: str | None,
    task: str | None,
    data: str | None,
    replies: str | None,
    submission: str | None,
    data_options: dict[str, str],
    name: str | None,
    metric: tuple[str, ...],
    all_metrics: bool,
    as_json: bool,
    **settings: Any,
) -> None:
    """Score RUN (a run folder's path or name) again, or --replies or a --submission.

    No model is called.
    """
    if name is not None:
        name = checked_name(name)
    if metric and not run:
        raise click.UsageError("--metric is added to a stored RUN. Score the file first.")
    if submission and task and not (run or replies or settings["taxonomy"]):
        result = harness.score_submission(
            task, submission, data=data, data_options=data_options, results=settings["results"]
        )
    elif run and not (task or data or replies or submission or data_options):
        result = harness.score(run, metric=metric, **settings)
    elif task and replies and not (run or submission):
        result = harness.score_replies(
            task, replies, data=data, data_options=data_options, **settings
        )
    else:
        raise click.UsageError(
            "Give either RUN alone, or --task and --data with --replies or --submission. A "
            "submission holds ids, so --taxonomy does not apply to it."
        )
    if name:
        give_name(RunFolder(result.run), name)
    conclude(result, as_json, all_metrics)
