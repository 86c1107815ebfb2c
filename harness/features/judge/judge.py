"""Have one judge, or a panel, grade a run's explanations."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Literal, Unpack, overload

from ...core import InputError, user_path
from ...pipeline.consent import Confirm
from ...pipeline.dispatcher import OnProgress, ask_and_score, estimate_of
from ...pipeline.estimate import TotalEstimate, sum_of
from ...pipeline.experiment import (
    ConnectionSettings,
    CostSettings,
    DecodingSettings,
    Model,
    StorageSettings,
    experiments_for,
    settings_in,
)
from ...pipeline.job import Job
from ...pipeline.load import load
from ...pipeline.parse_settings import parse_settings
from ...runs.finding import open_run
from ...runs.result import Result
from ...runs.run import Run
from ...settings import Settings, takes_settings
from ...storage.folder import RunFolder
from ...storage.names import RunRef
from ...storage.scores import summed_counts
from ...suites.judge.agreement import panel_scores
from ..evaluate.results import spending_of

FOR_JUDGES = [
    *("limit", "seed", "factors", "draws", "ask_again"),
    *settings_in(DecodingSettings, CostSettings, ConnectionSettings, StorageSettings),
]


@overload
def judge(
    run: RunRef,
    backend: Model | Sequence[Model],
    *,
    notes: str | Path | None = None,
    dry_run: Literal[False] = False,
    on_progress: OnProgress | None = None,
    confirm: Confirm | None = None,
    **settings: Unpack[Settings],
) -> Result: ...
@overload
def judge(
    run: RunRef,
    backend: Model | Sequence[Model],
    *,
    notes: str | Path | None = None,
    dry_run: Literal[True],
    on_progress: OnProgress | None = None,
    confirm: Confirm | None = None,
    **settings: Unpack[Settings],
) -> TotalEstimate: ...
@partial(takes_settings, names=["data", "prompt", *FOR_JUDGES])
def judge(
    run: RunRef,
    backend: Model | Sequence[Model],
    *,
    notes: str | Path | None = None,
    dry_run: bool = False,
    on_progress: OnProgress | None = None,
    confirm: Confirm | None = None,
    **settings: Unpack[Settings],
) -> Result | TotalEstimate:
    """Grade the explanations of a run made with `explain=on`. Each judge makes an ordinary run.

    `notes` is a table of `taxon` and `notes`, `prompt` another rubric, and `data` where the photos
    have moved to. With several backends the result is the panel's, and `panel` lists its runs.
    With `dry_run` nothing is sent, and the estimate is returned.
    """
    jobs = _load_judges(run, backend, notes, settings)
    if dry_run:
        return sum_of([estimate_of(job) for job in jobs])
    results = ask_and_score(jobs, confirm, on_progress)
    return results[0] if len(results) == 1 else _result_of_panel(results)


def _result_of_panel(results: Sequence[Result]) -> Result:
    """Score the judges' majority."""
    judges = [Run(RunFolder(result.run)) for result in results]
    criteria = judges[0].task.answer.fields
    scores = panel_scores([one.answered() for one in judges], criteria)
    return replace(
        min(results, key=lambda result: result.status == "complete"),
        backend=" + ".join(result.backend for result in results),
        **spending_of(results),
        counts=summed_counts([result.counts for result in results]),
        metrics={name: score.estimate() for name, score in scores.items()},
        headline=[f"judge/{criteria[0]}/rate"],
        served_models={},
        notice="This panel's majority has not been validated against people's grades.",
        panel=[result.run for result in results],
    )


def _load_judges(
    run: RunRef, backend: Model | Sequence[Model], notes: str | Path | None, settings: Settings
) -> list[Job]:
    """Load a Job for each judge, whose data is the judged run."""
    judged = open_run(run, settings.get("results") or "results")
    _ = judged.scores  # Reading them brings the run's records up to date.
    paths = {"notes": notes, "photos": parse_settings(settings)["data"]}
    options = {name: str(user_path(str(path))) for name, path in paths.items() if path}
    given = {**settings, "data": judged.folder.path, "data_options": options}
    jobs = load(experiments_for(backend, "judge", given))
    if len({job.folder for job in jobs}) < len(jobs):
        raise InputError("--backend: one judge is given twice. A panel needs different judges.")
    return jobs
