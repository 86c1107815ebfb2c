"""Have one judge, or a panel, grade the explanations of some runs."""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, Literal, TypedDict, Unpack, overload

from ...core import InputError, user_path
from ...pipeline.consent import Confirm
from ...pipeline.dispatcher import OnProgress, ask_and_score, estimates_of
from ...pipeline.estimate import TotalEstimate, sum_of
from ...pipeline.experiment import (
    ConnectionSettings,
    CostSettings,
    DecodingSettings,
    Experiment,
    Model,
    StorageSettings,
    experiments_for,
    settings_in,
)
from ...pipeline.job import Job
from ...pipeline.load import load
from ...pipeline.parse_settings import parse_settings
from ...runs.finding import flatten_runs, open_runs
from ...runs.judging import judging_notices
from ...runs.readable import Readable
from ...runs.result import Result
from ...runs.run import Run
from ...runs.short_caveats import with_caveats
from ...settings import Settings, takes_settings
from ...storage.folder import RunFolder
from ...storage.names import RunRef
from ...storage.scores import RunStatus, summed_counts
from ...suites.judge.agreement import panel_scores
from ..compare.grades import Grades, grades_of
from ..compare.labels import labels
from ..evaluate.evaluate import Names, with_names
from ..evaluate.results import Results, spending_of

_UNVALIDATED_PANEL = "This panel's majority has not been validated against people's grades."
FOR_JUDGES = [
    *("limit", "seed", "factors", "draws", "ask_again"),
    *settings_in(DecodingSettings, CostSettings, ConnectionSettings, StorageSettings),
]


class Judgement(TypedDict):
    """The result of judging several runs. `results` has each judge's `Result.to_dict()`."""

    status: RunStatus
    stopped: str | None
    cost_usd: float | None
    possible_cost_usd: float | None
    runs: list[str]
    results: list[dict[str, Any]]
    grades: list[Grades]


@overload
def judge(
    run: RunRef,
    backend: Model | Sequence[Model],
    *,
    notes: str | Path | None = None,
    name: Names = None,
    dry_run: Literal[False] = False,
    on_progress: OnProgress | None = None,
    confirm: Confirm | None = None,
    **settings: Unpack[Settings],
) -> Result: ...
@overload
def judge(
    run: list[RunRef] | tuple[RunRef, ...] | Results,
    backend: Model | Sequence[Model],
    *,
    notes: str | Path | None = None,
    name: Names = None,
    dry_run: Literal[False] = False,
    on_progress: OnProgress | None = None,
    confirm: Confirm | None = None,
    **settings: Unpack[Settings],
) -> Readable[Judgement]: ...
@overload
def judge(
    run: RunRef | Iterable[RunRef],
    backend: Model | Sequence[Model],
    *,
    notes: str | Path | None = None,
    name: Names = None,
    dry_run: Literal[True],
    on_progress: OnProgress | None = None,
    confirm: Confirm | None = None,
    **settings: Unpack[Settings],
) -> TotalEstimate: ...
@partial(takes_settings, names=["data", "prompt", *FOR_JUDGES])
def judge(
    run: RunRef | Iterable[RunRef],
    backend: Model | Sequence[Model],
    *,
    notes: str | Path | None = None,
    name: Names = None,
    dry_run: bool = False,
    on_progress: OnProgress | None = None,
    confirm: Confirm | None = None,
    **settings: Unpack[Settings],
) -> Result | Readable[Judgement] | TotalEstimate:
    """Grade the explanations of runs made with `explain=on`. Each judge makes an ordinary run.

    `notes` is a table of `taxon` and `notes`, `prompt` another rubric, and `data` where the photos
    have moved to. `name` has a name for each judge's run; with several runs, the judged run's
    name is added to it. One run gives a Result; with several backends that is the panel's, and
    `panel` lists its runs. A list of runs is judged under one budget, and gives each judge's grades
    of each. With `dry_run` nothing is sent, and the estimate is returned.
    """
    if not (named := flatten_runs(run)):
        raise InputError("The list of runs is empty. Give at least one.")
    judged = open_runs(named, settings.get("results") or "results")
    jobs = load([e for one in judged for e in judge_experiments(one, backend, notes, settings)])
    if len({job.folder for job in jobs}) < len(jobs):
        raise InputError("--backend: one judge is given twice. A panel needs different judges.")
    jobs = _with_names(jobs, name, judged)
    if dry_run:
        return sum_of(estimates_of(jobs))
    results = ask_and_score(jobs, confirm, on_progress)
    if not isinstance(run, str | os.PathLike):
        return _judgement(judged, results)
    return results[0] if len(results) == 1 else _result_of_panel(results)


def _with_names(jobs: list[Job], names: Names, judged: Sequence[Run]) -> list[Job]:
    """Name the jobs, which come run by run and then judge by judge."""
    if not names or len(judged) == 1:
        return with_names(jobs, names)
    of_judges = [job.name for job in with_names(jobs[: len(jobs) // len(judged)], names)]
    return with_names(jobs, [f"{name}-{run}" for run in labels(judged) for name in of_judges])


def _judgement(judged: Sequence[Run], results: Sequence[Result]) -> Readable[Judgement]:
    grades = grades_from(judged, results)
    found = Judgement(
        status="complete" if all(one.status == "complete" for one in results) else "incomplete",
        stopped=next((one.stopped for one in results if one.stopped), None),
        **spending_of(results),
        runs=[str(one.run) for one in results],
        results=[one.to_dict() for one in results],
        grades=grades,
    )
    rows = [
        {
            "model": one["model"],
            "judge": with_caveats(one["judge"], one["caveats"]),
            "criterion": name,
        }
        | {"value": rate["value"], "low": rate["low"], "high": rate["high"]}
        for one in grades
        for name, rate in one["criteria"].items()
    ]
    return Readable(found, "The share of yes on each criterion.", rows)


def grades_from(judged: Sequence[Run], results: Sequence[Result]) -> list[Grades]:
    """Gather the grades in these judges' results."""
    judges = [Run(RunFolder(result.run)) for result in results]
    return grades_of(dict(zip(judged, labels(judged), strict=True)), judges)


def _result_of_panel(results: Sequence[Result]) -> Result:
    """Score the judges' majority."""
    judges = [Run(RunFolder(result.run)) for result in results]
    criteria = judges[0].task.answer.fields
    scores = panel_scores([one.answered() for one in judges], criteria)
    notices = (text for j in judges for text in judging_notices(j.folder, j.spec, j.samples))
    return replace(
        min(results, key=lambda result: result.status == "complete"),
        backend=" + ".join(result.backend for result in results),
        **spending_of(results),
        counts=summed_counts([result.counts for result in results]),
        metrics={name: score.estimate() for name, score in scores.items()},
        headline=[f"judge/{criteria[0]}/rate"],
        served_models={},
        notice=" ".join([_UNVALIDATED_PANEL, *dict.fromkeys(notices)]),
        panel=[result.run for result in results],
    )


def judge_experiments(
    judged: Run,
    backend: Model | Sequence[Model],
    notes: str | Path | None,
    settings: Mapping[str, Any],
) -> list[Experiment]:
    """Make an Experiment for each judge, whose data is the judged run."""
    _ = judged.scores  # Reading them brings the run's records up to date.
    paths = {"notes": notes, "photos": parse_settings(settings)["data"]}
    options = {name: str(user_path(str(path))) for name, path in paths.items() if path}
    given = {**settings, "data": judged.folder.path, "data_options": options}
    return experiments_for(backend, "judge", given)
