"""Each series' score from period to period, on the samples that all its periods answered.

The terminal, the tables and the report's chart all show the Trend that is made here.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import TypedDict

from ...files.table_model import Cell, Heading, Table
from ...runs.documents import Score, score_document
from ...runs.resolver_choice import AS_WRITTEN
from ...runs.run import Run, arms_of
from ...scoring.comparison import with_labels_of
from ...scoring.metric import measure
from ...scoring.scored_samples import ScoredSamples
from ...stats.formatting import NOTHING, ROUGH_INTERVALS, interval_text, range_text, score_text
from ...stats.intervals import NO_ESTIMATE
from ..compare.leaderboards import METHOD_OF_INTERVALS
from .attribution import counterpart_rows
from .events import LETTERS, Event, events_of
from .series import LEAST_ANSWERED, Point, Series, share_answered
from .timeline import Timeline

_BARELY_BEGUN = 0.1
NO_SCORE = score_document(NO_ESTIMATE)
ON_COMMON_SAMPLES = "Each series is scored on the samples that all its periods answered."


class TrendPoint(TypedDict):
    """One run on a trend. `marks` has a letter for each kind of event, such as N."""

    period: str
    backend: str
    score: Score
    marks: str


class Trend(TypedDict):
    """One task's `metric` across `periods`, with the points of each series in `lines`.

    `notes` says what happened in each period, in order of time. `names_as_written` lists the series
    in which a valid synonym counts as wrong.
    """

    task: str
    metric: str
    title: str
    meaning: str
    periods: list[str]
    lines: dict[str, list[TrendPoint]]
    notes: list[str]
    names_as_written: list[str]


class Trends:
    """The trends of some series of a Timeline. Each series' scores are computed once."""

    def __init__(self, timeline: Timeline, series: Sequence[Series] | None = None) -> None:
        self.timeline = timeline
        self.series = timeline.series if series is None else series
        self._scores: dict[tuple[Series, str | None], Mapping[Run, Mapping[str, Score]]] = {}
        self._events: dict[Series, dict[Run, list[Event]]] = {}

    def scores(self, series: Series, only: str | None = None) -> Mapping[Run, Mapping[str, Score]]:
        """Each run's scores on the series' common samples. With `only`, others may be missing."""
        key = (series, None) if (series, None) in self._scores else (series, only)
        if key not in self._scores:
            self._scores[key] = _common_scores(series, self._counted_runs(series), only)
        return self._scores[key]

    def _counted_runs(self, series: Series) -> list[Run]:
        """The runs that decide the common samples, and have a score on them.

        A run that barely began would shrink the whole line to a few samples. So would one that its
        model's retirement cut short, and that can never be finished.
        """
        retired = {(m, study.period) for study in self.timeline.studies for m in study.retired}

        def counts(run: Run) -> bool:
            is_retired = (run.spec.model, run.period) in retired
            return share_answered(run) >= (LEAST_ANSWERED if is_retired else _BARELY_BEGUN)

        return list(filter(counts, series.runs)) or list(filter(share_answered, series.runs))

    def events(self, series: Series) -> dict[Run, list[Event]]:
        """What changed with each of the series' runs."""
        if series not in self._events:
            self._events[series] = {
                point.run: events_of(point.run, _last_answered(point)) for point in series.points
            }
        return self._events[series]

    def of_each_task(self, metrics: Sequence[str] = ()) -> Iterator[Trend]:
        """Yield a trend for each task and each of these metrics that it has, or for its primary."""
        by_task = defaultdict(list)
        for series in self.series:
            by_task[series.runs[0].spec.task].append(series)
        for own in by_task.values():
            runs = [run for series in own for run in series.runs]
            scored = [run for run in runs if share_answered(run)] or runs
            held = [name for name in metrics if any(name in run.scores.metrics for run in runs)]
            for metric in held or scored[-1].scores.headline[:1]:
                yield self._trend(own, metric)

    def _trend(self, of_one_task: Sequence[Series], metric: str) -> Trend:
        runs = [run for series in of_one_task for run in series.runs]
        lines = {
            series.label: [
                TrendPoint(
                    period=run.period,
                    backend=run.spec.model,
                    score=self.scores(series, metric)[run].get(metric, NO_SCORE),
                    marks="".join(dict.fromkeys(event.letter for event in events)),
                )
                for run, events in self.events(series).items()
            ]
            for series in of_one_task
        }
        periods = [one for one in self.timeline.periods if any(run.period == one for run in runs)]
        (title, meaning), as_written = runs[-1].task.explain(metric), scored_as_written(runs)
        return Trend(
            task=runs[0].spec.task,
            metric=metric,
            title=title,
            meaning=meaning,
            periods=periods,
            lines=lines,
            notes=self._notes(of_one_task),
            names_as_written=[one.label for one in of_one_task if as_written & set(one.runs)],
        )

    def _notes(self, of_one_task: Sequence[Series]) -> list[str]:
        """Write each event once for a period, with its models unless it is true of them all."""
        notes, retired = [], set()
        models = {run.spec.model: run.spec.title for one in of_one_task for run in one.runs}
        for period in self.timeline.periods:
            models_by_event: defaultdict[Event, dict[str, None]] = defaultdict(dict)
            asked = set()
            for series in of_one_task:
                for run, events in self.events(series).items():
                    if run.period == period:
                        asked.add(series.name_of(run))
                        for event in events:
                            models_by_event[event][series.name_of(run)] = None
            texts = [
                _note(event, list(names), len(asked)) for event, names in models_by_event.items()
            ]
            for study in self.timeline.studies:
                if study.period == period:
                    newly = [one for one in study.retired if one in models and one not in retired]
                    texts += [f"{models[model]} is retired" for model in newly]
                    retired.update(newly)
            if texts:
                notes.append(f"{period}: {'; '.join(texts)}.")
        return notes


