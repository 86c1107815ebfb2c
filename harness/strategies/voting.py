"""Run a strategy several times, and let the draws vote."""

from collections import Counter
from collections.abc import Sequence

from msgspec.structs import replace

from ..core import Answer, Dialogue, Field, Inputs, Turns

MAX_DRAWS = 1000


def with_draws(strategy: Dialogue, count: int) -> Dialogue:
    def drawing(inputs: Inputs) -> Turns:
        # Draw 0 is the plain request, so a run without draws has paid for it already.
        draws = [strategy(replace(inputs, draw=inputs.draw * MAX_DRAWS + n)) for n in range(count)]
        asking = {n: next(turns) for n, turns in enumerate(draws)}
        answers: dict[int, Answer] = {}
        while asking:
            replies = iter(
                (yield [request for requests in asking.values() for request in requests])
            )
            for n, requests in list(asking.items()):
                try:
                    asking[n] = draws[n].send([next(replies) for _ in requests])
                except StopIteration as finished:
                    answers[n] = finished.value
                    del asking[n]
        return vote([answers[n] for n in range(count)])

    return drawing


def vote(answers: Sequence[Answer]) -> Answer:
    """Field by field, among the draws that agree so far. Unknown can win, an unreadable draw
    cannot, and a tie goes to the earlier draw. Confidence is the share of all draws that agree."""
    fields, voters = {}, list(answers)
    for name in answers[0].fields:
        ballots = [Field(voter.fields[name].status, voter.fields[name].value) for voter in voters]
        readable = [ballot for ballot in ballots if ballot.status in ("answered", "abstained")]
        [(winner, votes)] = Counter(readable or ballots).most_common(1)
        fields[name] = replace(winner, confidence=votes / len(answers) if winner.value else None)
        voters = [voter for voter, ballot in zip(voters, ballots, strict=True) if ballot == winner]
    return Answer(fields)
