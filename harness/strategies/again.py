"""Ask a second time where a reply was refused, cut off or unreadable."""

from collections.abc import Collection, Generator

from msgspec.structs import replace

from ..core import Answer, Dialogue, Inputs, Reply, Request, Turns
from .strategy import Question

STATUSES = ("refused", "truncated", "invalid")


def asking_again(
    dialogue: Dialogue, question: Question, statuses: Collection[str], *, by_field: bool
) -> Dialogue:
    """The dialogue, with its last turn asked once more if it ends in one of these statuses.

    The second request has a key of its own, so the first reply stays stored. With `by_field`, as
    for a dialogue that stops at the first rank that fails, one field in such a status is enough.
    """

    def again(inputs: Inputs) -> Turns:
        history: list[list[Reply]] = []
        answer = yield from _remembering(dialogue(inputs), history)
        *earlier, last = history
        if len(last) > 1:
            places = [at for at, one in enumerate(last) if question.read(one).status in statuses]
        else:
            ended = [f.status for f in answer.fields.values()] if by_field else [answer.status]
            places = [0] if any(status in statuses for status in ended) else []
        if not places:
            return answer
        turns = dialogue(inputs)
        requests = next(turns)
        for replies in earlier:
            requests = turns.send(replies)
        fresh = yield [replace(requests[at], again=True) for at in places]
        mended = dict(enumerate(last)) | dict(zip(places, fresh, strict=True))
        return (yield from _continued(turns, list(mended.values())))

    return again


def _remembering(turns: Turns, history: list[list[Reply]]) -> Turns:
    history.append((yield next(turns)))
    return (yield from _continued(turns, history[0], history))


def _continued(
    turns: Turns, replies: list[Reply], history: list[list[Reply]] | None = None
) -> Generator[list[Request], list[Reply], Answer]:
    try:
        while True:
            replies = yield turns.send(replies)
            if history is not None:
                history.append(replies)
    except StopIteration as finished:
        answer: Answer = finished.value
        return answer
