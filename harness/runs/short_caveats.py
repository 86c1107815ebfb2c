"""The caveats of a few words that follow a run's name into every table and figure."""

from collections import Counter
from collections.abc import Iterable, Sequence

from .caveats import other_model_warnings
from .run import Run

CAVEATS = {
    "partial": "A partial run answered only a part of the test set, and is not ranked.",
    "incomplete": "An incomplete run lacks some replies, which its scores leave out.",
    "mixed snapshots": "With mixed snapshots, several versions of the model answered in one run.",
    "another model served": "Where another model was served, the scores are not the named one's.",
    "asked again": "A run that asked again got second tries, which biases its scores.",
    "many unread": (
        "With many unread, over 10% of the replies were unreadable, refused or cut off. They count "
        "as misses."
    ),
}
"""Each caveat, with the sentence that explains it in a caption."""
UNREAD = {"invalid": "unreadable", "refused": "refused", "truncated": "cut off"}
"""Each status of a reply that holds no answer, with the word for it."""
MANY_UNREAD = 0.1


def statuses_of(run: Run, perturbation: str | None = None) -> Counter[str]:
    """Count the statuses of a run's samples under one perturbation, or else of its test set."""
    return Counter(
        record["status"]
        for sample, record in zip(run.samples, run.records, strict=True)
        if (sample.variant == perturbation if perturbation else sample.is_tested)
    )


def caveats_of(run: Run) -> list[str]:
    """List the CAVEATS that apply to a run. Only a leaderboard can tell that it is partial."""
    statuses = statuses_of(run)
    unread, replies = sum(statuses[one] for one in UNREAD), statuses.total() - statuses["failed"]
    applies = {
        "incomplete": run.scores.status != "complete",
        "mixed snapshots": run.mixes_snapshots,
        "another model served": not run.task.extras.strategy
        and other_model_warnings(run.spec.title, run.snapshots),
        "asked again": run.spec.asked_again,
        "many unread": unread > MANY_UNREAD * replies,
    }
    return [caveat for caveat, is_so in applies.items() if is_so]


def meanings_of(caveats: Iterable[str]) -> list[str]:
    """Give the sentence that explains each of these caveats, once."""
    given = set(caveats)
    return [sentence for caveat, sentence in CAVEATS.items() if caveat in given]


def with_caveats(label: str, caveats: Sequence[str]) -> str:
    return f"{label} ({', '.join(caveats)})" if caveats else label
