"""Search for a better instruction with the gepa library.

gepa picks the instruction to rewrite and the photos to learn from, and keeps a rewrite that beats
its parent on those. All asking, all money and the final choice stay here. It is given no folder,
since it would keep pickles there: a repeated search replays the cached replies instead.
"""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from statistics import fmean
from typing import Any

from ...core import Scored
from ...pipeline.job import Job
from ...scoring.marking import OUTCOMES, Mark
from ...scoring.perturbations import original_id
from .leaks import Labels
from .rewriter import Proposal, Rewriter
from .search import Search
from .split import ids_in
from .stored import Candidate, Ending, Rejection
from .trials import CannotCarryOn

PATIENCE = 8
"""The search ends after so many tries in a row that bring no new best."""
PHOTOS_FOR_FEEDBACK = 6
_MOST_UNUSABLE, _UNHELPFUL_SHOWN = 3, 3
_INSTRUCTION = "instruction"


def feedback_and_validation(clusters: Sequence[str]) -> tuple[Sequence[str], Sequence[str]]:
    """Give a third of the clusters for the rewriter to learn from, and the rest to compare on."""
    return clusters[::3], [name for index, name in enumerate(clusters) if index % 3]


class Rewriting:
    """Rewrites the instruction of a search's leader. It is the adapter that gepa calls."""

    def __init__(
        self,
        search: Search,
        rewriter: Rewriter,
        labels: Labels,
        instruction: str,
        job_with: Callable[[str], Job],
    ) -> None:
        """`instruction` is the leader's, and `job_with` loads the leader's job with another."""
        self._search, self._rewriter, self._labels = search, rewriter, labels
        self._first, self._job_with = instruction, job_with
        self._start = search.jobs[search.leader]
        self._indexes = {instruction: search.leader}
        """The index among the search's candidates of each instruction that was asked."""
        feedback, validation = feedback_and_validation(list(search.split.choosing))
        self._feedback, self._validation = self._photos(feedback), self._photos(validation)
        self._rewrites: list[Candidate] = []
        self._best_merit: float | None = None
        self._tries_since_best = 0
        self._photos_since_try = 0
        """How many feedback photos gepa has looked at since it last asked for a rewrite."""
        self._error: Exception | None = None

    def run(self) -> Ending:
        """Rewrite until that stops helping. Raises SearchStopped if the money or a model fails."""
        import gepa

        optimize: Any = gepa.optimize
        optimize(
            seed_candidate={_INSTRUCTION: self._first},
            trainset=self._feedback,
            valset=self._validation,
            adapter=self,
            reflection_minibatch_size=min(PHOTOS_FOR_FEEDBACK, len(self._feedback)),
            stop_callbacks=self._should_stop,
            logger=self,
            seed=self._start.spec.data.seed,
        )
        if self._error:
            raise self._error
        return "no progress" if self._tries_since_best >= PATIENCE else "no errors"

    def _photos(self, clusters: Sequence[str]) -> list[str]:
        ids, samples = ids_in([self._start], clusters), self._start.dataset.samples
        return [s.id for s in samples if s.id in ids and s.is_tested and not s.fault]

    def _should_stop(self, state: object) -> bool:
        """Tell gepa to stop after an error, or if rewrites no longer help or are not asked for.

        gepa asks for none while the photos that it looks at are all right.
        """
        has_seen_all = self._photos_since_try > 2 * len(self._feedback) + PHOTOS_FOR_FEEDBACK
        return bool(self._error) or self._tries_since_best >= PATIENCE or has_seen_all

    def log(self, message: str) -> None:
        """Keep gepa from printing."""

    def evaluate(
        self, batch: list[str], candidate: Mapping[str, str], capture_traces: bool = False
    ) -> Any:
        """Score an instruction on each photo, by the share of its fields that are right.

        gepa needs a score for each photo, which a metric such as macro F1 does not have. The leader
        is still chosen by the metric.
        """
        import gepa

        index, photos = self._indexes[candidate[_INSTRUCTION]], set(batch)
        job = self._search.jobs[index]
        ids = {s.id for s in job.dataset.samples if (s.parent or s.id) in photos}
        tried, is_validation = self._search.candidates[index], photos == set(self._validation)
        if is_validation:
            tried.rejected = None
        [trial] = self._search.trials.ask([job], ids)
        if is_validation:
            self._search.note_score(index, trial)
            if self._best_merit is None or trial.merit > self._best_merit:
                self._best_merit, self._tries_since_best = trial.merit, 0
                self._search.leader = index
            self._search.note_step("rewriting", self._rewriter.cost_usd)
        elif tried.samples:
            self._photos_since_try += len(batch)
        else:
            tried.rejected = "no better"  # If it did do better, gepa validates it next.
            self._search.has_compared = True
        rows = defaultdict(list)
        for row in trial.samples:
            rows[original_id(row)].append(row)
        return gepa.EvaluationBatch(
            outputs=batch,
            scores=[_share_right(job, rows[photo]) for photo in batch],
            trajectories=[_feedback_on(job, rows[photo]) for photo in batch],
        )

    def make_reflective_dataset(
        self, candidate: object, evaluated: Any, components: object
    ) -> dict[str, list[dict[str, str]]]:
        return {_INSTRUCTION: [{"feedback": line} for line in evaluated.trajectories]}

    def propose_new_texts(
        self,
        candidate: Mapping[str, str],
        reflective_dataset: Mapping[str, Sequence[Mapping[str, str]]],
        components: object,
    ) -> dict[str, str]:
        """Give a new instruction. If there is none to try, give the old one, which gepa drops."""
        feedback = [entry["feedback"] for entry in reflective_dataset[_INSTRUCTION]]
        try:
            new = self._new_instruction(candidate[_INSTRUCTION], feedback)
        except Exception as error:  # noqa: BLE001 (gepa would swallow it, and go on spending)
            self._error, new = error, None
        return {_INSTRUCTION: new or candidate[_INSTRUCTION]}

    def _new_instruction(self, old: str, feedback: Sequence[str]) -> str | None:
        unhelpful = [one.instruction or "" for one in self._rewrites if one.rejected == "no better"]
        proposal = self._rewriter.propose(old, feedback, unhelpful[-_UNHELPFUL_SHOWN:])
        self._tries_since_best, self._photos_since_try = self._tries_since_best + 1, 0
        text, flaw = proposal.instruction, self._flaw_of(proposal)
        rewrite = Candidate(
            name=f"rewrite {len(self._rewrites) + 1}",
            levels=self._search.candidates[self._indexes[self._first]].levels,
            instruction=text,
            rejected=flaw,
        )
        self._rewrites.append(rewrite)
        index = self._search.add(rewrite, None if flaw else self._job_with(text))
        if not flaw:
            self._indexes[text] = index
            return text
        if len(self._indexes) == 1 and len(self._rewrites) == _MOST_UNUSABLE:
            raise CannotCarryOn(
                f"--rewriter {self._rewriter.name}: none of its first {_MOST_UNUSABLE} replies "
                f"could be tried. Name another rewriter. The last ({flaw}) was: {text[:200]}"
            )
        return None

    def _flaw_of(self, proposal: Proposal) -> Rejection | None:
        if proposal.flaw:
            return proposal.flaw
        if self._labels.named_in(proposal.instruction):
            return "names a label"
        return "repeated" if proposal.instruction in self._indexes else None


def _share_right(job: Job, rows: Sequence[Scored]) -> float:
    marks = (mark for row in rows for mark in job.task.marker(row.sample, row.answer).marks)
    return fmean([mark.right for mark in marks if mark.right is not None] or [0])


def _feedback_on(job: Job, rows: Sequence[Scored]) -> str:
    """Say how a photo's answer was marked, in words that hold no name."""
    if not rows:
        return "There was no reply."
    marked = job.task.marker(rows[0].sample, rows[0].answer)
    if marked.outcome in ("invalid", "refused", "truncated"):
        return OUTCOMES[marked.outcome]
    pairs = zip(job.task.marker.fields, marked.marks, strict=True)
    said = [f"{field}: {_in_words(mark)}" for field, mark in pairs if mark.right is not None]
    return "; ".join(said) or OUTCOMES["unlabelled"]


def _in_words(mark: Mark) -> str:
    if mark.right:
        return "right" if mark.said else "rightly left open"
    if not mark.said:
        return "left open, though it can be named"
    return "wrong" if mark.truth else "named, though the organism is new and has no name yet"
