"""The state of a prompt search: what has been tried, and what leads."""

from collections.abc import Sequence
from typing import Literal

from ...dispatch.spending import total
from ...pipeline.job import Job
from ..ablate.design import Cell
from .race import race
from .split import Split, ids_in
from .stored import NO_BETTER, Candidate, Step
from .trials import Trial, Trials


class Search:
    """Candidates are known by their place. The cells come first, and the first is the start."""

    def __init__(
        self, levels: Sequence[Cell], cells: Sequence[Job], split: Split, trials: Trials
    ) -> None:
        self.split, self.trials = split, trials
        self.candidates = [Candidate(name=_name_of(cell), levels=cell) for cell in levels]
        self.jobs = dict(enumerate(cells))
        """The job of each candidate that can be asked."""
        self.leader = 0
        self.steps: list[Step] = []

    @property
    def has_compared(self) -> bool:
        """True once some candidate has been scored against another."""
        return any(one.samples or one.rejected == NO_BETTER for one in self.candidates[1:])

    def race(self) -> None:
        """Race the cells. If the money runs out, the best of the last whole round leads."""
        for standing in race(list(self.jobs), self.split.choosing, self._merits_of):
            self.leader = standing[0]
            self.note_step("race")

    def _merits_of(self, places: Sequence[int], clusters: Sequence[str]) -> list[float]:
        jobs = [self.jobs[place] for place in places]
        trials = self.trials.ask(jobs, ids_in(jobs, clusters))
        for place, trial in zip(places, trials, strict=True):
            self.note_score(place, trial)
        return [trial.merit for trial in trials]

    def add(self, candidate: Candidate, job: Job | None) -> int:
        """Add a candidate, and give its place."""
        place = len(self.candidates)
        self.candidates.append(candidate)
        if job:
            self.jobs[place] = job
        return place

    def note_score(self, place: int, trial: Trial) -> None:
        candidate = self.candidates[place]
        candidate.score, candidate.samples = trial.score, len(trial.samples.rows)
        candidate.rejected = None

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
