"""What a reader must know before trusting a run's scores."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping

from ..catalog import Task
from ..core import Failure, Params, counted, some_of
from ..parsing import MAX_REPLY_CHARS
from ..stats import Statistic, Undefined
from .ledger import Ledger

_MOST_CAUSES = 5


def caveats(ledger: Ledger, task: Task, params: Params) -> list[str]:
    """A warning for each kind of reply that was missing, unreadable or in doubt."""
    return [
        *_failures(ledger.failures),
        *_misses(ledger.statuses + ledger.flaws, task, params),
        *_odd_endings(ledger.odd_endings),
        *_mixed_models(ledger.served),
        *_ambiguous_names(sorted(ledger.ambiguous)),
    ]


def undefined_scores(scores: Mapping[str, Statistic]) -> list[str]:
    by_reason: defaultdict[str, list[str]] = defaultdict(list)
    for name, score in scores.items():
        if isinstance(score, Undefined):
            by_reason[score.reason].append(name)
    return [f"Undefined, since {reason}: {some_of(names)}." for reason, names in by_reason.items()]


def _failures(failures: dict[str, Failure]) -> list[str]:
    by_cause: defaultdict[str, list[str]] = defaultdict(list)
    for sample, failure in failures.items():
        if failure.kind in ("rejected", "transient"):
            by_cause[failure.message].append(sample)
    causes = sorted(by_cause.items(), key=lambda cause: -len(cause[1]))
    said = [
        f"Failed: {cause.rstrip('.')}: {some_of(ids, 2 if len(ids[0]) > 50 else 5)}."
        for cause, ids in causes[:_MOST_CAUSES]
    ]
    if others := [name for _, ids in causes[_MOST_CAUSES:] for name in ids]:
        said.append(f"Failed for other reasons, given in records.parquet: {some_of(others)}.")
    return said


def _misses(tally: Counter[str], task: Task, params: Params) -> Iterator[str]:
    if tally["unrated"] and task.switches.gives_confidence:
        unrated = counted(tally["unrated"], "reply", "replies")
        yield f"Left out of the confidence scores: {unrated} without one."
    if not params.logprobs:
        del tally["bare"]
    fate = "Left ungraded" if task.answer.grades_a_run else "Counted as misses"
    messages = {
        "truncated": f"cut off at {params.max_tokens:,} tokens. Raise --max-tokens.",
        "refused": "refused or filtered.",
        "invalid": "empty or unreadable. records.parquet holds the text.",
        "bare": "without the log-probabilities that were asked for. Pass --set score=stated.",
        "long": f"over the limit of {MAX_REPLY_CHARS:,} characters, and not read.",
        "partial": "readable only in part, for the parts that are not.",
    }
    for kind, message in messages.items():
        if tally[kind]:
            yield f"{fate}: {counted(tally[kind], 'reply', 'replies')} {message}"


def _odd_endings(odd: Counter[str]) -> list[str]:
    if not odd:
        return []
    number = counted(odd.total(), "reply", "replies")
    return [f"Read as complete: {number} with an unfamiliar stop reason ({some_of(odd)})."]


def _mixed_models(served: Counter[str]) -> list[str]:
    if len(served) < 2:
        return []
    shares = some_of([f"{model} ({count:,})" for model, count in served.most_common()])
    return [
        f"MIXED MODEL VERSIONS: these scores pool replies from {shares}. To score one version, "
        "name a dated snapshot or start a new --period."
    ]


def _ambiguous_names(names: list[str]) -> list[str]:
    doubt = f"{counted(len(names), 'name')}: {some_of(names, 20)}"
    return [f"Left as written, since the checklist leaves in doubt {doubt}."] if names else []
