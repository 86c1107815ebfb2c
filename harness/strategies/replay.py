"""Replay a Dialogue on stored replies. Both resuming a run and rescoring it work this way."""

from collections.abc import Callable, Sequence
from functools import partial

from ..core import (
    UNASKED,
    Answer,
    Dialogue,
    Failure,
    Field,
    Outcome,
    Record,
    Reply,
    Request,
    Sample,
    ending_of,
    is_complete_reply,
)
from ..parsing.weighing import joined_rules
from .second_try import Ask, complete_reply

Recall = Callable[[Sample, Request], tuple[str, Outcome]]
"""Gives a request's key, and its stored reply or the reason that there is none."""


NEVER_ASKED, BROKE_OFF = "never asked", "broke off"


def replay(
    dialogue: Dialogue,
    sample: Sample,
    recall: Recall,
    second_try_max_tokens: int | None,
    *,
    is_over: bool = False,
) -> Record:
    """Take a dialogue as far as the stored replies allow, and say how it ended.

    A reply that was cut off gets a second try, with `second_try_max_tokens` as its token limit.

    A newer parser may lead the dialogue to a turn that the run never made. If the run `is_over`,
    that turn is given an empty reply, so that the turns before it are still scored.
    """
    if sample.fault:
        return Record(sample, (), (), Failure("rejected", sample.fault))
    ask = partial(
        complete_reply, partial(recall, sample), second_try_max_tokens=second_try_max_tokens
    )
    record = _replayed(dialogue, sample, ask, is_over)
    if not _may_have_broken_off(record):
        return record
    record = _replayed(dialogue, sample, partial(ask, unreadable_key=record.keys[-1]), is_over)
    if isinstance(record.result, Answer) and _may_have_broken_off(record):
        fields = dict.fromkeys(record.result.fields, Field("truncated"))
        return record._replace(result=Answer(fields, BROKE_OFF))
    return record


def _may_have_broken_off(record: Record) -> bool:
    """Whether the last reply has an unknown stop reason, and cannot be read in full."""
    if isinstance(record.result, Failure) or not record.replies:
        return False
    if ending_of(record.replies[-1].native_stop) != "unknown":
        return False
    return any(field.status == "invalid" for field in record.result.fields.values())


def _replayed(dialogue: Dialogue, sample: Sample, ask: Ask, is_over: bool) -> Record:
    keys: list[str] = []
    replies: list[Reply] = []
    lacks_turn = False
    turns = dialogue(sample.inputs)
    try:
        requests = next(turns)
        while True:
            turn_keys, turn_replies, failures = [], [], []
            # A tool's result is not a model's reply, and is left out of the record.
            is_tool_turn = bool(keys and requests[0].to)
            for request in requests:
                key, outcome = ask(request)
                turn_keys.append(key)
                if isinstance(outcome, Reply):
                    turn_replies.append(outcome)
                else:
                    failures.append(outcome)
            if is_over and replies and failures.count(UNASKED) == len(requests):
                lacks_turn = True
                requests = turns.send([Reply("") for _ in requests])
                continue
            if not is_tool_turn:
                keys += turn_keys
                replies += turn_replies
            if failures:
                return Record(sample, tuple(keys), tuple(replies), failures[0])
            requests = turns.send(turn_replies)
    except StopIteration as finished:
        answer: Answer = finished.value
        if lacks_turn:
            answer = Answer(answer.fields, joined_rules([answer.rule, NEVER_ASKED]))
        return Record(sample, tuple(keys), tuple(replies), answer)


def needed_requests_of_one_turn(
    dialogues: Sequence[Dialogue], sample: Sample, recall: Recall, second_try_max_tokens: int | None
) -> dict[str, Request]:
    """A faster `needed_requests` for dialogues of one turn. It parses no complete reply."""
    if sample.fault:
        return {}
    needed = {}
    for dialogue in dialogues:
        for request in next(dialogue(sample.inputs), ()):
            key, outcome = recall(sample, request)
            if isinstance(outcome, Failure):
                needed[key] = request
            elif not is_complete_reply(outcome):
                return needed_requests(dialogues, sample, recall, second_try_max_tokens)
    return needed


def needed_requests(
    dialogues: Sequence[Dialogue], sample: Sample, recall: Recall, second_try_max_tokens: int | None
) -> dict[str, Request]:
    """The requests, by key, that the sample needs next. Empty once it needs no more."""
    needed = {}

    def recall_or_note(sample: Sample, request: Request) -> tuple[str, Outcome]:
        key, outcome = recall(sample, request)
        if isinstance(outcome, Failure):
            needed[key] = request
        return key, outcome

    for dialogue in dialogues:
        replay(dialogue, sample, recall_or_note, second_try_max_tokens)
    return needed
