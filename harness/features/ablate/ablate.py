"""A full factorial of prompt factors, as ordinary runs."""

from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any, Unpack

from ...catalog.task import paired_metrics
from ...core import Answer, Field, Notes, Scored, log, some_of, unknown_name
from ...pipeline.consent import Confirm
from ...pipeline.dispatcher import OnProgress, ask_and_score, estimate_of
from ...pipeline.estimate import TotalEstimate, sum_of
from ...pipeline.experiment import Model, experiments_for, name_of_model
from ...pipeline.job import Job
from ...pipeline.parse_settings import parse_settings
from ...runs.documents import as_document
from ...runs.result import Result, run_of_cell
from ...scoring.metric import SCORER_VERSION
from ...scoring.perturbations import all_scores
from ...scoring.scored_samples import ScoredSamples
from ...settings import Settings, takes_settings
from ...storage.periods import current_quarter
from ..evaluate.results import spending_of
from .cells import choose_factors, functions_in, load_cells
from .effects import Ablation, analyse_cells, taxonomy_digest
from .stored import AblationFile, ablation_name


@takes_settings
def ablate(
    backend: Model | Sequence[Model],
    task: str | Path | None,
    vary: Mapping[str, Sequence[Any] | None],
    *,
    metric: str | None = None,
    dry_run: bool = False,
    on_progress: OnProgress | None = None,
    confirm: Confirm | None = None,
    **settings: Unpack[Settings],
) -> Ablation | TotalEstimate:
    """Run every combination of the levels in `vary`, and estimate what each level does.

    `vary` maps a factor to its levels, or to None for all that the prompt declares. Settings
    such as `resolution` can be factors too. `metric` is the primary metric. With `dry_run`
    nothing is sent, and the cost is returned. The rest is as for `evaluate`.
    """
    parsed = parse_settings(settings)
    experiments = experiments_for(backend, task, parsed)
    first, backends = experiments[0], [name_of_model(one.model) for one in experiments]
    factors, of_prompt = choose_factors(backends, first, vary, parsed)
    storage, quarter = first.storage, current_quarter()
    file = AblationFile(storage.results, ablation_name(backends, first.task, factors, parsed))

    def cells_in(period: str | None) -> list[Job]:
        dated = [experiment.with_settings({"period": period}) for experiment in experiments]
        by_backend = dict(zip(backends, dated, strict=True))
        return load_cells(factors, of_prompt, functions_in(vary), by_backend)

    period = storage.period
    if not period and (period := file.unfinished_period()):
        afresh = f"To start afresh, pass --period {quarter}."
        log.warning(f"Carrying on with the unfinished ablation of period {period}. {afresh}")
    cells = cells_in(period)
    if not period and any(cell.spec.period not in (None, quarter) for cell in cells):
        # One cell would finish an old run, and the model's drift would pass for an effect.
        cells = cells_in(quarter)
    tested = _tested_metrics(cells, metric)
    if dry_run:
        return sum_of([estimate_of(cell) for cell in cells])

    period = next((cell.spec.period for cell in cells if cell.spec.period), None)
    distinct = list({cell.folder: cell for cell in cells}.values())
    note_start = partial(file.save, {"status": "running", "period": period})
    asked = ask_and_score(distinct, confirm, on_progress, on_begin=note_start)
    by_folder = {cell.folder: result for cell, result in zip(distinct, asked, strict=True)}
    results = [by_folder[cell.folder] for cell in cells]
    document = {
        "status": "complete" if all(r.status == "complete" for r in results) else "incomplete",
        "stopped": next((result.stopped for result in results if result.stopped), None),
        "task": cells[0].task.name,
        "period": period,
        **spending_of(asked),
        "runs": [result.run for result in results],
        "warnings": _mixed_versions(
            [by_folder[c.folder] for c in distinct if not c.extras.strategy]
        ),
    }
    runs = [run_of_cell(by_folder[cell.folder], cell.dataset.samples) for cell in cells]
    found = as_document(document | analyse_cells(factors, runs, tested, first.data.seed), Ablation)
    file.save(
        {
            **found,
            "scorer": SCORER_VERSION,
            "names": taxonomy_digest(found, storage.results),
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


def _tested_metrics(cells: Sequence[Job], metric: str | None) -> list[str]:
    """Name the primary metric, then the headline ones. A wrong name is refused before spending."""
    task = cells[0].task
    scorers = task.scorers_of(paired_metrics([cell.task for cell in cells]))
    unread = Field("invalid", confidence=0 if task.gives_confidence else None)
    blank = Answer(dict.fromkeys(task.shape.fields, unread))
    samples = [] if task.switches.by_similarity else cells[0].dataset.samples
    rows = [Scored(sample, blank, "") for sample in samples]
    names = list(all_scores(scorers, ScoredSamples(rows)))
    if metric and metric not in names:
        raise unknown_name("--metric", "metric", metric, names)
    return list(dict.fromkeys(filter(None, [metric, *task.headline(names)])))
