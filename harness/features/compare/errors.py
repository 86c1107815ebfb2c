"""Error analysis: the slices and taxa on which a run is weak, and where runs disagree."""

from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import NotRequired, TypedDict, final

from ...core import InputError, Notes, counted, in_a_list, user_path
from ...files.table_formats import Rows, dataframe_rows, output_format, rows_of
from ...files.workbook import save_tables
from ...runs.documents import Score, finite, score_document
from ...runs.finding import flatten_runs, open_runs
from ...runs.run import Run, arms_of
from ...runs.shared_resolver import default_name_service
from ...scoring.comparison import SIGNIFICANCE, photo_key
from ...scoring.marking import Marked
from ...scoring.perturbations import all_scores, is_additive
from ...scoring.scored_samples import ScoredSamples
from ...stats.formatting import score_text
from ...stats.official import Undefined
from ...stats.statistics import Statistic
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
from .slices import Slice, chosen_levels, find_slices


class SliceScore(Score):
    """The score of a slice, which is the samples at one level of a column.

    `p` tests whether the slice is worse than the other samples, and is corrected for the number of
    slices. The slice is `weak` if `p` is under 0.05.
    """

    p: float | None
    weak: bool


@final
class RunErrors(TypedDict):
    """The result of `errors` for one run. `verdict` sums up its weak slices in a sentence.

    `slices` is keyed by column and then level, and `taxa` by rank and then name, both worst first.
    `warnings` and `files` are present only at the top level of a result.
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


@final
class SharedErrors(TypedDict):
    """The result of `errors` for several runs. `samples` is how many all of them answered."""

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

    `by` names the columns to slice by: your table's own, a rank, `photo_size` or `rarity`. The
    default is every column with 2 to 30 levels. `metric` is the score of each slice, by default
    the task's primary metric. `out` is a .xlsx or .csv file to write the tables to.
    """
    if not (named := flatten_runs(runs)):
        raise InputError("Give at least one run. `harness runs` lists them.")
    if path := out and user_path(out):
        output_format(path, (".xlsx", ".csv"))
    opened, notes = open_runs(named, results), Notes()
    prepare_comparison(opened, notes, default_name_service())
    by_label = dict(zip(labels(opened), opened, strict=True))
    columns = [by] if isinstance(by, str) else by
    each = [_run_errors(run, label, columns, metric, notes) for label, run in by_label.items()]
    tables = _tables_by_run(by_label, each) if path else {}
    found: RunErrors | SharedErrors = each[0]
    if len(each) > 1:
        found = _shared_errors(by_label, each, notes)
        tables |= _tables_between_runs(found)
    found["warnings"] = list(notes)
    found["files"] = [str(file) for file in save_tables(path, tables)] if path else []
    return found


def _run_errors(
    run: Run, label: str, by: Sequence[str], metric: str | None, notes: Notes
) -> RunErrors:
    name = metric_named([run], metric) if metric else run.scores.headline[0]
    [rows], scorers = arms_of([run])
    answered, title = ScoredSamples(rows), run.task.explain(name).title
    index_of = {sample.id: index for index, sample in enumerate(run.samples)}
    columns = {
        column: [levels[index_of[row.sample.id]] for row in answered]
        for column, levels in chosen_levels(run, by, notes.warn).items()
    }

    def score(part: ScoredSamples) -> Statistic:
        return all_scores(scorers, part, until=name).get(name) or Undefined("")

    oriented, additive = partial(run.task.oriented_score, name), is_additive(run.task.metrics, name)
    slices = find_slices(answered, columns, score, oriented, is_additive=additive)
    marks = run.marks_by_field()
    return RunErrors(
        run=str(run.folder.path),
        label=label,
        metric=name,
        title=title,
        verdict=_conclusion(label, title, slices),
        overall=run.estimate(name),
        slices={
            column: {one.level: _slice_score(one) for one in slices if one.column == column}
            for column in columns
        },
        taxa={field: taxon_scores(each) for field, each in marks.items()},
        confusions={field: confusions(each) for field, each in marks.items()},
    )


def _is_weak(one: Slice) -> bool:
    return one.p is not None and one.p < SIGNIFICANCE


def _slice_score(one: Slice) -> SliceScore:
    return {**score_document(one.score), "p": finite(one.p), "weak": _is_weak(one)}


def _conclusion(label: str, title: str, slices: Sequence[Slice]) -> str:
    if not (count := sum(one.p is not None for one in slices)):
        return f"No slice could be tested for {label}: none has two clusters inside and outside it."
    tested = counted(count, "slice")
    if weak := [one for one in slices if _is_weak(one)]:
        places = [f"{s.column} is {s.level} ({score_text({'value': s.score.value})})" for s in weak]
        where = in_a_list(places if len(places) <= 3 else [*places[:2], f"{len(places) - 2} more"])
        return f"{label} is clearly worse on {title} where {where}, of {tested} tested."
    return f"{label} has no slice that is clearly worse on {title}, of {tested} tested."


def _shared_errors(runs: Mapping[str, Run], each: list[RunErrors], notes: Notes) -> SharedErrors:
    answers: dict[tuple[str, tuple[str, ...]], dict[str, Marked]] = {}
    for label, run in runs.items():
        for sample, marked in zip(run.samples, run.marked, strict=True):
            if sample.is_tested and marked.outcome != "failed":
                answers.setdefault((sample.id, photo_key(sample)), {})[label] = marked
    shared = {id: by_run for (id, _), by_run in answers.items() if len(by_run) == len(runs)}
    if unshared := len(answers) - len(shared):
        number = counted(unshared, "sample")
        notes.warn(f"Not compared: {number} that only some of the runs answered.")
    fields = next(iter(runs.values())).task.marker.fields
    return SharedErrors(
        runs=each,
        samples=len(shared),
        disagreements=disagreements(fields, shared),
        shared_mistakes=shared_mistakes(fields, shared),
        warnings=[],
        files=[],
    )


def _tables_by_run(runs: Mapping[str, Run], each: Sequence[RunErrors]) -> dict[str, Rows]:
    import pandas

    records = {label: run.records_frame().drop(columns="keys") for label, run in runs.items()}
    photos = pandas.concat(records, names=["run"]).reset_index("run")
    taxa, confused, slices = [], [], []
    for one in each:
        run = one["label"]
        for rank, names in one["taxa"].items():
            taxa += [{"run": run, "rank": rank, "name": name, **s} for name, s in names.items()]
            confused += [{"run": run, "rank": rank, **pair} for pair in one["confusions"][rank]]
        for column, levels in one["slices"].items():
            about = {"run": run, "metric": one["metric"], "column": column}
            slices += [{**about, "level": level, **score} for level, score in levels.items()]
    return {
        "photos": dataframe_rows(photos),
        "taxa": rows_of(taxa, "run rank name n precision recall f1"),
        "confusions": rows_of(confused, "run rank truth said n"),
        "slices": rows_of(slices, "run metric column level value low high n clusters p weak"),
    }


def _tables_between_runs(found: SharedErrors) -> dict[str, Rows]:
    header = ["sample", "rank", "truth", *(run["label"] for run in found["runs"])]
    rows = [
        [one["sample"], one["rank"], one["truth"], *one["answers"].values()]
        for one in found["disagreements"]
    ]
    return {
        "disagreements": [header, *rows],
        "shared-mistakes": rows_of(found["shared_mistakes"], "sample rank truth said"),
    }
