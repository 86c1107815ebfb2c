"""Load all that a search works from. Wrong input is refused here, before anything is sent."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from ...core import CLASS_SCORES, InputError, missing_extra, user_path
from ...files.table_formats import output_format
from ...pipeline.data import DataReader
from ...pipeline.experiment import Experiment, Model, experiment_for, is_several, name_of_model
from ...pipeline.job import Job
from ...pipeline.load import load_job
from ...settings import Settings
from ...storage.tuning import TuningData
from ..ablate.ablate import cells_in_one_period, tested_metrics
from ..ablate.cells import choose_factors, functions_in, load_cells
from ..ablate.design import Cell, cells_of
from .rewriter import Rewriter, with_rewriter
from .split import Split, ids_in, split_clusters
from .stored import SearchFolder

Vary = Mapping[str, Sequence[Any] | None]


class Setup(NamedTuple):
    """All that a search works from. The first of the `cells` is the starting prompt."""

    levels: list[Cell]
    cells: list[Job]
    rewriter: Rewriter | None
    metric: str
    split: Split
    folder: SearchFolder
    reader: DataReader
    given_period: str | None

    @property
    def tuning_data(self) -> TuningData:
        samples = self.cells[0].dataset.samples
        return TuningData.of([one for one in samples if one.cluster in self.split.choosing])

    def held_out_jobs(self, chosen: Job) -> list[Job]:
        """Give the starting prompt and the choice on the held-out clusters. They may be one job."""
        jobs = {job.spec.name: job for job in (self.cells[0], chosen)}.values()
        return [
            job.on_samples(ids_in([job], self.split.held_out), self.folder.path) for job in jobs
        ]


def set_up(
    backend: Model,
    task: str | Path | None,
    vary: Vary,
    rewriter_model: Model | None,
    metric: str | None,
    settings: Settings,
) -> Setup:
    if is_several(backend):
        raise InputError("A prompt is chosen for one model at a time. Give one backend.")
    if not (vary or rewriter_model):
        raise InputError("There is nothing to choose from. Give --vary, --rewriter or both.")
    experiment, reader = experiment_for(backend, task, settings), DataReader()
    if rewriter_model:
        _require_gepa()
        experiment, rewriter_experiment = with_rewriter(experiment, rewriter_model)
    levels, cells = _load_grid(experiment, vary, settings, reader)
    metric, rewriter = tested_metrics(cells, metric)[0], None
    if rewriter_model:
        for cell in cells:
            _require_rewritable(cell)
        rewriter = Rewriter(rewriter_experiment, cells[0])
    folder = SearchFolder.of(cells, metric, rewriter and rewriter.backend.identity)
    split = split_clusters(cells[0], metric)
    return Setup(levels, cells, rewriter, metric, split, folder, reader, experiment.storage.period)


def _load_grid(
    experiment: Experiment, vary: Vary, settings: Settings, reader: DataReader
) -> tuple[list[Cell], list[Job]]:
    """Give the levels and the job of each cell. Without `vary` there is one, with no levels.

    A factor that is given without levels starts at the level that `eval` would use on this data.
    """
    backend, levels, of_prompt = name_of_model(experiment.model), [Cell()], set[str]()
    if vary:
        factors, of_prompt = choose_factors([backend], experiment, vary, settings)
        if unlisted := [name for name in factors if not vary[name]]:
            usual = load_job(experiment, reader).task.levels
            for name in unlisted:
                factors[name].sort(key=lambda level: level != usual.get(name))
        levels = cells_of(factors)

    def cells_in(period: str | None) -> list[Job]:
        dated = {backend: experiment.with_settings({"period": period})}
        return load_cells(levels, of_prompt, functions_in(vary), dated, reader)

    return levels, cells_in_one_period(cells_in, experiment.storage.period, None)


def _require_gepa() -> None:
    try:
        import gepa  # noqa: F401
    except ImportError as error:
        raise missing_extra("gepa", "--rewriter", error) from None


def _require_rewritable(job: Job) -> None:
    """Refuse a job that a new instruction would not reach, or that cannot be marked."""
    task = job.task
    has_own_wording = any(sample.inputs.text for sample in job.dataset.samples)
    if task.is_probed or task.switches.by_similarity or task.extras.strategy or has_own_wording:
        raise InputError(
            "--rewriter: this run's questions do not come from a prompt file, so there is no "
            "instruction to rewrite. Use --vary, or a task and strategy that send the prompt."
        )
    if task.shape.kind == CLASS_SCORES:
        raise InputError(
            "--rewriter: this task's answers are scores, so no photo is right or wrong. Use --vary."
        )


def check_out(out: str | Path, setup: Setup) -> None:
    """Refuse an `out` that is no prompt file, or that the search itself reads."""
    output_format(user_path(out), [".jinja"])
    templates = filter(None, (cell.experiment.prompt.template for cell in setup.cells))
    if user_path(out).resolve() in (user_path(one).resolve() for one in templates):
        raise InputError(f"--out {out} would replace a prompt that is searched. Name a new file.")
