"""Choose a prompt on half of the clusters, and judge the choice once on the other half."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, TypedDict, Unpack

import msgspec

from ...core import InputError, user_path
from ...files.table_formats import output_format
from ...pipeline.consent import Confirm
from ...pipeline.data import DataReader
from ...pipeline.dispatcher import Dispatcher, OnProgress
from ...pipeline.experiment import Experiment, Model, experiment_for, is_several, name_of_model
from ...pipeline.job import Job
from ...pipeline.parse_settings import parse_settings
from ...runs.documents import PairedChange, Score
from ...runs.readable import Readable
from ...runs.run import Run
from ...settings import Settings, takes_settings
from ...storage.folder import RunFolder
from ...storage.scores import RunStatus
from ..ablate.ablate import cells_in_one_period, tested_metrics
from ..ablate.cells import choose_factors, functions_in, load_cells
from ..ablate.design import Cell, cells_of
from .choosing import Setup, adopt, choose, held_out_jobs, is_settled, job_of
from .estimate import SearchEstimate, outlook_of, require_affordable, require_cap, warn_if_weak
from .instruction import require_instruction
from .progress import SearchProgress
from .rewriter import Rewriter, RewriterFailed, with_rewriter
from .rewriting import require_gepa, require_marks
from .split import split_clusters
from .stored import Ending, SearchFolder
from .trials import SearchStopped
from .verdict import HeldOut, verdict_on


class Optimization(TypedDict):
    """The result of `optimize`.

    `chosen` is one of the `candidates`, each of which has a `name`, its `levels`, any rewritten
    `instruction`, and its `score` in the search or why it was `rejected`. `steps` is the leader's
    score against the cost. `ended` is "race", "cap" or "no progress".

    `baseline`, `held_out` and `gain` are the starting prompt's score, the choice's, and the second
    minus the first, on clusters that played no part in choosing. `scores` has these for the task's
    other main scores too. `command` is the `eval` that uses the choice, `settings` its keywords in
    Python, and `prompt` the file that was written, if any.

    A search that `stopped` before it had chosen has None for all that follows from the choice.
    `can_carry_on` is false if repeating it would not help.
    """

    status: RunStatus
    stopped: str | None
    can_carry_on: bool
    task: str
    backend: str
    period: str | None
    metric: str
    cost_usd: float | None
    possible_cost_usd: float | None
    verdict: str
    chosen: dict[str, Any] | None
    candidates: list[dict[str, Any]]
    steps: list[dict[str, Any]]
    ended: Ending | None
    baseline: Score | None
    held_out: Score | None
    gain: PairedChange | None
    scores: dict[str, HeldOut]
    diff: str | None
    command: str | None
    settings: dict[str, Any] | None
    study_entry: str | None
    prompt: str | None
    runs: list[str]
    warnings: list[str]


class SearchInterrupted(KeyboardInterrupt):
    """Raised when Ctrl-C stops a search. The replies so far are saved."""

    def __init__(self, found: Optimization) -> None:
        super().__init__("the replies so far are saved")
        self.found = found


@takes_settings
def optimize(
    backend: Model,
    task: str | Path | None = None,
    vary: Mapping[str, Sequence[Any] | None] | None = None,
    *,
    rewriter: Model | None = None,
    metric: str | None = None,
    out: str | Path | None = None,
    dry_run: bool = False,
    on_progress: OnProgress | None = None,
    confirm: Confirm | None = None,
    **settings: Unpack[Settings],
) -> Readable[Optimization] | SearchEstimate:
    """Choose a prompt for one model, and say whether it beats the start on untouched clusters.

    `vary` is as for `ablate`, and its combinations are raced. `rewriter` is a second model, which
    rewrites the instruction of the race's winner. `metric` is what to choose and judge by. `out` is
    a .jinja file to write the chosen prompt to. With `dry_run` nothing is sent, and the result
    gives the cost and the smallest gain that could be shown. Ctrl-C raises
    KeyboardInterrupt, once the replies are saved. The rest is as for `evaluate`.
    """
    if out:
        output_format(user_path(out), [".jinja"])
    setup = _set_up(backend, task, vary or {}, rewriter, metric, parse_settings(settings))
    start = setup.cells[0]
    templates = filter(None, (cell.experiment.prompt.template for cell in setup.cells))
    if out and user_path(out).resolve() in (user_path(one).resolve() for one in templates):
        raise InputError(f"--out {out} would replace a prompt that is searched. Name a new file.")
    outlook = outlook_of(setup.cells, setup.split, setup.metric, setup.rewriter)
    if dry_run:
        return outlook.estimate

    cache, max_cost = start.experiment.storage.cache, start.experiment.cost.max_cost
    counts = outlook.estimate["counts"]
    progress = SearchProgress(on_progress, start.spec.title, counts["samples"] - counts["cached"])
    found = _without_choice(setup)
    with setup.folder.locked(), Dispatcher(cache, max_cost, confirm, progress.show) as dispatcher:
        progress.dispatcher = dispatcher
        try:
            search = setup.folder.read_search()
            if not (search and is_settled(search, max_cost)):
                if setup.rewriter:
                    require_cap(start, setup.rewriter)
                require_affordable(outlook, max_cost)
                warn_if_weak(outlook.estimate)
                dispatcher.require_consent(start.backend, outlook.estimate)
                search = choose(setup, dispatcher, outlook.reserve, search)
            chosen = job_of(setup, search.choice)
            found |= {"chosen": search.choice, "diff": search.diff, "ended": search.ended}
            found |= {"candidates": search.candidates, "steps": search.steps}
            found |= adopt(setup, search, chosen, out)
            progress.expected = None
            runs = _ask_held_out(dispatcher, held_out_jobs(setup, chosen), found)
            found |= verdict_on(search, runs)
        except SearchStopped as stop:
            found |= {"stopped": str(stop), "can_carry_on": not isinstance(stop, RewriterFailed)}
        except KeyboardInterrupt:
            raise SearchInterrupted(_finished(found, dispatcher, "Interrupted.")) from None
        return _readable(_finished(found, dispatcher, found["stopped"]))


def _set_up(
    backend: Model,
    task: str | Path | None,
    vary: Mapping[str, Sequence[Any] | None],
    rewriter: Model | None,
    metric: str | None,
    settings: Settings,
) -> Setup:
    """Load the cells and the rewriter. Wrong input is refused here."""
    if is_several(backend):
        raise InputError("A prompt is chosen for one model at a time. Give one backend.")
    if not (vary or rewriter):
        raise InputError("There is nothing to choose from. Give --vary, --rewriter or both.")
    experiment, reader = experiment_for(backend, task, settings), DataReader()
    if rewriter:
        require_gepa()
        experiment, of_rewriter = with_rewriter(experiment, rewriter)
    levels, cells = _load_grid(experiment, vary, settings, reader)
    metric, second = tested_metrics(cells, metric)[0], None
    if rewriter:
        for cell in cells:
            require_instruction(cell)
            require_marks(cell)
        second = Rewriter(of_rewriter, cells[0])
    folder = SearchFolder.of(cells, metric, second and second.backend.identity)
    split = split_clusters(cells[0], metric)
    return Setup(levels, cells, second, metric, split, folder, reader, experiment.storage.period)


def _load_grid(
    experiment: Experiment,
    vary: Mapping[str, Sequence[Any] | None],
    settings: Settings,
    reader: DataReader,
) -> tuple[list[Cell], list[Job]]:
    """Give the levels and the job of each cell. Without `vary` there is one, with no levels."""
    backend, levels, of_prompt = name_of_model(experiment.model), [Cell()], set[str]()
    if vary:
        factors, of_prompt = choose_factors([backend], experiment, vary, settings)
        levels = cells_of(factors)

    def cells_in(period: str | None) -> list[Job]:
        dated = {backend: experiment.with_settings({"period": period})}
        return load_cells(levels, of_prompt, functions_in(vary), dated, reader)

    return levels, cells_in_one_period(cells_in, experiment.storage.period, None)


def _ask_held_out(dispatcher: Dispatcher, jobs: Sequence[Job], found: dict[str, Any]) -> list[Run]:
    """Ask the held-out jobs with the money that was kept back, and note how their runs ended."""
    dispatcher.keep_back(0)
    dispatcher.ask(jobs)
    results = dispatcher.finish(jobs)
    found["runs"] = [str(result.run) for result in results]
    if dispatcher.is_interrupted:
        raise KeyboardInterrupt
    if all(result.status == "complete" for result in results):
        found["status"] = "complete"
    found["stopped"] = next(filter(None, (result.stopped for result in results)), None)
    return [Run(RunFolder(result.run)) for result in results]


def _without_choice(setup: Setup) -> dict[str, Any]:
    """The result of a search that has not chosen yet."""
    spec = setup.cells[0].spec
    return dict.fromkeys(Optimization.__annotations__) | {
        "status": "incomplete",
        "can_carry_on": True,
        "task": spec.task,
        "backend": spec.model,
        "period": spec.period,
        "metric": setup.metric,
        "verdict": "No verdict yet, since the search is unfinished.",
        "scores": {},
        **{name: [] for name in ("candidates", "steps", "runs", "warnings")},
    }


def _finished(found: dict[str, Any], dispatcher: Dispatcher, stopped: str | None) -> Optimization:
    spent = dispatcher.total_spending
    ending = {"stopped": stopped, "cost_usd": spent.usd, "possible_cost_usd": spent.possible_usd}
    document: Optimization = msgspec.to_builtins(found | ending)
    return document


def _readable(found: Optimization) -> Readable[Optimization]:
    rows = [{key: one[key] for key in ("name", "score", "samples")} for one in found["candidates"]]
    return Readable(found, found["verdict"], rows, found["candidates"])
