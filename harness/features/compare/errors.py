"""Where and why models go wrong."""

from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any, NotRequired, TypedDict

from ...core import InputError, Notes, counted, in_a_list, user_path
from ...files.table_formats import Rows, frame_rows, output_format, rows_of
from ...files.workbook import save_tables
from ...runs.documents import Score, as_document
from ...runs.finding import listed, open_runs
from ...runs.run import Run, arms_of
from ...runs.shared_resolver import usual_service
from ...scoring.comparison import SIGNIFICANCE, photos_of
from ...scoring.marking import Marked
from ...scoring.perturbations import all_scores
from ...scoring.sheet import Sheet
from ...stats.official import Undefined
from ...stats.statistics import Statistic
from ...stats.wording import score_text
from ...storage.names import RunRef
from .compare import prepare_comparison
from .labels import labels, metric_named
from .mistakes import (
    Confusion,
    Disagreement,
    SharedMistake,
    TaxonScores,
    confusions,
    disagreements,
    shared_mistakes,
    taxon_scores,
)
from .slices import Slice, find_slices
from .slicing import chosen_levels


class SliceScore(Score):
    """A score within one level. `p` is for being worse than the rest, corrected for the number of
    slices, and the slice is `weak` if that is under 0.05."""

    p: float | None
    weak: bool


class RunErrors(TypedDict):
    """One run's errors. `slices` is by column and level, and `taxa` by rank and name.

    Both are worst first.
    """

    run: str
    label: str
    metric: str
    title: str
    verdict: str
    overall: Score
    slices: dict[str, dict[str, SliceScore]]
    taxa: dict[str, dict[str, TaxonScores]]
    confusions: dict[str, list[Confusion]]
    warnings: NotRequired[list[str]]
    files: NotRequired[list[str]]


class SharedErrors(TypedDict):
    """Several runs' errors, and how they compare on the `samples` that all of them answered."""

    runs: list[RunErrors]
    samples: int
    disagreements: list[Disagreement]
    shared_mistakes: list[SharedMistake]
    warnings: list[str]
    files: list[str]


def errors(
    *runs: RunRef | Iterable[RunRef],
    by: str | Sequence[str] = (),
    metric: str | None = None,
    out: str | Path | None = None,
    results: str | Path = "results",
) -> RunErrors | SharedErrors:
    """Score each taxon and each slice of the data, and list confusions and disagreements.

    `by` names the columns to slice `metric` by: your table's own, a rank, `photo_size` or `rarity`.
    By default it is every column with a few levels. `out` is a .xlsx or .csv file to write.
    """
    if not (named := listed(runs)):
        raise InputError("Give at least one run. `harness runs` lists them.")
    if path := out and user_path(out):
        output_format(path, (".xlsx", ".csv"))
    opened, notes = open_runs(named, results), Notes()
    prepare_comparison(opened, notes, usual_service())
    by_label = dict(zip(labels(opened), opened, strict=True))
    columns = [by] if isinstance(by, str) else by
    each = [_of_run(run, label, columns, metric, notes) for label, run in by_label.items()]
    found = each[0] if len(each) == 1 else {"runs": each, **_between(by_label, notes)}
    files = save_tables(path, _tables(by_label, each, found)) if path else []
    return as_document(found | {"warnings": notes, "files": files}, RunErrors)


