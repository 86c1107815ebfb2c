"""Choose a prompt on half of the clusters, and judge the choice once on the other half."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Unpack

from ...core import user_path
from ...files.writing import save_output
from ...pipeline.consent import Confirm
from ...pipeline.dispatcher import Dispatcher, OnProgress
from ...pipeline.experiment import Model
from ...pipeline.job import Job
from ...pipeline.parse_settings import parse_settings
from ...runs.readable import Readable
from ...runs.run import Run
from ...settings import Settings, takes_settings
from ...storage.tuning import TuningData, mark_tuned, remember_tuning, stored_choice
from ..ablate.adopting import Adoption, adoption_of
from .choosing import choose, is_settled, job_of
from .estimate import SearchCosts, SearchEstimate, costs_of, require_enough_money, warn_if_weak
from .instruction import prompt_text, with_prompt_file
from .progress import SearchProgress
from .result import Optimization, Outcome, optimization_of
from .setup import Setup, check_out, set_up
from .stored import StoredSearch
from .trials import CannotCarryOn, SearchStopped
from .verdict import verdict_on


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
    setup = set_up(backend, task, vary or {}, rewriter, metric, parse_settings(settings))
    if out:
        check_out(out, setup)
    costs = costs_of(setup)
    if dry_run:
        return costs.estimate

    start, counts, outcome = setup.cells[0], costs.estimate["counts"], Outcome()
    cache, max_cost = start.experiment.storage.cache, start.experiment.cost.max_cost
    with setup.folder.locked(), Dispatcher(cache, max_cost, confirm) as dispatcher:
        expected = counts["samples"] - counts["cached"]
        progress = SearchProgress(dispatcher, on_progress, start.spec.title, expected)
        try:
            outcome.search = search = _search(setup, dispatcher, costs)
            chosen = job_of(setup, search.choice)
            outcome.adoption = _adopt(setup, search, chosen, out)
            progress.expect_no_more()
            _judge(setup, search, chosen, dispatcher, outcome)
        except SearchStopped as stop:
            outcome.stopped, outcome.can_carry_on = str(stop), not isinstance(stop, CannotCarryOn)
        except KeyboardInterrupt:
            outcome.stopped = "Interrupted."
            found = optimization_of(setup, outcome, dispatcher.total_spending)
            raise SearchInterrupted(found) from None
        found = optimization_of(setup, outcome, dispatcher.total_spending)
    rows = [{key: one[key] for key in ("name", "score", "samples")} for one in found["candidates"]]
    return Readable(found, found["verdict"], rows, found["candidates"])


def _search(setup: Setup, dispatcher: Dispatcher, costs: SearchCosts) -> StoredSearch:
    """Give the stored choice if that stands, or else search for one."""
    start, stored = setup.cells[0], setup.folder.read_search()
    if stored and is_settled(stored, start.experiment.cost.max_cost):
        return stored
    require_enough_money(setup, costs)
    warn_if_weak(costs.estimate)
    dispatcher.require_consent(start.backend, costs.estimate)
    return choose(setup, dispatcher, costs.reserve, stored)


def _adopt(setup: Setup, search: StoredSearch, chosen: Job, out: str | Path | None) -> Adoption:
    """Write the choice to `out`, remember the data that it was chosen on, and say how to use it."""
    tuned_on = setup.tuning_data if search.chosen else TuningData()
    if search.chosen:
        remember_tuning(chosen.experiment.storage.results, chosen.spec, tuned_on)
    if out:
        save_output(user_path(out), prompt_text(chosen, None, tuned_on).encode())
        chosen = with_prompt_file(chosen, Path(out), setup.reader)
    return adoption_of(chosen.experiment.with_settings({"period": setup.given_period}))


def _judge(
    setup: Setup, search: StoredSearch, chosen: Job, dispatcher: Dispatcher, outcome: Outcome
) -> None:
    """Ask the held-out runs with the money that was kept back, and add them to the outcome."""
    jobs, results = setup.held_out_jobs(chosen), chosen.experiment.storage.results
    dispatcher.keep_back(0)
    dispatcher.ask(jobs)
    outcome.held_out = dispatcher.finish(jobs)
    if dispatcher.is_interrupted:
        raise KeyboardInterrupt
    for job in jobs:  # An earlier search may have chosen one of the two on these very clusters.
        mark_tuned(job.folder, job.spec, job.dataset.samples, [stored_choice(results, job.spec)])
    outcome.verdict = verdict_on(search, [Run(job.folder) for job in jobs])
