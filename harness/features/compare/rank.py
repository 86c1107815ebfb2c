"""Rank models across tasks, from stored runs or from a table of scores."""

import math
import re
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import Literal, NamedTuple, NotRequired, TypedDict

from ...core import InputError, Notes, Warn, counted, some_of, unknown_name, user_path
from ...datasets.imported import read_scores
from ...runs.documents import finite
from ...runs.finding import open_runs
from ...runs.run import Run
from ...runs.shared_resolver import share_resolver_by_task
from ...scoring.comparison import paired_samples
from ...scoring.metric import measure
from ...scoring.scored_samples import ScoredSamples
from ...stats.intervals import Interval
from ...stats.statistics import Statistic
from ...storage.names import RunRef
from .rank_statistics import ModelOrder, RankedModel, WithoutTask, mean_of_numbers, mean_of_tasks

_HIGHEST_SCORE = 100
_ABOUT_A_MODEL = re.compile("param|resolution|flops|^rank$", re.IGNORECASE)
"""Matches the heading of a numeric column that describes a model, and is not a score."""


class Ranking(TypedDict):
    """The result of `rank`, with the `models` best first.

    `spearman` and `kendall` correlate the models' means with the `reference` task, if there is one.
    `leave_one_out` says, by task, how the order changes without that task. `metrics` names the
    metric that was used for each task, and is absent from a ranking of a table of scores.
    """

    tasks: list[str]
    models: list[RankedModel]
    spearman: Interval
    kendall: Interval
    leave_one_out: dict[str, WithoutTask]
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
) -> Ranking:
    """Rank models by their mean score across tasks, and test which of them tie with the best.

    The scores come from `runs`, from all stored runs if none is given, or from `scores`, a table
    with a row per model. `columns` names the tasks to average. `reference` is a task to leave out
    of the mean and to correlate the mean with. `min_reference` keeps only the models that score at
    least that much on the reference.
    """
    if runs and scores:
        raise InputError("Give either runs or --scores, not both.")
    notes = Notes()
    choice = _Choice(reference, min_reference, columns, notes.warn)
    if scores:
        by_model = _scores_of_table(read_scores(user_path(scores), notes.warn), choice)
    else:
        opened = open_runs(runs, results)
        share_resolver_by_task(opened, notes.warn)
        by_model = _scores_of_runs(opened, choice)
    return _ranking(by_model, reference, min_reference, notes)


def ranking_of(runs: Sequence[Run]) -> Ranking | None:
    """Rank the runs of a report without showing warnings. Return None if they cannot be ranked."""
    warnings: list[str] = []
    try:
        by_model = _scores_of_runs(runs, _Choice(None, None, (), warnings.append))
    except InputError:
        return None
    return _ranking(by_model, None, None, warnings)


class _ModelScores(NamedTuple):
    """What a ranking is computed from. The first three fields are keyed by model."""

    by_task: dict[str, dict[str, float]]
    means: dict[str, Statistic]
    on_reference: Mapping[str, float]
    metrics: dict[str, str] | None = None
    """The metric of each task, if the scores come from runs."""


def _ranking(
    scores: _ModelScores, reference: str | None, min_reference: float | None, warnings: list[str]
) -> Ranking:
    order = ModelOrder(scores.by_task, scores.means)
    correlations = order.correlations(scores.on_reference)
    ranking = Ranking(
        tasks=order.tasks,
        models=order.ranked_models(scores.on_reference),
        spearman=correlations["spearman"],
        kendall=correlations["kendall"],
        leave_one_out=order.leave_one_out(),
        intervals_over="clusters" if scores.metrics else "tasks",
        reference=reference,
        min_reference=finite(min_reference),
        warnings=list(warnings),
    )
    if scores.metrics:
        ranking["metrics"] = scores.metrics
    return ranking


class _Choice:
    """The user's choice of tasks and models. Each `table` is keyed by task and then by model."""

    def __init__(
        self, reference: str | None, least: float | None, columns: Sequence[str], warn: Warn
    ) -> None:
        if least is not None and not reference:
            raise InputError("--min-reference needs a --reference. Name its column or task.")
        self.reference, self._least, self.columns, self.warn = reference, least, columns, warn

    def match_case(self, tasks: Collection[str]) -> None:
        """Spell the chosen tasks as `tasks` does, ignoring case, and refuse an unknown one."""

        def spelling(flag: str, name: str) -> str:
            matches = [task for task in tasks if task.lower() == name.lower()]
            if not matches:
                raise unknown_name(flag, "task or numeric column", name, tasks)
            return name if name in matches else matches[0]

        if self.reference:
            self.reference = spelling("--reference", self.reference)
        self.columns = [spelling("--column", name) for name in self.columns]

    def select(self, table: Mapping[str, Mapping[str, float]]) -> tuple[list[str], list[str]]:
        """Return the tasks to average, and the models that have a score on every one."""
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

    def reference_scores(self, table: Mapping[str, Mapping[str, float]]) -> Mapping[str, float]:
        return table[self.reference] if self.reference else {}


