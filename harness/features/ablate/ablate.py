"""A factorial of prompt factors, as ordinary runs."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, Unpack

from ...core import log, unknown_name
from ...pipeline.consent import Confirm
from ...pipeline.data import DataReader
from ...pipeline.dispatcher import OnProgress, ask_and_score
from ...pipeline.experiment import Model, experiments_for, name_of_model
from ...pipeline.job import Job, blank_scores
from ...pipeline.parse_settings import parse_settings
from ...runs.documents import as_document
from ...runs.readable import Readable
from ...runs.result import run_of_cell
from ...runs.run import Run, paired_arms
from ...scoring.metric import SCORER_VERSION
from ...settings import Settings, takes_settings
from ...storage.names import checked_name
from ...storage.period_names import standard_period
from ...storage.periods import current_quarter, work_to_carry_over
from ...storage.tuning import TuningData, remember_tuning
from ..evaluate.results import only_retired_are_incomplete, spending_of
from .adopting import adoption_of
from .cells import choose_factors, functions_in, load_cells
from .design import FEWEST_FOR_A_FRACTION, Cell, cells_of, factors_in_a_fraction
from .effects import Ablation, analyse_cells, taxonomy_digest
from .estimate import AblationEstimate, estimate_ablation
from .factorial import choosing_half
from .readable import readable_ablation
from .stored import AblationFile, ablation_name
from .verdicts import snapshot_warning


@takes_settings
def ablate(
    backend: Model | Sequence[Model],
    task: str | Path | None,
    vary: Mapping[str, Sequence[Any] | None],
    *,
    metric: str | None = None,
    name: str | None = None,
    fraction: bool = False,
    dry_run: bool = False,
    on_progress: OnProgress | None = None,
    confirm: Confirm | None = None,
    **settings: Unpack[Settings],
) -> Readable[Ablation] | AblationEstimate:
    """Run every combination of the levels in `vary`, and estimate what each level does.

    `vary` maps a factor to its levels, or to None for all that the prompt declares. Settings
    such as `resolution` can be factors too. `metric` is the primary metric, and `name` is what to
    call the ablation. With `fraction`, only enough combinations are run to tell each main effect
    from the interactions of two factors. With `dry_run` nothing is sent, and the result gives the
    cost and the smallest effect that could be found. The rest is as for `evaluate`.
    """
    parsed, name = parse_settings(settings), None if name is None else checked_name(name)
    experiments = experiments_for(backend, task, parsed)
    first, backends = experiments[0], [name_of_model(one.model) for one in experiments]
    factors, of_prompt = choose_factors(backends, first, vary, parsed, fraction=fraction)
    if fraction and not factors_in_a_fraction(factors):
        needs = f"{FEWEST_FOR_A_FRACTION} or more factors of two levels"
        log.warning(f"--fraction needs {needs}, so every cell is run.")
        fraction = False
    levels, reader = cells_of(factors, fraction=fraction), DataReader()
    command = ablation_name(backends, first.task, factors, parsed, fraction=fraction)
    file = AblationFile(first.storage.results, command)

    def cells_in(period: str | None) -> list[Job]:
        dated = [experiment.with_settings({"period": period}) for experiment in experiments]
        by_backend = dict(zip(backends, dated, strict=True))
        return load_cells(levels, of_prompt, functions_in(vary), by_backend, reader)

    cells = cells_in_one_period(cells_in, first.storage.period, file.unfinished_period())
    tested = tested_metrics(cells, metric)
    if dry_run:
        return estimate_ablation(factors, cells, tested[0])

    period = next((cell.spec.period for cell in cells if cell.spec.period), None)
    about = {"name": name or file.given_name(period), "period": period}
    distinct = list({cell.folder: cell for cell in cells}.values())
    note_start = partial(file.save, {"status": "running", **about})
    asked = ask_and_score(distinct, confirm, on_progress, on_begin=note_start)
    by_folder = {cell.folder: result for cell, result in zip(distinct, asked, strict=True)}
    results = [by_folder[cell.folder] for cell in cells]
    document = {
        "status": "complete" if all(r.status == "complete" for r in results) else "incomplete",
        "stopped": next((result.stopped for result in results if result.stopped), None),
        "retired": only_retired_are_incomplete(results),
        "task": cells[0].task.name,
        **about,
        **spending_of(asked),
        "runs": [result.run for result in results],
        "warnings": [],
    }
    runs = [run_of_cell(by_folder[cell.folder], cell.dataset.samples) for cell in cells]
    effects = analyse_cells(factors, levels, runs, tested, first.data.seed)
    found = as_document(document | effects, Ablation)
    if mixture := snapshot_warning(found):
        found["warnings"].append(mixture)
        log.warning(mixture)
    names = taxonomy_digest(found, first.storage.results)
    file.save({**found, "scorer": SCORER_VERSION, "names": names})
    _adopt_winners(found, levels, cells, runs, first.storage.period)
    return readable_ablation(found, cells[0].task.explain(tested[0]).title)


def _adopt_winners(
    found: Ablation,
    levels: Sequence[Cell],
    cells: Sequence[Job],
    runs: Sequence[Run],
    period: str | None,
) -> None:
    """Say how to adopt each backend's best cell, and remember the data that it was picked on."""
    shared = [row.sample for row in paired_arms(runs)[0][0]]
    for backend, best in found["best"].items():
        if not best:
            continue
        job = cells[levels.index(best["levels"])]
        adoption = adoption_of(job.experiment.with_settings({"period": period}))
        found["best"][backend] = {**best, **adoption}
        if job is not next(cell for cell in cells if cell.spec.model == backend):
            picking = choosing_half(shared, job.spec.data.seed)
            samples = [sample for sample in shared if sample.cluster in picking]
            remember_tuning(job.experiment.storage.results, job.spec, TuningData.of(samples))


def cells_in_one_period(
    cells_in: Callable[[str | None], list[Job]], given: str | None, unfinished: str | None
) -> list[Job]:
    """Load the cells in the `given` period, or else in the `unfinished` one, or this quarter."""
    if given:
        return cells_in(given)
    quarter = current_quarter()
    if unfinished and (cells := _carried_over(cells_in(unfinished))):
        afresh = f"To start afresh, pass --period {quarter}."
        log.warning(f"Carrying on with the unfinished ablation of period {unfinished}. {afresh}")
        return cells
    cells = cells_in(None)
    if {standard_period(cell.spec.period or quarter) for cell in cells} == {quarter}:
        return cells
    # One cell would finish an old run, and the model's drift would pass for an effect.
    return cells_in(quarter)


def _carried_over(cells: Sequence[Job]) -> list[Job]:
    """Give the cells of last quarter's unfinished ablation, or none if it is too late for them."""
    folders = (cell.folder for cell in cells if cell.folder.exists)
    work = {work_to_carry_over(folder, folder.read_info()) for folder in folders}
    if "all" in work:
        return list(cells)
    if "batches" in work:
        return [replace(one, period=one.period._replace(only_collects=True)) for one in cells]
    return []


def tested_metrics(cells: Sequence[Job], metric: str | None) -> list[str]:
    """Name the primary metric, then the headline ones. A wrong name is refused before spending."""
    task, names = cells[0].task, list(blank_scores(cells))
    if metric and metric not in names:
        raise unknown_name("--metric", "metric", metric, names)
    return list(dict.fromkeys(filter(None, [metric, *task.headline(names)])))
