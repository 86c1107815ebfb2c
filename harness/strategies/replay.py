"""Run a Dialogue on replies that are already at hand. Resuming and rescoring are both this."""

from collections.abc import Callable, Sequence

from ..core import Dialogue, Failure, Outcome, Record, Reply, Request, Sample

Recall = Callable[[Sample, Request], tuple[str, Outcome]]
"""A request's key, and its stored reply or the reason that there is none."""


def replay(dialogue: Dialogue, sample: Sample, recall: Recall) -> Record:
    """Take a dialogue as far as the stored replies allow, and say how it ended."""
    if sample.fault:
        return Record(sample, (), (), Failure("rejected", sample.fault))
    keys: list[str] = []
    replies: list[Reply] = []
    turns = dialogue(sample.inputs)
    try:
        requests = next(turns)
        while True:
            recalled = [recall(sample, request) for request in requests]
            keys += [key for key, _ in recalled]
            turn = [outcome for _, outcome in recalled if isinstance(outcome, Reply)]
            replies += turn
            for _, outcome in recalled:
                if isinstance(outcome, Failure):
                    return Record(sample, tuple(keys), tuple(replies), outcome)
            requests = turns.send(turn)
    except StopIteration as finished:
        return Record(sample, tuple(keys), tuple(replies), finished.value)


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
