"""What a reader must know before trusting a run's scores."""

from collections import Counter, defaultdict
from collections.abc import Sequence

from ..core import Answer, Failure, Record, counted, some_of
from ..parsing import MAX_REPLY_CHARS
from ..runs import Spec

_MOST_CAUSES = 5
_ENDINGS = ("stop", "eos", "eos_token", "end_turn", "stop_sequence", "completed")


def caveats(records: Sequence[Record], served: Counter[str], spec: Spec) -> list[str]:
    return [
        *_failures(records),
        *_misses(records, spec),
        *_odd_endings(records),
        *_mixed_models(served),
    ]


def _failures(records: Sequence[Record]) -> list[str]:
    by_cause: defaultdict[str, list[str]] = defaultdict(list)
    for record in records:
        if isinstance(record.result, Failure) and record.result.kind in ("rejected", "transient"):
            by_cause[record.result.message].append(record.sample.id)
    causes = sorted(by_cause.items(), key=lambda cause: -len(cause[1]))
    said = [
        f"Failed: {cause.rstrip('.')}: {some_of(ids, 2 if len(ids[0]) > 50 else 5)}."
        for cause, ids in causes[:_MOST_CAUSES]
    ]
    if others := [name for _, ids in causes[_MOST_CAUSES:] for name in ids]:
        said.append(f"Failed for other reasons, given in records.parquet: {some_of(others)}.")
    return said


def _misses(records: Sequence[Record], spec: Spec) -> list[str]:
    answered = [(r, r.result) for r in records if isinstance(r.result, Answer)]
    tally: Counter[str] = Counter(answer.status for _, answer in answered)
    tally["partial"] = sum(
        answer.status == "answered" and any(f.status == "invalid" for f in answer.fields.values())
        for _, answer in answered
    )
    tally["long"] = sum(len(r.replies[-1].text) > MAX_REPLY_CHARS for r, _ in answered)
    if spec.params.logprobs:
        tally["bare"] = sum(not record.replies[-1].logprobs for record, _ in answered)
    if spec.params.token_logprobs or spec.prompt.levels.get("confidence") == "stated":
        named = ([f for f in answer.fields.values() if f.value] for _, answer in answered)
        tally["unrated"] = sum(any(f.confidence is None for f in fields) for fields in named)
    unrated = counted(tally["unrated"], "reply", "replies")
    left_out = [f"Left out of the confidence scores: {unrated} without one."] * bool(
        tally["unrated"]
    )
    # A judge's unreadable verdict is missing; for everyone else it is wrong.
    fate = "Left ungraded" if spec.manifest["answer"] == "grades" else "Counted as misses"
    messages = {
        "truncated": f"cut off at {spec.params.max_tokens:,} tokens. Raise --max-tokens.",
        "refused": "refused or filtered.",
        "invalid": "empty or unreadable. records.parquet holds the text.",
        "bare": "without the log-probabilities that were asked for. Pass --set score=stated.",
        "long": f"over the limit of {MAX_REPLY_CHARS:,} characters, and not read.",
        "partial": "readable only in part, for the parts that are not.",
    }
    return left_out + [
        f"{fate}: {counted(tally[kind], 'reply', 'replies')} {message}"
        for kind, message in messages.items()
        if tally[kind]
    ]


def _odd_endings(records: Sequence[Record]) -> list[str]:
    replies = (reply for record in records for reply in record.replies if reply.stop == "end")
    odd = Counter(
        r.native_stop for r in replies if (r.native_stop or "stop").lower() not in _ENDINGS
    )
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
