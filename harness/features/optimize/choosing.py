"""Run a search to its choice, store that choice, and say how to adopt it."""

from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from ...core import user_path
from ...files.writing import save_output
from ...pipeline.data import DataReader
from ...pipeline.dispatcher import Dispatcher
from ...pipeline.job import Job
from ...prompting.prompt import Rewrite
from ...storage.tuning import TuningData, remember_tuning
from ..ablate.adopting import adoption_of
from ..ablate.design import Cell
from .instruction import instruction_of, prompt_diff, prompt_text, save_candidate, with_prompt_file
from .leaks import Labels
from .reserve import Reserve
from .rewriter import Rewriter
from .rewriting import Rewriting
from .search import Search
from .split import Split, ids_in
from .stored import Candidate, Ending, SearchFolder, StoredSearch, stored_searches
from .trials import OutOfMoney, Trials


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


def is_settled(search: StoredSearch, max_cost: float | None) -> bool:
    """True if a stored choice stands. Only a higher cap reopens a search that ended at its cap."""
    if search.ended != "cap" or search.max_cost is None:
        return True
    return max_cost is not None and max_cost <= search.max_cost


def choose(
    setup: Setup, dispatcher: Dispatcher, reserve: Reserve, earlier: StoredSearch | None
) -> StoredSearch:
    """Search until the race is won, rewriting stops helping or the money is spent, and store that.

    Raises SearchStopped if the search fails, or has no money for a first comparison.
    """
    trials = Trials(dispatcher, reserve, setup.split, setup.metric, setup.folder.path)
    search = Search(setup.levels, setup.cells, setup.split, trials)
    if setup.rewriter:
        setup.rewriter.open(dispatcher, setup.folder)
    dispatcher.keep_back(reserve.usd)
    ended: Ending = "no progress" if setup.rewriter else "race"
    try:
        search.race()
        if setup.rewriter:
            _rewrite(setup, search, setup.rewriter)
    except OutOfMoney:
        if not search.has_compared:
            raise
        ended = "cap"
    stored = _record_of(setup, search, ended, earlier)
    setup.folder.write_search(stored)
    return stored


def _rewrite(setup: Setup, search: Search, rewriter: Rewriter) -> None:
    leader = search.jobs[search.leader]
    labels = Labels(leader)
    first = instruction_of(leader, labels)
    Rewriting(
        search, rewriter, labels, first.new, partial(_rewritten, setup, leader, first.old)
    ).run()


def _rewritten(setup: Setup, cell: Job, old: str, new: str) -> Job:
    text = prompt_text(cell, Rewrite(new, old), setup.tuning_data)
    return with_prompt_file(cell, save_candidate(text, setup.folder.path), setup.reader)


def job_of(setup: Setup, candidate: Candidate) -> Job:
    cell = setup.cells[setup.levels.index(candidate.levels)]
    if candidate.instruction is None:
        return cell
    return _rewritten(setup, cell, instruction_of(cell, Labels(cell)).old, candidate.instruction)


def held_out_jobs(setup: Setup, chosen: Job) -> list[Job]:
    """The starting prompt and the choice on the held-out clusters. They may be one job."""
    jobs = {job.spec.name: job for job in (setup.cells[0], chosen)}.values()
    return [job.on_samples(ids_in([job], setup.split.held_out), setup.folder.path) for job in jobs]


def _record_of(
    setup: Setup, search: Search, ended: Ending, earlier: StoredSearch | None
) -> StoredSearch:
    start, chosen = setup.cells[0], search.jobs[search.leader]
    jobs = held_out_jobs(setup, chosen)
    runs, held_out = [job.spec.name for job in jobs], jobs[0].spec.data.digest
    others = stored_searches(start.experiment.storage.results)
    others.pop(setup.folder, None)
    verdicts = sum(
        (one.held_out, one.backend) == (held_out, start.spec.model) for one in others.values()
    )
    if earlier:
        verdicts = max(verdicts, earlier.earlier_verdicts) + (earlier.runs != runs)
    return StoredSearch(
        created=datetime.now(UTC).isoformat(),
        task=start.task.name,
        backend=start.spec.model,
        rewriter=setup.rewriter.name if setup.rewriter else None,
        period=start.spec.period,
        metric=setup.metric,
        max_cost=start.experiment.cost.max_cost,
        ended=ended,
        candidates=search.candidates,
        chosen=search.leader,
        steps=search.steps,
        diff=prompt_diff(start, chosen),
        runs=runs,
        held_out=held_out,
        earlier_verdicts=verdicts,
    )


def adopt(
    setup: Setup, search: StoredSearch, chosen: Job, out: str | Path | None
) -> dict[str, Any]:
    """Write the choice to `out`, remember the data that it was chosen on, and say how to use it."""
    is_rewritten = search.choice.instruction is not None
    if search.chosen:
        remember_tuning(chosen.experiment.storage.results, chosen.spec, setup.tuning_data)
    if out:
        tuned_on = setup.tuning_data if search.chosen else TuningData()
        save_output(user_path(out), prompt_text(chosen, None, tuned_on).encode())
        chosen = with_prompt_file(chosen, Path(out), setup.reader)
    experiment = chosen.experiment.with_settings({"period": setup.given_period})
    file = experiment.prompt.template if out or is_rewritten else None
    return {**adoption_of(experiment), "prompt": file}
