"""Have one judge, or a panel, grade a run's explanations."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Unpack

from ...core import InputError, user_path
from ...dispatch.job import OnProgress
from ...pipeline.consent import Confirm
from ...pipeline.dispatcher import Dispatcher
from ...pipeline.experiment import read_settings
from ...pipeline.load import Model, PreparedRun, models_of, settings_by_backend
from ...runs.finding import open_run
from ...runs.result import Result
from ...runs.run import Run
from ...settings import FOR_JUDGES, Settings, data_path, takes_settings
from ...storage.names import RunRef
from ...storage.scores import summed_counts
from ...suites.judge.agreement import panel_scores
from ..evaluate.results import spending_of


@partial(takes_settings, names=["data", "prompt", *FOR_JUDGES])
def judge(
    run: RunRef,
    backend: Model | Sequence[Model],
    *,
    notes: str | Path | None = None,
    on_progress: OnProgress | None = None,
    confirm: Confirm | None = None,
    **settings: Unpack[Settings],
) -> Result:
    """Grade the explanations of a run made with `explain=on`. Each judge makes an ordinary run.

    `notes` is a table of `taxon` and `notes`, `prompt` another rubric, and `data` where the photos
    have moved to. With several backends the result is the panel's, and `panel` lists its runs.
    """
    runs = prepare_judges(run, backend, notes, settings)
    results = Dispatcher(runs[0].settings["max_cost"], confirm, on_progress).ask(runs)
    if len(results) == 1:
        return results[0]
    judges = [Run(prepared.folder) for prepared in runs]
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


def prepare_judges(
    run: RunRef, backend: Model | Sequence[Model], notes: str | Path | None, settings: Settings
) -> list[PreparedRun]:
    """Each judge's run, checked and loaded, with nothing sent."""
    judged = open_run(run, settings.get("results") or "results")
    _ = judged.scores  # So that its records are up to date.
    given = {"notes": notes, "photos": data_path(read_settings(settings))}
    options = {name: str(user_path(path)) for name, path in given.items() if path}
    chosen = read_settings({**settings, "data": judged.folder.path, "data_options": options})
    models = models_of(backend)
    each = zip(models, settings_by_backend(models, chosen), strict=True)
    prepared_runs = [PreparedRun(model, "judge", own) for model, own in each]
    if len({prepared.folder for prepared in prepared_runs}) < len(prepared_runs):
        raise InputError("--backend: one judge is given twice. A panel needs different judges.")
    return prepared_runs
