"""Run a search to its choice, and store that choice."""

from datetime import UTC, datetime
from functools import partial

from ...core import digest
from ...pipeline.dispatcher import Dispatcher
from ...pipeline.job import Job
from ...prompting.prompt import Rewrite
from .instruction import (
    instruction_of,
    prompt_diff,
    prompt_text,
    replaced_text,
    save_candidate,
    with_prompt_file,
)
from .leaks import Labels
from .reserve import Reserve
from .rewriter import Rewriter
from .rewriting import Rewriting
from .search import Search
from .setup import Setup
from .stored import Candidate, Ending, StoredSearch, stored_searches
from .trials import OutOfMoney, Trials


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
    try:
        search.race()
        ended = _rewrite(setup, search, setup.rewriter) if setup.rewriter else "race"
    except OutOfMoney:
        if not search.has_compared:
            raise
        ended = "cap"
    stored = _record_of(setup, search, ended, earlier)
    setup.folder.write_search(stored)
    return stored


def _rewrite(setup: Setup, search: Search, rewriter: Rewriter) -> Ending:
    leader = search.jobs[search.leader]
    labels = Labels(leader)
    job_with = partial(_rewritten, setup, leader, replaced_text(leader, labels))
    return Rewriting(search, rewriter, labels, instruction_of(leader, labels), job_with).run()


def _rewritten(setup: Setup, cell: Job, old: str, new: str) -> Job:
    text = prompt_text(cell, Rewrite(new, old), setup.tuning_data)
    return with_prompt_file(cell, save_candidate(text, setup.folder.path), setup.reader)


def job_of(setup: Setup, candidate: Candidate) -> Job:
    cell = setup.cells[setup.levels.index(candidate.levels)]
    if candidate.instruction is None:
        return cell
    return _rewritten(setup, cell, replaced_text(cell, Labels(cell)), candidate.instruction)


def _record_of(
    setup: Setup, search: Search, ended: Ending, earlier: StoredSearch | None
) -> StoredSearch:
    start, chosen = setup.cells[0], search.jobs[search.leader]
    runs = [job.spec.name for job in setup.held_out_jobs(chosen)]
    data = digest(start.spec.data.source)[:12]
    others = stored_searches(start.experiment.storage.results)
    others.pop(setup.folder, None)
    verdicts = sum((one.data, one.backend) == (data, start.spec.model) for one in others.values())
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
        data=data,
        earlier_verdicts=verdicts,
    )
