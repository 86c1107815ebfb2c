"""Give the stored runs' scores as a dataframe and as trends, and their records as a dataframe."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from ...core import require_known, unknown_name, user_path
from ...files.paper_tables import tables_text
from ...files.table_formats import TABLE_FORMATS, csv_text, dataframe_rows, output_format
from ...files.writing import save_output
from ...runs.documents import Score
from ...runs.finding import in_order_of_time, open_runs
from ...runs.resolver_choice import AS_WRITTEN
from ...runs.run import Run
from ...runs.run_settings import settings_of
from ...runs.shared_resolver import look_up_names
from ...settings import FLAGS
from ...storage.folder import RunFolder
from ...storage.names import RunRef
from ..compare.labels import describe_runs
from .timeline import Timeline
from .trend import NO_SCORE, Trend, Trends, scored_as_written, trend_table

if TYPE_CHECKING:
    import pandas


def history(
    task: str | None = None,
    *,
    results: str | Path = "results",
    metrics: Sequence[str] = (),
    out: str | Path | None = None,
) -> "pandas.DataFrame":
    """Return every stored score, with one row per run and metric, in order of time.

    `series` is the same for a model and its successors, and `event` says what changed in that
    period. `common_value`, `common_low` and `common_high` give the score on the `common_n` samples
    that every period of the series answered. `task` and `metrics` keep only the rows that they
    name. `out` also writes the rows to a .csv or .parquet file, or the trend to a .md or .tex one.
    """
    found = History(task, results, metrics)
    dataframe = found.dataframe
    if out:
        found.save(user_path(out))
    return dataframe


class _Place(NamedTuple):
    """A run's place in its series."""

    series: str
    event: str | None
    common: Mapping[str, Score]


class History:
    """The stored runs of one task or of all, as rows and as trends."""

    def __init__(self, task: str | None, results: str | Path, metrics: Sequence[str]) -> None:
        runs = open_runs(None, results)
        if task and task not in (tasks := sorted({run.spec.task for run in runs})):
            raise unknown_name(f"--task, among the runs in {results}", "task", task, tasks)
        self._runs = in_order_of_time(run for run in runs if task in (None, run.spec.task))
        look_up_names(self._runs)
        known = dict.fromkeys(name for run in self._runs for name in run.scores.metrics)
        require_known("--metric", "metric", metrics, known)
        self._metrics, self._trends = metrics, Trends(Timeline(self._runs))

    @cached_property
    def trends(self) -> list[Trend]:
        """Each task's trend in the chosen metrics, or else in its primary metric.

        Judges have none, since each of their runs grades other replies.
        """
        of_judges = {run.spec.task for run in self._runs if run.judged}
        found = (t for t in self._trends.of_each_task(self._metrics) if t["task"] not in of_judges)
        return [one for one in found if one["metric"] in self._metrics or not self._metrics]

    @cached_property
    def dataframe(self) -> "pandas.DataFrame":
        import pandas

        return pandas.DataFrame(self._rows())

    def save(self, path: Path) -> None:
        suffix = output_format(path, (".parquet", *TABLE_FORMATS))
        if suffix == ".parquet":
            save_output(path, self.dataframe.to_parquet(index=False))
        elif suffix == ".csv":
            save_output(path, csv_text(dataframe_rows(self.dataframe)).encode())
        else:
            save_output(path, tables_text([*map(trend_table, self.trends)], suffix).encode())

    def _rows(self) -> Iterator[dict[str, Any]]:
        runs, places = self._runs, self._places()
        as_written = scored_as_written(runs)
        for run, about in zip(runs, describe_runs(runs), strict=True):
            place = places[run.folder]
            for name in run.scores.metrics:
                if self._metrics and name not in self._metrics:
                    continue
                common = place.common.get(name, NO_SCORE)
                yield {
                    **about,
                    "status": run.scores.status,
                    "served_models": ", ".join(run.scores.served_models),
                    "cost_usd": run.scores.cost_usd,
                    "notice": _notice(run, run in as_written),
                    "metric": name,
                    "primary": name == run.scores.headline[0],
                    **run.estimate(name),
                    "title": run.task.explain(name).title,
                    "series": place.series,
                    "event": place.event,
                    "common_value": common["value"],
                    "common_low": common["low"],
                    "common_high": common["high"],
                    "common_n": common["n"],
                }

    def _places(self) -> dict[RunFolder, _Place]:
        """Find each run's series. A successor of several models counts with the first of them."""
        trends, places = self._trends, dict[RunFolder, _Place]()
        bridges = {point.bridge for point in trends.timeline.points_of_one_model()}
        for series in trends.series:
            for run, events in trends.events(series).items():
                event = "; ".join(one.text for one in events) or None
                place = _Place(series.label, event, trends.scores(series)[run])
                places.setdefault(run.folder, place)
        for run, instead in trends.timeline.replaced.items():
            why = (
                "a bridge, with the earlier prompt"
                if run in bridges
                else "another run of this period is used"
            )
            event = f"not on the trend: {why}"
            places[run.folder] = _Place(places[instead.folder].series, event, {})
        return places


def _notice(run: Run, is_as_written: bool) -> str | None:
    """Give the task's notice, with a warning if the run counts synonyms as wrong."""
    notices = [run.notice]
    if is_as_written:
        notices.append(f"Scored with {AS_WRITTEN}.")
    return " ".join(filter(None, notices)) or None


def load_runs(
    runs: Iterable[RunRef] | None = None, *, results: str | Path = "results"
) -> "pandas.DataFrame":
    """Return the records of the named runs, or of all runs, with one row per run and sample.

    Each factor of a prompt has a column, and so has each setting that `--vary` takes and that
    differs among the runs. If a name is taken, the column is called factor_NAME.
    """
    import pandas

    opened = open_runs(runs, results, read=lambda run: run.records)
    look_up_names(opened)
    frames = [run.records_frame() for run in opened]
    abouts, taken = describe_runs(opened), {name for frame in frames for name in frame}
    taken |= abouts[0].keys()
    extended = []
    for frame, about, factors in zip(frames, abouts, _factors_of(opened), strict=True):
        own = {f"factor_{name}" if name in taken else name: x for name, x in factors.items()}
        added = pandas.DataFrame({**about, **own}, index=frame.index)
        extended.append(pandas.concat([frame, added], axis=1))
    return pandas.concat(extended, ignore_index=True)


def _factors_of(runs: Sequence[Run]) -> list[dict[str, Any]]:
    """Give each run's levels, and its values of the settings that an ablation may have varied."""
    settings = [{"tool": one["tools"], **one} for one in map(settings_of, runs)]
    varied = [
        name
        for name, flag in FLAGS.items()
        if flag.varies and len({repr(one.get(name)) for one in settings}) > 1
    ]
    return [
        {name: one.get(name) for name in varied} | run.spec.prompt.levels
        for run, one in zip(runs, settings, strict=True)
    ]
