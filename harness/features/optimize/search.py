"""The state of a prompt search: what has been tried, and what leads."""

from collections.abc import Sequence
from typing import Literal

from ...dispatch.spending import total
from ...pipeline.job import Job
from ..ablate.design import Cell
from .race import race
from .split import Split, ids_in
from .stored import Candidate, Step
from .trials import Trial, Trials


class Search:
    """Holds the candidates of one search, by index. They begin with the cells, the start first."""

    def __init__(
        self, levels: Sequence[Cell], cells: Sequence[Job], split: Split, trials: Trials
    ) -> None:
        self.split, self.trials = split, trials
        self.candidates = [Candidate(name=_name_of(cell), levels=cell) for cell in levels]
        self.jobs = dict(enumerate(cells))
        """The job of each candidate that can be asked."""
        self.leader = 0
        self.steps: list[Step] = []
        self.has_compared = False
        """True once some candidate has been scored against another."""

    def race(self) -> None:
        """Race the cells. If the money runs out, the best of the last whole round leads."""
        for standing in race(list(self.jobs), self.split.choosing, self._merits_of):
            self.leader, self.has_compared = standing[0], True
            self.note_step("race")

    def _merits_of(self, indexes: Sequence[int], clusters: Sequence[str]) -> list[float]:
        jobs = [self.jobs[index] for index in indexes]
        trials = self.trials.ask(jobs, ids_in(jobs, clusters))
        for index, trial in zip(indexes, trials, strict=True):
            self.note_score(index, trial)
        return [trial.merit for trial in trials]

    def add(self, candidate: Candidate, job: Job | None) -> int:
        """Add a candidate, and give its index."""
        index = len(self.candidates)
        self.candidates.append(candidate)
        if job:
            self.jobs[index] = job
        return index

    def note_score(self, index: int, trial: Trial) -> None:
        candidate = self.candidates[index]
        candidate.score, candidate.samples = trial.score, len(trial.samples.rows)

    def note_step(self, stage: Literal["race", "rewriting"], other_usd: float | None = 0) -> None:
        """Record the leader and the cost so far. `other_usd` is what the rewriter has cost."""
        leader = self.candidates[self.leader]
        step = Step(
            stage=stage,
            replies=self.trials.replies,
            cost_usd=total([self.trials.cost_usd, other_usd]),
            leader=leader.name,
            score=leader.score,
            samples=leader.samples,
        )
        self.steps.append(step)


def _name_of(cell: Cell) -> str:
    return " ".join(f"{factor}={level}" for factor, level in cell.items()) or "the starting prompt"