def scored_as_written(runs: Sequence[Run]) -> set[Run]:
    """Find the runs whose lookup of names is unfinished, or that had none while others did."""
    looked_up = {run.spec.task for run in runs if run.scores.taxonomy and not run.checklist}
    return {
        run
        for run in runs
        if run.names_as_written or (run.spec.task in looked_up and not run.scores.taxonomy)
    }


def _last_answered(point: Point) -> Run | None:
    """The last run before a point that has any reply, and so shows which snapshot was served."""
    previous = point.previous
    while previous and previous.previous and not share_answered(previous.run):
        previous = previous.previous
    return previous.run if previous else None


def _note(event: Event, names: Sequence[str], series_asked: int) -> str:
    names_its_models = event.letter in ("S", "O")
    is_for_all = event.letter in ("", "P") and len(names) == series_asked
    return event.text if names_its_models or is_for_all else f"{event.text} for {', '.join(names)}"


def _common_scores(
    series: Series, runs: Sequence[Run], only: str | None
) -> dict[Run, Mapping[str, Score]]:
    """Score these of the series' runs on the samples that they all answered, by the last labels."""
    scores: dict[Run, Mapping[str, Score]] = {run: {} for run in series.runs}
    if len(runs) > 1:
        series.share_resolver()
    are_whole = all(share_answered(run) == 1 for run in runs)
    if len(runs) < 2 or (are_whole and len({run.spec.data.digest for run in runs}) == 1):
        return scores | {run: {n: run.estimate(n) for n in run.scores.metrics} for run in runs}
    arms, scorers = arms_of(runs)
    latest = [row for row in arms[-1] if row.sample.variant is None]
    matched = [
        counterpart_rows(latest, [row for row in arm if row.sample.variant is None]) for arm in arms
    ]
    common = [row.sample for row in latest if all(row.sample.id in rows for rows in matched)]
    for run, rows in zip(runs, matched if common else (), strict=False):
        relabelled = ScoredSamples([with_labels_of(sample, rows[sample.id]) for sample in common])
        measured = measure(scorers, relabelled, only or "")
        scores[run] = {
            name: score_document(score.estimate())
            for name, score in measured.items()
            if only in (None, name)
        }
    return scores


def trend_table(trend: Trend) -> Table:
    """Lay a trend out with a row for each series, and a column for each period."""
    rows = []
    for label, points in trend["lines"].items():
        size = range_text([point["score"]["n"] for point in points if point["score"]["n"]])
        cells = (_cell([p for p in points if p["period"] == one]) for one in trend["periods"])
        rows.append([Cell(label), Cell(size), *cells])
    sentences = [
        f"{trend_title(trend)}. {trend['meaning']}",
        ON_COMMON_SAMPLES,
        METHOD_OF_INTERVALS,
        *trend_key(trend),
        *trend["notes"],
    ]
    headings = [Heading(text) for text in ("Model", "n", *trend["periods"])]
    records = [
        {"series": label, "backend": point["backend"], "period": point["period"]}
        | {"metric": trend["metric"], **point["score"], "marks": point["marks"]}
        for label, points in trend["lines"].items()
        for point in points
    ]
    return Table(" ".join(sentences), headings, [rows], records)


def _cell(points: Sequence[TrendPoint]) -> Cell:
    """One period of one series. It has two scores if a model and its successor were both asked."""
    scores = (f"{score_text(point['score'])} {point['marks']}".strip() for point in points)
    intervals = filter(None, (interval_text(point["score"]) for point in points))
    return Cell(" → ".join(scores) or NOTHING, " → ".join(intervals))


def trend_title(trend: Trend) -> str:
    return f"{trend['task']}: {trend['title']} ({trend['metric']}){as_written_note(trend)}"


def as_written_note(trend: Trend) -> str:
    """The ending for a title that says which series count a synonym as wrong, if any does."""
    series = trend["names_as_written"]
    if len(series) == len(trend["lines"]):
        return f", {AS_WRITTEN}"
    return f", {AS_WRITTEN} for {', '.join(series)}" if series else ""


def marks_key(trend: Trend) -> str:
    """Explain the letters that a trend uses. It is blank if there are none."""
    used = "".join(point["marks"] for points in trend["lines"].values() for point in points)
    key = "; ".join(f"{mark}: {meaning}" for mark, meaning in LETTERS.items() if mark in used)
    return key and f"{key}."


def trend_key(trend: Trend) -> list[str]:
    """Explain the letters, and the tilde of a rough interval, as far as a trend's table has any."""
    scores = (point["score"] for points in trend["lines"].values() for point in points)
    is_rough = any(interval_text(score).startswith("~") for score in scores)
    return list(filter(None, [marks_key(trend), ROUGH_INTERVALS if is_rough else ""]))