def _of_run(
    run: Run, label: str, by: Sequence[str], metric: str | None, notes: Notes
) -> dict[str, Any]:
    name = metric_named([run], metric) if metric else run.scores.headline[0]
    [rows], scorers = arms_of([run])
    sheet, title = Sheet(rows), run.task.explain(name).title
    places = {sample.id: at for at, sample in enumerate(run.samples)}
    columns = {
        column: [levels[places[row.sample.id]] for row in sheet]
        for column, levels in chosen_levels(run, by, notes.warn).items()
    }

    def score(part: Sheet) -> Statistic:
        return all_scores(scorers, part, until=name).get(name) or Undefined("")

    slices = find_slices(sheet, columns, score, partial(run.task.merit, name))
    marks = run.marks_by_field()
    return {
        "run": run.folder.path,
        "label": label,
        "metric": name,
        "title": title,
        "verdict": _verdict(label, title, slices),
        "overall": run.estimate(name),
        "slices": {
            column: {one.level: _slice_score(one) for one in slices if one.column == column}
            for column in columns
        },
        "taxa": {field: taxon_scores(each) for field, each in marks.items()},
        "confusions": {field: confusions(each) for field, each in marks.items()},
    }


def _is_weak(one: Slice) -> bool:
    return one.p is not None and one.p < SIGNIFICANCE


def _slice_score(one: Slice) -> dict[str, Any]:
    tested = {"p": one.p, "weak": _is_weak(one)}
    return as_document(one.score, dict) | tested


def _verdict(label: str, title: str, slices: Sequence[Slice]) -> str:
    if not (count := sum(one.p is not None for one in slices)):
        return f"No slice could be tested for {label}: none has two clusters inside and outside it."
    tested = counted(count, "slice")
    if weak := [one for one in slices if _is_weak(one)]:
        places = [f"{s.column} is {s.level} ({score_text({'value': s.score.value})})" for s in weak]
        where = in_a_list(places if len(places) <= 3 else [*places[:2], f"{len(places) - 2} more"])
        return f"{label} is clearly worse on {title} where {where}, of {tested} tested."
    return f"{label} has no slice that is clearly worse on {title}, of {tested} tested."


def _between(runs: Mapping[str, Run], notes: Notes) -> dict[str, Any]:
    answers: dict[Any, dict[str, Marked]] = {}
    for label, run in runs.items():
        for sample, marked in zip(run.samples, run.marked, strict=True):
            if sample.is_tested and marked.outcome != "failed":
                answers.setdefault((sample.id, photos_of(sample)), {})[label] = marked
    shared = {id: by_run for (id, _), by_run in answers.items() if len(by_run) == len(runs)}
    if apart := len(answers) - len(shared):
        notes.warn(f"Not compared: {counted(apart, 'sample')} that only some of the runs answered.")
    fields = next(iter(runs.values())).task.marker.fields
    return {
        "samples": len(shared),
        "disagreements": disagreements(fields, shared),
        "shared_mistakes": shared_mistakes(fields, shared),
    }


def _tables(
    runs: Mapping[str, Run], each: Sequence[Mapping[str, Any]], found: Mapping[str, Any]
) -> dict[str, Rows]:
    import pandas

    frames = {label: run.records_frame().drop(columns="keys") for label, run in runs.items()}
    photos = pandas.concat(frames, names=["run"]).reset_index("run")
    taxa, confused, slices = [], [], []
    for one in each:
        run = {"run": one["label"]}
        for rank, names in one["taxa"].items():
            taxa += [run | {"rank": rank, "name": name} | s for name, s in names.items()]
            confused += [run | {"rank": rank} | pair for pair in one["confusions"][rank]]
        for column, levels in one["slices"].items():
            about = run | {"metric": one["metric"], "column": column}
            slices += [about | {"level": level} | score for level, score in levels.items()]
    tables = {
        "photos": frame_rows(photos),
        "taxa": rows_of(taxa, "run rank name n precision recall f1"),
        "confusions": rows_of(confused, "run rank truth said n"),
        "slices": rows_of(slices, "run metric column level value low high n clusters p weak"),
    }
    if len(runs) > 1:
        tables["disagreements"] = [["sample", "rank", "truth", *runs]] + [
            [one["sample"], one["rank"], one["truth"], *one["answers"].values()]
            for one in found["disagreements"]
        ]
        tables["shared-mistakes"] = rows_of(found["shared_mistakes"], "sample rank truth said")
    return tables
