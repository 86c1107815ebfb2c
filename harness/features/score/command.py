"""harness score and harness combine"""

from typing import Any

import click

import harness

from ...console import flags
from ...console.results import report_result
from ...storage.folder import RunFolder
from ...storage.names import checked_name, give_name


@click.command()
@click.argument("run", required=False)
@click.option("--task", metavar="NAME|FILE", help="The task that the file answers.")
@flags.settings("data")
@click.option(
    "--replies",
    metavar="FILE",
    help="A table of photos and names, SpeciesNet's output, or JSON Lines of "
    '{"image": path within --data, "reply": text}.',
)
@click.option("--submission", metavar="FILE", help="A challenge's file of predictions.")
@flags.settings("data_options", *flags.OWN_DATA, "taxonomy", "fix_spelling", "cache", "results")
@click.option("--name", metavar="LABEL", help="What to call the run from now on.")
@click.option(
    "--metric",
    multiple=True,
    metavar="FILE.py:FUNCTION",
    help="Add a metric of your own to the run. Repeatable.",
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
    own_data = {key: settings.pop(key) for key in flags.OWN_DATA}
    has_own_data_flags = any(own_data.values())
    if name is not None:
        name = checked_name(name)
    if metric and not run:
        raise click.UsageError("--metric is added to a stored RUN. Score the file first.")
    if submission and task and not (run or replies or settings["taxonomy"] or has_own_data_flags):
        result = harness.score_submission(
            task, submission, data=data, data_options=data_options, results=settings["results"]
        )
    elif run and not (task or data or replies or submission or data_options or has_own_data_flags):
        result = harness.score(run, metric=metric, **settings)
    elif (task or data) and replies and not (run or submission):
        result = harness.score_replies(
            task, replies, data=data, data_options=data_options, **own_data, **settings
        )
    else:
        raise click.UsageError(
            "Give either RUN alone, or --task and --data with --replies or --submission. A "
            "submission holds ids, so --taxonomy and the flags for own data do not apply to it."
        )
    if name:
        give_name(RunFolder(result.run), name)
    report_result(result, as_json, all_metrics)


@click.command()
@click.argument("runs", nargs=-1, required=True)
@click.option("--vote", is_flag=True, help="Take the commonest answer. The earlier run wins a tie.")
@click.option(
    "--cascade", is_flag=True, help="Use the next run's answer where a run has no full answer."
)
@click.option(
    "--min-confidence",
    type=float,
    metavar="P",
    help="With --cascade, also use the next run's answer below this confidence.",
)
@click.option("--name", metavar="LABEL", help="What to call the run.")
@flags.settings("results")
@flags.all_metrics
@flags.as_json
def combine(runs: tuple[str, ...], all_metrics: bool, as_json: bool, **given: Any) -> None:
    """Combine the answers of RUNS into one ordinary run, with the cost that it would have had."""
    report_result(harness.combine(*runs, **given), as_json, all_metrics)
