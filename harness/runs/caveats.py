"""Tally a run's records, and say what a reader must know before trusting its scores."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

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
    is_plainly_whole,
    some_of,
)
from ..parsing.format import MAX_REPLY_CHARS
from ..parsing.tool_calls import UNPARSED_CALL
from ..stats.official import Undefined
from ..stats.statistics import Statistic
from ..strategies.replay import BROKE_OFF, NEVER_ASKED
from .unread import Unread

_MOST_CAUSES = 5


class Ledger:
    """The rows that metrics need and the tallies that warnings need, without the replies."""

    def __init__(
        self, task: Task, params: Params, whole: Callable[[Record], Mapping[str, Any]] | None = None
    ) -> None:
        """`whole` gives the record that a metric needs, if one does."""
        self._whole = whole
        self.rows: list[Scored] = []
        self.statuses: Counter[str] = Counter()
        self.flaws: Counter[str] = Counter()
        self.served: Counter[str] = Counter()
        self.odd_endings: Counter[str] = Counter()
        self.failures: dict[str, Failure] = {}
        """By sample, of those that were tried."""
        self.unread = {"invalid": Unread(), "partial": Unread()}
        self.replies_read = self.first_tries = 0
        self.cut_short = False
        self.ambiguous: set[str] = set()
        self.tool_failures: list[str] = []
        self.cost_usd: float | None = 0.0
        self._paid: set[int] = set()
        self._task = task
        self._wants_logprobs = params.logprobs
        self._wants_confidence = task.switches.gives_confidence

    def noting(self, records: Iterable[Record]) -> Iterator[Record]:
        for record in records:
            self.statuses[record.status] += 1
            self.replies_read += sum(map(is_plainly_whole, record.replies))
            if record.sample.tags:
                self.ambiguous.update(record.sample.name_notes.get("ambiguous", ()))
            for key, reply in zip(record.keys, record.replies, strict=False):
                self._note_reply(key, reply)
            if isinstance(result := record.result, Answer):
                row = Scored(record.sample, result, self._task.excerpt(record.text))
                self.rows.append(row._replace(record=self._whole(record)) if self._whole else row)
                self._note_flaws(result, record)
            else:
                self.cut_short |= result.kind in ("unasked", "fatal")
                if result.kind != "unasked":
                    self.failures[record.sample.id] = result
            yield record

    def note_tool_failures(self, stored: Iterable[Reply]) -> None:
        self.tool_failures = [reply.text for reply in stored if reply.native_stop == TOOL_FAILED]

    def note_first_tries(self, stored: Iterable[Reply]) -> None:
        """Count the stored replies that a second try may have taken the place of."""
        self.first_tries = sum(not is_plainly_whole(reply) for reply in stored)

    def _note_reply(self, key: str, reply: Reply) -> None:
        if reply.model:
            self.served[reply.model] += 1
        if reply.cost_usd is None or self.cost_usd is None:
            self.cost_usd = None
        elif reply.cost_usd and hash(key) not in self._paid:  # Samples may share a reply.
            self._paid.add(hash(key))
            self.cost_usd += reply.cost_usd

    def _note_flaws(self, answer: Answer, record: Record) -> None:
        flaws, last = self.flaws, record.replies[-1]
        ending = ending_of(last.native_stop)
        if answer.status == "answered" and ending == "unknown":
            self.odd_endings[str(last.native_stop)] += 1
        if answer.status == "truncated" and OUT_OF_TURNS in answer.rule:
            flaws[OUT_OF_TURNS] += 1
        elif answer.status == "truncated" and (ending == "other limit" or BROKE_OFF in answer.rule):
            flaws[BROKE_OFF] += 1
        elif NEVER_ASKED in answer.rule:
            flaws[NEVER_ASKED] += 1
        elif UNPARSED_CALL in answer.rule:
            flaws[UNPARSED_CALL] += 1
        elif (status := answer.status) == "invalid":
            flaws["thought"] += bool(last.thoughts and not last.text.strip())
            self.unread["invalid"].note(record.sample.id, answer, last.text)
        elif status == "answered" and self._misses_a_part(answer, record.sample):
            flaws["partial"] += 1
            self.unread["partial"].note(record.sample.id, answer, last.text)
        if len(last.text) > MAX_REPLY_CHARS:
            flaws["long"] += 1
        if self._wants_logprobs and not last.logprobs:
            flaws["bare"] += 1
        if self._wants_confidence:
            flaws["unrated"] += any(
                f.value and f.confidence is None for f in answer.fields.values()
            )

    def _misses_a_part(self, answer: Answer, sample: Sample) -> bool:
        """Whether a field is unreadable. A known specimen's unlabelled ranks are not scored."""
        unread = [name for name, field in answer.fields.items() if field.status == "invalid"]
        if not unread or not self._task.answer.holds_lineage or sample.split == "novel":
            return bool(unread)
        return any(map(self._task.answer.expected(sample.target).get, unread))


