"""Tally a run's records, and warn of what a reader must know before trusting its scores."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

from ..backends.pricing.model_facts import is_another_model
from ..catalog.task import Task
from ..core import (
    OUT_OF_TURNS,
    TOOL_FAILED,
    Answer,
    Failure,
    Params,
    Record,
    Reply,
    Sample,
    Scored,
    counted,
    ending_of,
    is_complete_reply,
    some_of,
)
from ..parsing.format import MAX_REPLY_CHARS
from ..parsing.tool_calls import UNPARSED_CALL
from ..stats.official import Undefined
from ..stats.statistics import Statistic
from ..strategies.replay import BROKE_OFF, NEVER_ASKED
from .unreadable_replies import UnreadableReplies

_MAX_CAUSES = 5


class RecordTally:
    """What scoring keeps of a run's records: rows for the metrics, and counts for the warnings.

    The replies are not kept, because they may not fit in memory.
    """

    def __init__(
        self,
        task: Task,
        params: Params,
        full_record: Callable[[Record], Mapping[str, Any]] | None = None,
    ) -> None:
        """`full_record` gives a record with all its columns, if a user's metric needs those."""
        self._full_record = full_record
        self.rows: list[Scored] = []
        self.statuses: Counter[str] = Counter()
        self.problems: Counter[str] = Counter()
        self.served_models: Counter[str] = Counter()
        """The number of replies from each model version."""
        self.unknown_stop_reasons: Counter[str] = Counter()
        self.failures: dict[str, Failure] = {}
        """The failure of each sample that was tried and got no reply."""
        self.unreadable = {"invalid": UnreadableReplies(), "partial": UnreadableReplies()}
        self.replies_read = 0
        self.first_tries = 0
        self.stopped_early = False
        """True if the run stopped before every sample was tried."""
        self.ambiguous_names: set[str] = set()
        self.tool_failures: list[str] = []
        self.cost_usd: float | None = 0.0
        self._counted_keys: set[int] = set()
        self._task = task
        self._wants_logprobs = params.logprobs
        self._wants_confidence = task.switches.gives_confidence

    def add_each(self, records: Iterable[Record]) -> Iterator[Record]:
        """Pass the records on, and tally each one on the way."""
        for record in records:
            self.statuses[record.status] += 1
            self.replies_read += sum(map(is_complete_reply, record.replies))
            if record.sample.tags:
                self.ambiguous_names.update(record.sample.name_notes.get("ambiguous", ()))
            for key, reply in zip(record.keys, record.replies, strict=False):
                self._note_reply(key, reply)
            if isinstance(result := record.result, Answer):
                row = Scored(record.sample, result, self._task.excerpt(record.text))
                if self._full_record:
                    row = row._replace(record=self._full_record(record))
                self.rows.append(row)
                self._note_problems(result, record)
            else:
                self.stopped_early |= result.kind in ("unasked", "fatal")
                if result.kind != "unasked":
                    self.failures[record.sample.id] = result
            yield record

    def note_tool_failures(self, stored: Iterable[Reply]) -> None:
        self.tool_failures = [reply.text for reply in stored if reply.native_stop == TOOL_FAILED]

    def note_first_tries(self, stored: Iterable[Reply]) -> None:
        """Count the stored replies that a second try may have replaced."""
        self.first_tries = sum(not is_complete_reply(reply) for reply in stored)

    def _note_reply(self, key: str, reply: Reply) -> None:
        if reply.model:
            self.served_models[reply.model] += 1
        if reply.cost_usd is None or self.cost_usd is None:
            self.cost_usd = None
        elif reply.cost_usd and hash(key) not in self._counted_keys:
            # Samples may share a reply, which was paid for only once.
            self._counted_keys.add(hash(key))
            self.cost_usd += reply.cost_usd

    def _note_problems(self, answer: Answer, record: Record) -> None:
        problems, last = self.problems, record.replies[-1]
        status, ending = answer.status, ending_of(last.native_stop)
        if status == "answered" and ending == "unknown":
            self.unknown_stop_reasons[str(last.native_stop)] += 1
        if status == "truncated" and OUT_OF_TURNS in answer.rule:
            problems[OUT_OF_TURNS] += 1
        elif status == "truncated" and (ending == "other limit" or BROKE_OFF in answer.rule):
            problems[BROKE_OFF] += 1
        elif NEVER_ASKED in answer.rule:
            problems[NEVER_ASKED] += 1
        elif UNPARSED_CALL in answer.rule:
            problems[UNPARSED_CALL] += 1
        elif status == "invalid":
            problems["only thoughts"] += bool(last.thoughts and not last.text.strip())
            self.unreadable["invalid"].add(record.sample.id, answer, last.text)
        elif status == "answered" and self._has_unreadable_field(answer, record.sample):
            problems["partial"] += 1
            self.unreadable["partial"].add(record.sample.id, answer, last.text)
        if len(last.text) > MAX_REPLY_CHARS:
            problems["too long"] += 1
        if self._wants_logprobs and not last.logprobs:
            problems["no logprobs"] += 1
        if self._wants_confidence:
            problems["no confidence"] += any(
                f.value and f.confidence is None for f in answer.fields.values()
            )

    def _has_unreadable_field(self, answer: Answer, sample: Sample) -> bool:
        """Whether a scored field is unreadable. A known specimen is scored at labelled ranks."""
        unreadable = [name for name, field in answer.fields.items() if field.status == "invalid"]
        if not unreadable or not self._task.answer.holds_lineage or sample.split == "novel":
            return bool(unreadable)
        return any(map(self._task.answer.expected(sample.target).get, unreadable))