def _scores_of_table(table: dict[str, dict[str, float]], choice: _Choice) -> _ModelScores:
    choice.match_case(table)
    if not choice.columns:
        for name in [name for name in table if name != choice.reference]:
            if max(table[name].values()) > _HIGHEST_SCORE or _ABOUT_A_MODEL.search(name):
                choice.warn(
                    f"Left out the column {name}, which seems to be no score. See --column."
                )
                del table[name]
    tasks, models = choice.select(table)
    if len({max(table[task].values()) > 1 for task in tasks}) > 1:
        choice.warn("Some columns go above 1 and some do not. Choose like ones with --column.")
    scores = {model: {task: table[task][model] for task in tasks} for model in models}
    means = {model: mean_of_numbers([*row.values()]) for model, row in scores.items()}
    return _ModelScores(scores, means, choice.reference_scores(table))


def _scores_of_runs(runs: Sequence[Run], choice: _Choice) -> _ModelScores:
    """Score each model on each task, using only the samples that all the task's runs answered."""
    by_task = _by_task(runs, choice.warn)
    metrics: dict[str, str] = {}
    table: dict[str, dict[str, float]] = {}
    for task, by_model in by_task.items():
        if metric := _averageable_metric([*by_model.values()]):
            metrics[task] = metric
            values = {model: run.value(metric) for model, run in by_model.items()}
            table[task] = {model: value for model, value in values.items() if value is not None}
        else:
            choice.warn(f"Left out {task}: no headline score is defined and runs from 0 up to 1.")
    choice.match_case(table)
    tasks, models = choice.select(table)
    statistics: dict[str, dict[str, Statistic]] = {model: {} for model in models}
    first_cluster = 0  # Each task's clusters are numbered after those of the task before.
    for task in tasks:
        task_runs, metric = [by_task[task][model] for model in models], metrics[task]
        paired = _paired(task, task_runs, choice.warn)
        scorers = task_runs[-1].task.scorers
        for model, samples in zip(models, paired, strict=True):
            renumbered = ScoredSamples(samples.rows, samples.clusters + first_cluster)
            statistics[model][task] = measure(scorers, renumbered, metric)[metric]
        first_cluster += int(paired[0].clusters.max()) + 1
    scores = {m: {task: one.value() for task, one in own.items()} for m, own in statistics.items()}
    for task in tasks:
        if any(math.isnan(own[task]) for own in scores.values()):
            raise InputError(
                f"{metrics[task]} is undefined on the samples that the runs of {task} share."
            )
    means = {model: mean_of_tasks([*own.values()]) for model, own in statistics.items()}
    used = {task: metrics[task] for task in tasks}
    return _ModelScores(scores, means, choice.reference_scores(table), used)


def _paired(task: str, runs: Sequence[Run], warn: Warn) -> list[ScoredSamples]:
    """For each run of a task, the unperturbed samples that all the runs answered."""
    paired = [one.unperturbed for one in paired_samples([run.answered() for run in runs])]
    shared = len(paired[0].rows)
    if not shared or len({run.task.comparison_key for run in runs}) > 1:
        raise InputError(f"The runs of {task} cannot be paired. Leave it out with --column.")
    if any(sum(sample.variant is None for sample in run.samples) != shared for run in runs):
        warn(f"{task} is scored on the {shared:,} samples that all share.")
    return paired


def _by_task(runs: Sequence[Run], warn: Warn) -> dict[str, dict[str, Run]]:
    """Choose one run for each task and model: the largest complete one, and then the latest."""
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
        task, model = _task_and_model(
            run, [other for other in runs if other.spec.task == run.spec.task]
        )
        if other := by_task.setdefault(task, {}).get(model):
            warn(f"Left out {other.name} for {run.name}.")
        by_task[task][model] = run
    return by_task


def _task_and_model(run: Run, same_task: Sequence[Run]) -> tuple[str, str]:
    """Name a run's task and model.

    One task on two data sets counts as two tasks, and two files of imported answers as two models.
    """
    spec, sources = run.spec, {other.spec.data.source for other in same_task}
    names_are_unique = len({Path(source).name for source in sources}) == len(sources)
    place = Path(spec.data.source).name if names_are_unique else spec.data.source
    files = {r.spec.backend.get("digest") for r in same_task if r.spec.model == spec.model}
    task = f"{spec.task} ({place})" if len(sources) > 1 else spec.task
    model = f"{spec.model}@{spec.backend.get('digest', '')[:6]}" if len(files) > 1 else spec.model
    return task, model


def _averageable_metric(runs: Sequence[Run]) -> str | None:
    """Find the first headline metric that runs from 0 up to 1 and that every run has."""
    last = runs[-1]
    scores = measure(last.task.scorers, ScoredSamples(last.answered()).unperturbed)
    for name in last.scores.headline:
        is_share = (
            name in scores
            and scores[name].bounds == (0, 1)
            and last.task.oriented_score(name, 1) > 0
        )
        found = (run.value(name) for run in runs)
        if is_share and None not in found:
            return name
    return None
