"""Rank models across tasks, from stored runs or from a table of scores."""

import math
import re
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import Any, Literal, NotRequired, TypedDict

from ...core import InputError, Notes, Warn, counted, some_of, unknown_name, user_path
from ...datasets.gathered import read_scores
from ...runs.documents import PairedChange, Score, as_document
from ...runs.finding import open_runs
from ...runs.run import Run
from ...runs.shared_resolver import resolve_alike_by_task
from ...scoring.comparison import paired_sheets
from ...scoring.metric import measure
from ...scoring.sheet import Sheet
from ...stats.intervals import Interval
from ...stats.statistics import Statistic
from ...storage.names import RunRef
from .rank_stability import leaderboard, mean_of_figures, mean_of_tasks

_HIGHEST_SCORE = 100
_ABOUT_A_MODEL = re.compile("param|resolution|flops|^rank$", re.IGNORECASE)


class RankedModel(TypedDict):
    """One model's place, its mean across tasks, and its `scores` by task."""

    model: str
    rank: int
    rank_range: list[int]
    mean: Score
    behind_best: PairedChange | None
    tied_with_best: bool | None
    reference: float | None
    scores: dict[str, float]


class Leaderboard(TypedDict):
    """What `rank` found. `leave_one_out` says, by task, how the order moves without it."""

    tasks: list[str]
    models: list[RankedModel]
    spearman: Interval
    kendall: Interval
    leave_one_out: dict[str, dict[str, float | str | None]]
    intervals_over: Literal["clusters", "tasks"]
    metrics: NotRequired[dict[str, str]]
    reference: str | None
    min_reference: float | None
    warnings: list[str]


def rank(
    *runs: RunRef,
    scores: str | Path | None = None,
    reference: str | None = None,
    min_reference: float | None = None,
    columns: Sequence[str] = (),
    results: str | Path = "results",
) -> Leaderboard:
    """Rank models by their mean across tasks, and test their ties and how stable the order is.

    `reference` is a task or column to correlate that mean with, instead of joining it, among the
    models that score at least `min_reference` on it. `columns` names the tasks to average.
    """
    if runs and scores:
        raise InputError("Give either runs or --scores, not both.")
    notes = Notes()
    choice = _Choice(reference, min_reference, columns, notes.warn)
    if scores:
        found = _rank_table(read_scores(user_path(scores), notes.warn), choice)
    else:
        resolve_alike_by_task(opened := open_runs(runs, results), notes.warn)
        found = _rank_runs(opened, choice)
    about = {"reference": reference, "min_reference": min_reference, "warnings": notes}
    return as_document(found | about, Leaderboard)


def ranking_of(runs: Sequence[Run]) -> Leaderboard | None:
    """For a report: the ranking, if these runs allow one."""
    notes: list[str] = []
    try:
        found = _rank_runs(runs, _Choice(None, None, (), notes.append))
    except InputError:
        return None
    about = {"reference": None, "min_reference": None, "warnings": notes}
    return as_document(found | about, Leaderboard)


class _Choice:
    """Which tasks are averaged, and which models take part."""

    def __init__(
        self, reference: str | None, least: float | None, columns: Sequence[str], warn: Warn
    ) -> None:
        if least is not None and not reference:
            raise InputError("--min-reference needs a --reference. Name its column or task.")
        self.reference, self._least, self.columns, self.warn = reference, least, columns, warn

    def match(self, names: Collection[str]) -> None:
        """Take the spelling that the table has."""

        def spelt(flag: str, name: str) -> str:
            alike = [other for other in names if other.lower() == name.lower()]
            if not alike:
                raise unknown_name(flag, "task or numeric column", name, names)
            return name if name in alike else alike[0]

        self.reference = self.reference and spelt("--reference", self.reference)
        self.columns = [spelt("--column", name) for name in self.columns]

    def among(self, table: Mapping[str, Mapping[str, float]]) -> tuple[list[str], list[str]]:
        """The tasks and the models, of a table by task and model."""
        tasks = [task for task in dict.fromkeys(self.columns or table) if task != self.reference]
        needed = [*tasks, self.reference] if self.reference else tasks
        everyone = list(dict.fromkeys(model for task in needed for model in table[task]))
        models = [model for model in everyone if all(model in table[task] for task in needed)]
        if gaps := [model for model in everyone if model not in models]:
            self.warn(
                f"Left out {counted(len(gaps), 'model')} with a score missing: {some_of(gaps)}."
            )
        if self.reference and self._least is not None:
            models = [model for model in models if table[self.reference][model] >= self._least]
        if len(models) < 2 or not tasks:
            raise InputError(
                f"A ranking needs two models that were scored on the same tasks, and this leaves "
                f"{counted(len(models), 'model')} on {counted(len(tasks), 'task')}. Add some, "
                "choose tasks with --column, or lower --min-reference."
            )
        return tasks, models

    def references(self, table: Mapping[str, Mapping[str, float]]) -> Mapping[str, float]:
        return table[self.reference] if self.reference else {}