def caveats(tally: RecordTally, task: Task, max_tokens: int) -> list[str]:
    """A warning for each kind of reply that was missing, unreadable, doubtful or cut off."""
    return [
        *filter(None, [no_answers_warning(tally.statuses)]),
        *_failures(tally.failures),
        *_misses(tally, task, max_tokens),
        *_failed_tools(tally.tool_failures),
        *_never_asked(tally.problems[NEVER_ASKED]),
        *_unknown_stop_reasons(tally.unknown_stop_reasons),
        # A user's strategy may ask several models on purpose.
        *([] if task.extras.strategy else _mixed_models(tally.served_models)),
        *_ambiguous_names(sorted(tally.ambiguous_names)),
    ]


def unscored_turn_warnings(tally: RecordTally, stored: int) -> list[str]:
    """For a run of several turns, a warning if its journal holds more replies than were read."""
    if (left := stored - tally.first_tries - tally.replies_read) <= 0:
        return []
    return [
        f"Not scored: {counted(left, 'reply', 'replies')} to later turns, since this version reads "
        "no name in a turn before them. journal.jsonl still holds them."
    ]


def no_answers_warning(counts: Mapping[str, Any]) -> str | None:
    """The sentence to show in place of a score, if there were replies and none held an answer."""
    kinds = [kind for kind in ("truncated", "refused", "invalid") if counts[kind]]
    if counts["answered"] or not kinds:
        return None
    statuses = ", ".join(f"{counts[kind]:,} {kind}" for kind in kinds)
    return f"Nothing was read ({statuses}), so the scores say nothing of what the model knows."


def undefined_score_warnings(scores: Mapping[str, Statistic]) -> list[str]:
    """A warning for each reason that some scores are undefined."""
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
    warnings = [
        f"Failed: {cause.rstrip('.')}: {some_of(ids, 2 if len(ids[0]) > 50 else 5)}."
        for cause, ids in causes[:_MAX_CAUSES]
    ]
    if others := [name for _, ids in causes[_MAX_CAUSES:] for name in ids]:
        warnings.append(f"Failed for other reasons, given in records.parquet: {some_of(others)}.")
    return warnings


