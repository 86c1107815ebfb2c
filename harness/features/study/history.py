"""Load the scores and records of stored runs as pandas dataframes."""

from collections.abc import Collection, Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from ...core import require_known, unknown_name, user_path
from ...files.table_formats import TABLE_FORMATS, dataframe_rows, output_format, table_text
from ...files.writing import save_output
from ...runs.finding import open_runs
from ...runs.resolver_choice import AS_WRITTEN
from ...runs.run import Run
from ...runs.shared_resolver import look_up_names
from ...storage.names import RunRef
from ..compare.labels import describe_runs

if TYPE_CHECKING:
    import pandas


def history(
    task: str | None = None,
    *,
    results: str | Path = "results",
    metrics: Sequence[str] = (),
    out: str | Path | None = None,
) -> "pandas.DataFrame":
    """Return every stored score, with one row per run and metric, oldest run first.

    `task` and `metrics` keep only the rows that they name. `out` also writes the rows to
    a .csv, .parquet, .md or .tex file.
    """
    import pandas

    runs = open_runs(None, results)
    if task and task not in (tasks := sorted({run.spec.task for run in runs})):
        raise unknown_name(f"--task, among the runs in {results}", "task", task, tasks)
    runs = [run for run in runs if task in (None, run.spec.task)]
    look_up_names(runs)
    looked_up = {run.spec.task for run in runs if run.scores.taxonomy and not run.checklist}
    dataframe = pandas.DataFrame(
        {
            **about,
            "status": run.scores.status,
            "served_models": ", ".join(run.scores.served_models),
            "cost_usd": run.scores.cost_usd,
            "notice": _notice(run, looked_up),
            "metric": name,
            "primary": name == run.scores.headline[0],
            **run.estimate(name),
            "title": run.task.explain(name).title,
        }
        for run, about in zip(runs, describe_runs(runs), strict=True)
        for name in run.scores.metrics
    )
    require_known("--metric", "metric", metrics, list(dataframe["metric"].unique()))
    if metrics:
        dataframe = dataframe[dataframe["metric"].isin(metrics)].reset_index(drop=True)
    if out:
        _export(dataframe, user_path(out))
    return dataframe


def _notice(run: Run, looked_up: Collection[str]) -> str | None:
    """Give the task's notice, with a warning if the run counts synonyms as wrong.

    `looked_up` has the tasks for which some run's names were looked up.
    """
    notices = [run.scores.notice]
    if run.names_as_written or (run.spec.task in looked_up and not run.scores.taxonomy):
        notices.append(f"Scored with {AS_WRITTEN}.")
    return " ".join(filter(None, notices)) or None


def _export(dataframe: "pandas.DataFrame", path: Path) -> None:
    suffix = output_format(path, (".parquet", *TABLE_FORMATS))
    if suffix == ".parquet":
        save_output(path, dataframe.to_parquet(index=False))
    else:
        save_output(path, table_text(dataframe_rows(dataframe), suffix).encode())


def load_runs(
    runs: Iterable[RunRef] | None = None, *, results: str | Path = "results"
) -> "pandas.DataFrame":
    """Return the records of the named runs, or of all runs, with one row per run and sample."""
    import pandas

    opened = open_runs(runs, results, read=lambda run: run.records)
    look_up_names(opened)
    pairs = zip(opened, describe_runs(opened), strict=True)
    records = [run.records_frame().assign(**about) for run, about in pairs]
    return pandas.concat(records, ignore_index=True)
