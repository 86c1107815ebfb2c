"""A run as it stands on a leaderboard, with all that must be said beside its name."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import Literal, NamedTuple

from ...runs.caveats import other_model_warnings
from ...runs.consistency import Consistency, consistency_of
from ...runs.documents import PairedChange
from ...runs.run import Run, arms_of
from ...runs.run_settings import settings_of
from ...scoring.scored_samples import ScoredSamples
from .labels import labels

Standing = Literal["best", "tied", "behind", "untested", "partial", ""]
STANDINGS: dict[Standing, str] = {
    "best": "best",
    "tied": "not distinguishable",
    "behind": "behind",
    "untested": "not tested",
    "partial": "partial",
    "": "",
}
"""Each standing as it is shown. A run that is ranked alone has the empty standing."""
MARKS = {
    "partial": "A partial run answered only a part of the test set, and is not ranked.",
    "incomplete": "An incomplete run lacks a few replies, which its scores leave out.",
    "mixed snapshots": "With mixed snapshots, several versions of the model answered in one run.",
    "another model served": "Where another model was served, the scores are not the named one's.",
    "asked again": "A run that asked again got second tries, which biases its scores.",
    "many unread": "Many unread means over a tenth of the replies. They count as misses.",
}
"""Each mark that may follow a run's name, with its explanation."""
_UNREAD = {"invalid": "unreadable", "refused": "refused", "truncated": "cut off"}
_MANY_UNREAD = 0.1


class Entry(NamedTuple):
    """A run on a leaderboard."""

    run: Run
    label: str
    answered: int
    """How many samples of the test set the run has a reply for."""
    unread: dict[str, int]
    """How many of those replies held no answer, by the cause."""
    twins: list[Run]
    """The other runs that differ from it only in their perturbations."""
    standing: Standing = ""
    gap: PairedChange | None = None
    """The run's score minus the best run's."""

    @property
    def marks(self) -> list[str]:
        """Those of the MARKS that apply."""
        run, is_partial = self.run, self.standing == "partial"
        applies = {
            "partial": is_partial,
            "incomplete": not is_partial and run.scores.status != "complete",
            "mixed snapshots": run.mixes_snapshots,
            "another model served": not run.task.extras.strategy
            and other_model_warnings(run.spec.title, run.snapshots),
            "asked again": run.spec.asked_again,
            "many unread": sum(self.unread.values()) > _MANY_UNREAD * self.answered,
        }
        return [mark for mark in MARKS if applies[mark]]

    @property
    def marked_label(self) -> str:
        return with_marks(self.label, self.marks)

    def consistency(self, metric: str) -> list[Consistency]:
        """What each perturbation of the run or its twins does. The first to have one gives it."""
        found: dict[str, Consistency] = {}
        for run in (self.run, *self.twins):
            if run.spec.perturbations:
                [answered], _ = arms_of([run])
                task = run.task.with_usable_metrics
                for one in consistency_of(task, ScoredSamples(answered), metric):
                    found.setdefault(one["perturbation"], one)
        return list(found.values())


def with_marks(label: str, marks: Sequence[str]) -> str:
    return f"{label} ({', '.join(marks)})" if marks else label


def reading_texts(answered: int, unread: dict[str, int]) -> tuple[str, str]:
    """Write how many replies a run has and, if some held no answer, how many of them did."""
    if not unread:
        return f"{answered:,}", ""
    causes = ", ".join(f"{count:,} {cause}" for cause, count in unread.items())
    return f"{answered - sum(unread.values()):,} read", causes


def entries_of(runs: Sequence[Run]) -> list[Entry]:
    """Make an Entry for each run, except one that only adds perturbations to another.

    Such a run has the other's scores, and would be its rival.
    """
    alike = defaultdict(list)
    for run in runs:
        alike[repr(settings_of(run) | {"perturbations": None})].append(run)
    twins: dict[Run, list[Run]] = {run: [] for run in runs}
    for group in alike.values():
        lead = max(group, key=lambda run: (len(answered_ids(run)), not run.spec.perturbations))
        for run in group:
            if run is not lead and (run.spec.perturbations or lead.spec.perturbations):
                twins[lead].append(run)
                del twins[run]
    named = zip(twins, labels(list(twins), ignored=["perturbations"]), strict=True)
    return [
        Entry(run, label, len(answered_ids(run)), _unread(run), twins[run]) for run, label in named
    ]


def answered_ids(run: Run) -> set[str]:
    pairs = zip(run.samples, run.records, strict=True)
    return {s.id for s, record in pairs if s.is_tested and record["status"] != "failed"}


def _unread(run: Run) -> dict[str, int]:
    pairs = zip(run.samples, run.records, strict=True)
    statuses = Counter(record["status"] for sample, record in pairs if sample.is_tested)
    return {cause: statuses[status] for status, cause in _UNREAD.items() if statuses[status]}