def _misses(tally: RecordTally, task: Task, max_tokens: int) -> Iterator[str]:
    counts = tally.statuses + tally.problems
    counts["truncated"] -= counts[OUT_OF_TURNS] + counts[BROKE_OFF]
    consequence = _consequence_of_misses(task)
    if counts[OUT_OF_TURNS]:
        yield (
            f"{consequence}, among the truncated: {counted(counts[OUT_OF_TURNS], 'sample')} ran "
            f"out of turns. Raise --max-turns from {task.extras.max_turns}, which buys only "
            "the rest."
        )
    if counts["no confidence"] and task.loader.gives_labels:
        unrated = counted(counts["no confidence"], "reply", "replies")
        yield f"Left out of the confidence scores: {unrated} without one."
    messages = {
        "truncated": f"cut off at {max_tokens:,} tokens. Raise --max-tokens, which buys only these "
        "again.",
        BROKE_OFF: "that the server ended early, at a limit of its own such as its context window, "
        "or for an unknown reason. They are among the truncated.",
        "refused": "refused or filtered.",
        "invalid": "empty or unreadable. records.parquet holds the text.",
        "only thoughts": "of those with only thoughts and no answer. The records' column "
        "`thoughts` holds them. Check the server's reasoning parser, or pass --thinking off.",
        UNPARSED_CALL: "with a tool call in the text, and no answer after it. Check the server's "
        "tool parser, such as vLLM's --tool-call-parser, and then pass a new --period.",
        "no logprobs": "without the log-probabilities that were asked for. "
        "Pass --set score=stated.",
        "too long": f"over the limit of {MAX_REPLY_CHARS:,} characters, and not read.",
        "partial": "readable only in part, for the parts that are not.",
    }
    for kind, message in messages.items():
        if counts[kind]:
            shapes = tally.unreadable[kind].describe() if kind in tally.unreadable else ""
            replies = counted(counts[kind], "reply", "replies")
            yield f"{consequence}: {replies} {message} {shapes}".strip()


def _consequence_of_misses(task: Task) -> str:
    if task.answer.grades_a_run:
        return "Left ungraded"
    return "Counted as misses" if task.loader.gives_labels else "Left without a name"


def _failed_tools(errors: list[str]) -> list[str]:
    if not errors:
        return []
    return [
        f"{counted(len(errors), 'call')} of a tool raised an exception, and the model was told so "
        f"({errors[0][:200]}). If that was a passing fault, delete the run's folder and repeat the "
        "command, which buys only the turns after it."
    ]


def _never_asked(samples: int) -> list[str]:
    if not samples:
        return []
    return [
        f"For {counted(samples, 'sample')}, this version would ask a further turn that the run "
        "never made, as happens when a reply that ended the dialogue can now be read. The earlier "
        "turns are scored, and the rest count as misses. Repeat the command, in the same --period, "
        "to buy only the missing turns."
    ]


def _unknown_stop_reasons(reasons: Counter[str]) -> list[str]:
    if not reasons:
        return []
    number = counted(reasons.total(), "reply", "replies")
    return [f"Read as complete: {number} with an unfamiliar stop reason ({some_of(reasons)})."]


def _mixed_models(served: Counter[str]) -> list[str]:
    if len(served) < 2:
        return []
    shares = some_of([f"{model} ({count:,})" for model, count in served.most_common()])
    return [
        f"MIXED SNAPSHOTS: these scores pool replies from {shares}. To score just one, "
        "name a dated snapshot or start a new --period."
    ]


def other_model_warnings(asked: str, served: Iterable[str]) -> list[str]:
    """A warning if the provider answered with another model than the one that was asked for."""
    if not (others := [name for name in served if is_another_model(asked, name)]):
        return []
    return [
        f"ANOTHER MODEL: {asked} was asked, but the provider served {some_of(others)}. These are "
        f"not {asked}'s scores, and their cost may differ. It may be retired."
    ]


def _ambiguous_names(names: list[str]) -> list[str]:
    if not names:
        return []
    doubt = f"{counted(len(names), 'name')}: {some_of(names, 20)}"
    return [f"Left as written, since the checklist leaves in doubt {doubt}."]
