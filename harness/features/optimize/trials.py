"""Try prompts on the clusters that choose, while the verdict's money is kept back."""

import math
from collections.abc import Sequence, Set
from pathlib import Path
from typing import NamedTuple

from ...core import dollars
from ...dispatch.spending import total
from ...pipeline.dispatcher import Dispatcher
from ...pipeline.job import Job
from ...runs.documents import finite
from ...runs.run import Run
from ...scoring.comparison import paired_samples
from ...scoring.perturbations import all_scores
from ...scoring.scored_samples import ScoredSamples
from .reserve import Reserve
from .split import Split, ids_in


class SearchStopped(Exception):  # noqa: N818 (it is how a search ends, and not always an error)
    """The search cannot go on. What it has bought is kept."""


class CannotCarryOn(SearchStopped):
    """The same command would stop in the same way."""


class OutOfMoney(CannotCarryOn):
    """Only the verdict's money is left."""


class Trial(NamedTuple):
    """How one prompt did on some samples."""

    samples: ScoredSamples
    score: float | None
    merit: float
    """The score, turned so that higher is better. An undefined score is the lowest."""


class _Used(NamedTuple):
    """The samples that a job has been asked about, and what their replies cost when bought."""

    ids: frozenset[str] = frozenset()
    cost_usd: float | None = 0.0


class Trials:
    """Asks any job about samples of the choosing clusters, as a run in the search's folder."""

    def __init__(
        self, dispatcher: Dispatcher, reserve: Reserve, split: Split, metric: str, folder: Path
    ) -> None:
        self._dispatcher, self._reserve, self._split = dispatcher, reserve, split
        self._metric, self._folder = metric, folder
        self._parts: dict[str, Job] = {}
        """By a job's name, the same job on the choosing clusters alone."""
        self._used: dict[Job, _Used] = {}
        self._last_failure = ""

    @property
    def replies(self) -> int:
        """How many samples' replies the search has used, whether bought now or earlier."""
        return sum(len(used.ids) for used in self._used.values())

    @property
    def cost_usd(self) -> float | None:
        """What those replies cost when they were bought."""
        usd: float | None = total([used.cost_usd for used in self._used.values()])
        return usd

    def ask(self, jobs: Sequence[Job], ids: Set[str]) -> list[Trial]:
        """Score each job on those of the samples that all the jobs answer."""
        if self._reserve.is_a_guess and not jobs[0].experiment.cost.batch:
            # A model that reasons may cost ten times its estimate, which one reply will show.
            self._answers(jobs, {min(ids)})
        paired = paired_samples([answers.rows for answers in self._answers(jobs, ids)])
        asked = min(sum(s.id in ids and not s.fault for s in job.dataset.samples) for job in jobs)
        if len(paired[0].rows) < asked / 2:
            raise SearchStopped(f"Most of the samples got no reply. {self._last_failure}".strip())
        return [self._trial(job, samples) for job, samples in zip(jobs, paired, strict=True)]

    def _trial(self, job: Job, samples: ScoredSamples) -> Trial:
        found = all_scores(job.task.scorers, samples, self._metric).get(self._metric)
        if not found or (score := finite(found.value())) is None:
            return Trial(samples, None, -math.inf)
        return Trial(samples, score, job.task.oriented_score(self._metric, score))

    def _answers(self, jobs: Sequence[Job], ids: Set[str]) -> list[ScoredSamples]:
        by_part = {self._part_of(job): job for job in jobs}
        runs = dict(zip(by_part, self._dispatcher.ask(list(by_part), ids), strict=False))
        if self._dispatcher.is_interrupted:
            raise KeyboardInterrupt
        self._last_failure = ""
        answers = {part: self._score(by_part[part], part, run, ids) for part, run in runs.items()}
        self._dispatcher.keep_back(self._reserve.usd)
        if self._dispatcher.is_out_of_money:
            raise OutOfMoney(
                "--max-cost is too small, since the replies cost more than was estimated. The "
                f"verdict needs {dollars(self._reserve.usd)}, which leaves too little to compare "
                "two prompts. Raise it by half."
            )
        if reason := next(filter(None, (run.info.stopped for run in runs.values())), None):
            raise SearchStopped(reason)
        return [answers[self._part_of(job)] for job in jobs]

    def _score(self, job: Job, part: Job, run: Run, ids: Set[str]) -> ScoredSamples:
        """Score all that the job has been asked, to note its cost, and give the rows of `ids`."""
        scored = run.score(self._used.get(part, _Used()).ids | ids)
        answered = frozenset(row.sample.id for row in scored.samples)
        self._used[part] = _Used(answered, scored.scores.cost_usd)
        self._last_failure = next(iter(scored.failures.values()), self._last_failure)
        if answered and scored.scores.cost_usd is not None:
            self._reserve.learn(job, scored.scores.cost_usd / len(answered))
        return scored.samples.where(lambda row: row.sample.id in ids)

    def _part_of(self, job: Job) -> Job:
        if job.spec.name not in self._parts:
            ids = ids_in([job], self._split.choosing)
            self._parts[job.spec.name] = job.on_samples(ids, self._folder)
        return self._parts[job.spec.name]
