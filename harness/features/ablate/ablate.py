"""A full factorial of prompt factors, as ordinary runs."""

from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any, Unpack

from ...catalog.task import paired_metrics
from ...core import Answer, Field, Notes, Scored, log, some_of, unknown_name, user_path
from ...dispatch.job import OnProgress
from ...pipeline.consent import Confirm
from ...pipeline.costs import TotalEstimate
from ...pipeline.data import task_for
from ...pipeline.dispatcher import Dispatcher
from ...pipeline.estimates import estimate_of, sum_of
from ...pipeline.experiment import read_settings
from ...pipeline.load import Model, PreparedRun, models_of, name_of_model, settings_by_backend
from ...runs.documents import as_document
from ...runs.result import Result
from ...runs.run import Run
from ...scoring.metric import SCORER_VERSION
from ...scoring.perturbations import all_scores
from ...scoring.sheet import Sheet
from ...settings import Settings, takes_settings
from ...storage.periods import current_quarter
from ..evaluate.results import spending_of
from .cells import choose_factors, prepare_cells
from .effects import Ablation, analyse_cells, names_used
from .stored import AblationFile, ablation_name


@takes_settings
def ablate(
    backend: Model | Sequence[Model],
    task: str | Path | None,
    vary: Mapping[str, Sequence[Any] | None],
    *,
    metric: str | None = None,
    estimate_only: bool = False,
    on_progress: OnProgress | None = None,
    confirm: Confirm | None = None,
    **settings: Unpack[Settings],
) -> Ablation | TotalEstimate:
    """Run every combination of the levels in `vary`, and estimate what each level does.

    `vary` maps a factor to its levels, or to None for all that the prompt declares. Settings
    such as `resolution` can be factors too. `metric` is the primary metric. With `estimate_only`
    nothing is sent, and the cost is returned. The rest is as for `evaluate`.
    """
    chosen, models = read_settings(settings), models_of(backend)
    backends = [name_of_model(model) for model in models]
    each = settings_by_backend(models, chosen)
    servers = {
        name: (m, own["base_url"]) for name, m, own in zip(backends, models, each, strict=True)
    }
    task = task_for(task, chosen)
    factors, of_prompt = choose_factors(backends, task, vary, chosen)
    file = AblationFile(
        user_path(chosen["results"]), ablation_name(backends, task, factors, chosen)
    )
    quarter = current_quarter()
    if not chosen["period"] and (unfinished := file.unfinished_period()):
        afresh = f"To start afresh, pass --period {quarter}."
        log.warning(f"Carrying on with the unfinished ablation of period {unfinished}. {afresh}")
        chosen["period"] = unfinished
    prepare = partial(prepare_cells, factors, of_prompt, servers, task)
    cells = prepare(chosen)
    if not chosen["period"] and any(p.spec.period not in (None, quarter) for p in cells):
        # One cell would finish an old run, and the model's drift would pass for an effect.
        cells = prepare(chosen | {"period": quarter})
    tested = _tested_metrics(cells, metric)
    if estimate_only:
        return sum_of([estimate_of(prepared) for prepared in cells])
    period = next((prepared.spec.period for prepared in cells if prepared.spec.period), None)
    note_start = partial(file.save, {"status": "running", "period": period})
    distinct = list({prepared.folder: prepared for prepared in cells}.values())
    asked = Dispatcher(chosen["max_cost"], confirm, on_progress).ask(distinct, on_begin=note_start)
    by_folder = {prepared.folder: result for prepared, result in zip(distinct, asked, strict=True)}
    results = [by_folder[prepared.folder] for prepared in cells]
    document = {
        "status": "complete" if all(r.status == "complete" for r in results) else "incomplete",
        "stopped": next((result.stopped for result in results if result.stopped), None),
        "task": cells[0].task.name,
        "period": period,
        **spending_of(asked),
        "runs": [result.run for result in results],
        "warnings": _mixed_versions([by_folder[c.folder] for c in distinct if not c.aids.strategy]),
    }
    runs = [Run(prepared.folder) for prepared in cells]
    found = as_document(document | analyse_cells(factors, runs, tested, chosen["seed"]), Ablation)
    file.save(
        {
            **found,
            "scorer": SCORER_VERSION,
            "names": names_used(found, user_path(chosen["results"])),
        }
    )
    return found


def _mixed_versions(results: Sequence[Result]) -> list[str]:
    served: dict[str, set[str]] = {}
    for result in results:
        served.setdefault(result.backend, set()).update(result.served_models)
    notes = Notes()
    for names in (names for names in served.values() if len(names) > 1):
        versions = some_of(sorted(names))
        notes.warn(f"MIXED MODEL VERSIONS: the effects include a change of {versions}.")
    return notes


def _tested_metrics(cells: Sequence[PreparedRun], metric: str | None) -> list[str]:
    """The primary metric, then the headline ones. A wrong name is refused before any spending."""
    prepared, task = cells[0], cells[0].task
    scorers = task.scorers_of(paired_metrics([cell.task for cell in cells]))
    unread = Field("invalid", confidence=0 if task.gives_confidence else None)
    blank = Answer(dict.fromkeys(task.shape.fields, unread))
    samples = [] if task.switches.by_similarity else prepared.dataset.samples
    rows = [Scored(sample, blank, "") for sample in samples]
    names = list(all_scores(scorers, Sheet(rows)))
    if metric and metric not in names:
        raise unknown_name("--metric", "metric", metric, names)
    return list(dict.fromkeys(filter(None, [metric, *task.headline(names)])))