def _rank_table(table: dict[str, dict[str, float]], choice: _Choice) -> dict[str, Any]:
    choice.match(table)
    for name in [] if choice.columns else [n for n in table if n != choice.reference]:
        if max(table[name].values()) > _HIGHEST_SCORE or _ABOUT_A_MODEL.search(name):
            choice.warn(f"Left out the column {name}, which seems to be no score. See --column.")
            del table[name]
    tasks, models = choice.among(table)
    if len({max(table[task].values()) > 1 for task in tasks}) > 1:
        choice.warn("Some columns go above 1 and some do not. Choose like ones with --column.")
    scores = {model: {task: table[task][model] for task in tasks} for model in models}
    means = {model: mean_of_figures([*row.values()]) for model, row in scores.items()}
    return leaderboard(scores, means, choice.references(table)) | {"intervals_over": "tasks"}


def _rank_runs(runs: Sequence[Run], choice: _Choice) -> dict[str, Any]:
    by_task, names = _by_task(runs, choice.warn), {}
    table: dict[str, dict[str, float]] = {}
    for task, theirs in by_task.items():
        if name := _shared_metric([*theirs.values()]):
            names[task] = name
            values = {model: run.value(name) for model, run in theirs.items()}
            table[task] = {model: value for model, value in values.items() if value is not None}
        else:
            choice.warn(f"Left out {task}: no headline score is defined and runs from 0 up to 1.")
    choice.match(table)
    tasks, models = choice.among(table)
    parts: dict[str, dict[str, Statistic]] = {model: {} for model in models}
    first_cluster = 0
    for task in tasks:
        ours = [by_task[task][model] for model in models]
        sheets = [sheet.unperturbed for sheet in paired_sheets([run.answered() for run in ours])]
        sizes = {sum(sample.variant is None for sample in run.samples) for run in ours}
        if not sheets[0].rows or len({run.task.pairing for run in ours}) > 1:
            raise InputError(f"The runs of {task} cannot be paired. Leave it out with --column.")
        if sizes != {len(sheets[0].rows)}:
            choice.warn(f"{task} is scored on the {len(sheets[0].rows):,} samples that all share.")
        for model, sheet in zip(models, sheets, strict=True):
            apart = Sheet(sheet.rows, sheet.clusters + first_cluster)
            parts[model][task] = measure(ours[-1].task.scorers, apart, names[task])[names[task]]
        first_cluster += int(sheets[0].clusters.max()) + 1
    scores = {m: {task: part.value() for task, part in own.items()} for m, own in parts.items()}
    for task in tasks:
        if any(math.isnan(own[task]) for own in scores.values()):
            raise InputError(
                f"{names[task]} is undefined on the samples that the runs of {task} share."
            )
    means = {model: mean_of_tasks([*own.values()]) for model, own in parts.items()}
    found = leaderboard(scores, means, choice.references(table))
    return found | {"intervals_over": "clusters", "metrics": {task: names[task] for task in tasks}}


def _by_task(runs: Sequence[Run], warn: Warn) -> dict[str, dict[str, Run]]:
    """The largest complete run of each task and model, and of equals the latest."""
    runs = sorted(
        (run for run in runs if not run.judged),
        key=lambda run: (
            run.scores.counts["samples"] if run.spec.data.limit else math.inf,
            run.info.created,
        ),
    )
    by_task: dict[str, dict[str, Run]] = {}
    for run in runs:
        if run.scores.status != "complete":
            warn(f"Left out {run.name}, which is incomplete.")
            continue
        task, model = _names(run, [other for other in runs if other.spec.task == run.spec.task])
        if other := by_task.setdefault(task, {}).get(model):
            warn(f"Left out {other.name} for {run.name}.")
        by_task[task][model] = run
    return by_task


def _names(run: Run, of_its_task: Sequence[Run]) -> tuple[str, str]:
    """One task on other data is another task, and another file of answers another model."""
    spec, sources = run.spec, {other.spec.data.source for other in of_its_task}
    is_told_by_name = len({Path(source).name for source in sources}) == len(sources)
    place = Path(spec.data.source).name if is_told_by_name else spec.data.source
    files = {r.spec.backend.get("digest") for r in of_its_task if r.spec.model == spec.model}
    task = f"{spec.task} ({place})" if len(sources) > 1 else spec.task
    model = f"{spec.model}@{spec.backend.get('digest', '')[:6]}" if len(files) > 1 else spec.model
    return task, model


def _shared_metric(runs: Sequence[Run]) -> str | None:
    """The first headline score that can be averaged with other tasks': no cost or percentage."""
    last = runs[-1]
    scores = measure(last.task.scorers, Sheet(last.answered()).unperturbed)
    for name in last.scores.headline:
        is_share = name in scores and scores[name].bounds == (0, 1) and last.task.merit(name, 1) > 0
        found = (run.value(name) for run in runs)
        if is_share and None not in found:
            return str(name)
    return None
