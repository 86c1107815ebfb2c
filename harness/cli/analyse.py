"""harness compare, drift, history and report"""

import click

from . import flags

_metric = click.option(
    "--metric", "metrics", multiple=True, metavar="NAME", help="Show this instead of the main ones."
)


@click.command(short_help="Test paired differences between runs.")
@click.argument("runs", nargs=-1, required=True)
@_metric
@flags.settings("results")
@flags.as_json
def compare(runs: tuple[str, ...], metrics: tuple[str, ...], results: str, as_json: bool) -> None:
    """Show each later run minus the first of RUNS, on the samples that they share."""
    from ..api import compare as comparing
    from .findings import print_comparison
    from .terminal import print_json

    found = comparing.compare(*runs, results=results)
    print_json(found) if as_json else print_comparison(found, metrics)


@click.command(short_help="Tell a changed model from changed data.")
@click.argument("old_run")
@click.argument("new_run")
@_metric
@flags.settings("results")
@flags.as_json
def drift(
    old_run: str, new_run: str, metrics: tuple[str, ...], results: str, as_json: bool
) -> None:
    """Split the change from OLD_RUN to NEW_RUN into labels, removals, model and additions."""
    from ..api import compare as comparing
    from .findings import print_drift
    from .terminal import print_json

    found = comparing.drift(old_run, new_run, results=results)
    print_json(found) if as_json else print_drift(found, metrics)


@click.command(short_help="Show every model across periods.")
@click.option("--task", metavar="NAME", help="Only this task's runs.")
@_metric
@click.option(
    "--out", metavar="FILE", help="Write every score to a .csv, .parquet, .md or .tex file."
)
@flags.settings("results")
@flags.as_json
def history(
    task: str | None, metrics: tuple[str, ...], out: str | None, results: str, as_json: bool
) -> None:
    """Show each task's primary metric for every model and period."""
    from ..api import history as frames
    from .findings import print_history

    print_history(
        frames.history(task, results=results, metrics=metrics, out=out), bool(metrics), as_json
    )


@click.command(short_help="Write one HTML report, or tables for a paper.")
@click.argument("runs", nargs=-1)
@click.option(
    "--out", required=True, metavar="FILE", help="A .html page, or .md, .tex or .csv tables."
)
@click.option("--no-thumbnails", is_flag=True, help="Leave the photos out; their licences vary.")
@click.option(
    "--max-thumbnails", type=click.IntRange(min=0), default=300, show_default=True, metavar="N"
)
@flags.settings("results")
@flags.as_json
def report(
    runs: tuple[str, ...],
    out: str,
    no_thumbnails: bool,
    max_thumbnails: int,
    results: str,
    as_json: bool,
) -> None:
    """Report on RUNS, or on all stored runs. The page is one file, and works offline."""
    from ..api import report as reporting
    from .terminal import print_json, say

    path = reporting.write_report(
        out, runs, results=results, max_thumbnails=0 if no_thumbnails else max_thumbnails
    )
    print_json({"report": str(path)}) if as_json else say(f"Wrote {path}")
