"""A full factorial of prompt factors, as ordinary runs."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, Unpack

from ...core import log, unknown_name
from ...pipeline.consent import Confirm
from ...pipeline.dispatcher import OnProgress, ask_and_score, estimate_of
from ...pipeline.estimate import TotalEstimate, sum_of
from ...pipeline.experiment import Model, experiments_for, name_of_model
from ...pipeline.job import Job, blank_scores
from ...pipeline.parse_settings import parse_settings
from ...runs.documents import as_document
from ...runs.result import run_of_cell
from ...scoring.metric import SCORER_VERSION
from ...settings import Settings, takes_settings
from ...storage.period_names import standard_period
from ...storage.periods import current_quarter, work_to_carry_over
from ..evaluate.results import only_retired_are_incomplete, spending_of
from .cells import choose_factors, functions_in, load_cells
from .effects import Ablation, analyse_cells, snapshot_warning, taxonomy_digest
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

    cells = []
    if not storage.period and (unfinished := file.unfinished_period()):
        cells = _carried_over(cells_in(unfinished))
        if cells:
            afresh = f"To start afresh, pass --period {quarter}."
            log.warning(
                f"Carrying on with the unfinished ablation of period {unfinished}. {afresh}"
            )
    if not cells:
        cells = cells_in(storage.period)
        periods = {standard_period(cell.spec.period or quarter) for cell in cells}
        if not storage.period and periods != {quarter}:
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
        "retired": only_retired_are_incomplete(results),
        "task": cells[0].task.name,
        "period": period,
        **spending_of(asked),
        "runs": [result.run for result in results],
        "warnings": [],
    }
    runs = [run_of_cell(by_folder[cell.folder], cell.dataset.samples) for cell in cells]
    found = as_document(document | analyse_cells(factors, runs, tested, first.data.seed), Ablation)
    if mixture := snapshot_warning(found):
        found["warnings"].append(mixture)
        log.warning(mixture)
    file.save(
        {
            **found,
            "scorer": SCORER_VERSION,
            "names": taxonomy_digest(found, storage.results),
        }
    )
    return found


def _carried_over(cells: Sequence[Job]) -> list[Job]:
    """Give the cells of last quarter's unfinished ablation, or none if it is too late for them."""
    folders = (cell.folder for cell in cells if cell.folder.exists)
    work = {work_to_carry_over(folder, folder.read_info()) for folder in folders}
    if "all" in work:
        return list(cells)
    if "batches" in work:
        return [replace(one, period=one.period._replace(only_collects=True)) for one in cells]
    return []


def _tested_metrics(cells: Sequence[Job], metric: str | None) -> list[str]:
    """Name the primary metric, then the headline ones. A wrong name is refused before spending."""
    task, names = cells[0].task, list(blank_scores(cells))
    if metric and metric not in names:
        raise unknown_name("--metric", "metric", metric, names)
    return list(dict.fromkeys(filter(None, [metric, *task.headline(names)])))
