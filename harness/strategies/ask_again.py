"""Ask a second time if a reply was refused, truncated or unreadable."""

from collections.abc import Collection, Generator

from msgspec.structs import replace

from ..core import Answer, Dialogue, Inputs, Reply, Request, Turns
from .strategy import Question

RETRYABLE_STATUSES = ("refused", "truncated", "invalid")


def asking_again(
    dialogue: Dialogue, question: Question, statuses: Collection[str], *, by_field: bool
) -> Dialogue:
    """Wrap a dialogue so that its last turn is asked once more if it ends in one of `statuses`.

    The second request has its own cache key, so the first reply stays stored. With `by_field`, one
    field in such a status is enough, which suits a dialogue that stops at the first failed rank.
    """

    def again(inputs: Inputs) -> Turns:
        history: list[list[Reply]] = []
        answer = yield from _recording(dialogue(inputs), history)
        *earlier, last = history
        if len(last) > 1:
            to_repeat = [at for at, one in enumerate(last) if question.read(one).status in statuses]
        else:
            ended = [f.status for f in answer.fields.values()] if by_field else [answer.status]
            to_repeat = [0] if any(status in statuses for status in ended) else []
        if not to_repeat:
            return answer
        # A generator cannot go back, so replay a new one up to the last turn.
        turns = dialogue(inputs)
        requests = next(turns)
        for replies in earlier:
            requests = turns.send(replies)
        fresh = yield [replace(requests[at], again=True) for at in to_repeat]
        replies = list(last)
        for at, reply in zip(to_repeat, fresh, strict=True):
            replies[at] = reply
        return (yield from _continued(turns, replies))

    return again


def _recording(turns: Turns, history: list[list[Reply]]) -> Turns:
    """Run a dialogue to its end, and append the replies of each turn to `history`."""
    history.append((yield next(turns)))
    return (yield from _continued(turns, history[0], history))


def _continued(
    turns: Turns, replies: list[Reply], history: list[list[Reply]] | None = None
) -> Generator[list[Request], list[Reply], Answer]:
    """Send these replies to a dialogue that has begun, and run it to its end."""
    try:
        while True:
            replies = yield turns.send(replies)
            if history is not None:
                history.append(replies)
    except StopIteration as finished:
        answer: Answer = finished.value
        return answer