def caveats(ledger: Ledger, task: Task, cap: int) -> list[str]:
    """A warning for each kind of reply that was missing, unreadable, in doubt or cut at `cap`."""
    return [
        *filter(None, [nothing_read(ledger.statuses)]),
        *_failures(ledger.failures),
        *_misses(ledger, task, cap),
        *_failed_tools(ledger.tool_failures),
        *_never_asked(ledger.flaws[NEVER_ASKED]),
        *_odd_endings(ledger.odd_endings),
        *([] if task.aids.strategy else _mixed_models(ledger.served)),  # It may ask several.
        *_ambiguous_names(sorted(ledger.ambiguous)),
    ]


def unreached_turns(ledger: Ledger, stored: int) -> list[str]:
    """For a run of several turns, a warning if its journal holds more replies than were read."""
    if (left := stored - ledger.first_tries - ledger.replies_read) <= 0:
        return []
    return [
        f"Not scored: {counted(left, 'reply', 'replies')} to later turns, since this version reads "
        "no name in a turn before them. journal.jsonl still holds them."
    ]


def nothing_read(counts: Mapping[str, Any]) -> str | None:
    """What to say instead of a score, if there were replies and none held an answer."""
    kinds = [kind for kind in ("truncated", "refused", "invalid") if counts[kind]]
    if counts["answered"] or not kinds:
        return None
    fates = ", ".join(f"{counts[kind]:,} {kind}" for kind in kinds)
    return f"Nothing was read ({fates}), so the scores say nothing of what the model knows."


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


def _misses(ledger: Ledger, task: Task, cap: int) -> Iterator[str]:
    tally = ledger.statuses + ledger.flaws
    tally["truncated"] -= tally[OUT_OF_TURNS] + tally[BROKE_OFF]
    fate = _fate_of_misses(task)
    if tally[OUT_OF_TURNS]:
        yield (
            f"{fate}, among the truncated: {counted(tally[OUT_OF_TURNS], 'sample')} ran "
            f"out of turns. Raise --max-turns from {task.aids.max_turns}, which buys only the rest."
        )
    if tally["unrated"] and task.loader.gives_labels:
        unrated = counted(tally["unrated"], "reply", "replies")
        yield f"Left out of the confidence scores: {unrated} without one."
    messages = {
        "truncated": f"cut off at {cap:,} tokens. Raise --max-tokens, which buys only these again.",
        BROKE_OFF: "that the server ended early, at a limit of its own such as its context window, "
        "or for an unknown reason. They are among the truncated.",
        "refused": "refused or filtered.",
        "invalid": "empty or unreadable. records.parquet holds the text.",
        "thought": "of those with only thoughts and no answer. The records' column `thoughts` "
        "holds them. Check the server's reasoning parser, or pass --thinking off.",
        UNPARSED_CALL: "with a tool call in the text, and no answer after it. Check the server's "
        "tool parser, such as vLLM's --tool-call-parser, and then pass a new --period.",
        "bare": "without the log-probabilities that were asked for. Pass --set score=stated.",
        "long": f"over the limit of {MAX_REPLY_CHARS:,} characters, and not read.",
        "partial": "readable only in part, for the parts that are not.",
    }
    for kind, message in messages.items():
        if tally[kind]:
            shapes = ledger.unread[kind].described() if kind in ledger.unread else ""
            yield f"{fate}: {counted(tally[kind], 'reply', 'replies')} {message} {shapes}".strip()


def _fate_of_misses(task: Task) -> str:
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
