"""Run a Dialogue on replies that are already at hand. Resuming and rescoring are both this."""

from collections.abc import Callable, Sequence

from ..core import UNASKED, Answer, Dialogue, Failure, Outcome, Record, Reply, Request, Sample
from ..parsing.weighing import rules_of

Recall = Callable[[Sample, Request], tuple[str, Outcome]]
"""A request's key, and its stored reply or the reason that there is none."""


NEVER_ASKED = "never asked"


def replay(dialogue: Dialogue, sample: Sample, recall: Recall, *, is_over: bool = False) -> Record:
    """Take a dialogue as far as the stored replies allow, and say how it ended.

    A better reader may want a turn that a run never made. If the asking `is_over`, that turn reads
    as an empty reply, so that the turns before it still count.
    """
    if sample.fault:
        return Record(sample, (), (), Failure("rejected", sample.fault))
    keys: list[str] = []
    replies: list[Reply] = []
    lacks_turn = False
    turns = dialogue(sample.inputs)
    try:
        requests = next(turns)
        while True:
            asked, turn, failures = [], [], []
            is_tools = bool(keys and requests[0].to)  # Its result is no reply of a model's.
            for request in requests:
                key, outcome = recall(sample, request)
                asked.append(key)
                if isinstance(outcome, Reply):
                    turn.append(outcome)
                else:
                    failures.append(outcome)
            if is_over and replies and failures.count(UNASKED) == len(requests):
                lacks_turn = True
                requests = turns.send([Reply("") for _ in requests])
                continue
            if not is_tools:
                keys += asked
                replies += turn
            if failures:
                return Record(sample, tuple(keys), tuple(replies), failures[0])
            requests = turns.send(turn)
    except StopIteration as finished:
        answer: Answer = finished.value
        if lacks_turn:
            answer = Answer(answer.fields, rules_of([answer.rule, NEVER_ASKED]))
        return Record(sample, tuple(keys), tuple(replies), answer)


def unanswered_at_once(
    dialogues: Sequence[Dialogue], sample: Sample, recall: Recall
) -> dict[str, Request]:
    """`unanswered` for dialogues of one turn, whose replies need not be read to tell."""
    needed = {}
    for dialogue in () if sample.fault else dialogues:
        for request in next(dialogue(sample.inputs), ()):
            key, outcome = recall(sample, request)
            if isinstance(outcome, Failure):
                needed[key] = request
    return needed


def unanswered(dialogues: Sequence[Dialogue], sample: Sample, recall: Recall) -> dict[str, Request]:
    """The requests, by key, that the sample needs next. Empty once it needs no more."""
    needed = {}

    def noting(sample: Sample, request: Request) -> tuple[str, Outcome]:
        key, outcome = recall(sample, request)
        if isinstance(outcome, Failure):
            needed[key] = request
        return key, outcome

    for dialogue in dialogues:
        replay(dialogue, sample, noting)
    return needed
