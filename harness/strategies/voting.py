"""Ask several times, and let the draws vote."""

from collections import Counter
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import islice

from msgspec.structs import replace

from ..core import UNLISTED, Answer, Dialogue, Failure, Field, Inputs, Record, Turns, words
from ..parsing.format import AnswerFormat
from ..parsing.weighing import joined_rules
from ..settings import MAX_DRAWS
from ..taxa.lineage import names_in

_READABLE = ("answered", "abstained")


def draws_of(dialogue: Dialogue, count: int) -> list[Dialogue]:
    """`count` copies of a dialogue, whose requests differ only in their draw number."""

    def draw(number: int, inputs: Inputs) -> Turns:
        # Draw 0 is the plain request, so it shares its cached reply with a run without draws.
        return dialogue(replace(inputs, draw=inputs.draw * MAX_DRAWS + number))

    return [partial(draw, number) for number in range(count)] if count > 1 else [dialogue]


def combine_draws(records: Iterator[Record], count: int, answer: AnswerFormat) -> Iterator[Record]:
    """Combine each sample's `count` consecutive records into one, by a vote.

    Classes and synonyms must be resolved first, so that two names for one taxon vote together.
    """
    while draws := list(islice(records, count)):
        answers = [draw.result for draw in draws if isinstance(draw.result, Answer)]
        if len(answers) < count:
            chosen = next(draw for draw in draws if isinstance(draw.result, Failure))
            result = chosen.result
        else:
            result, index = vote(answers, answer)
            # The winning draw's sample holds the checklist's notes on the winning names.
            chosen = draws[index]
        keys = tuple(key for draw in draws for key in draw.keys)
        replies = tuple(reply for draw in draws for reply in draw.replies)
        yield Record(chosen.sample, keys, replies, result)


def vote(answers: Sequence[Answer], answer: AnswerFormat) -> tuple[Answer, int]:
    """The winning answer, and the index of the first draw that agrees with it.

    Unknown can win, an unreadable draw cannot, and a tie goes to the earlier draw. A field's
    confidence is the share of all draws that agree. In nested voting, only the draws that agreed on
    one field vote on the next.
    """
    fields = {}
    agreeing = voters = list(range(len(answers)))
    for name in answers[0].fields:
        ballots = {at: _ballot(answers[at], name, answer) for at in voters}
        readable = [ballot for ballot in ballots.values() if ballot.status in _READABLE]
        [(winner, votes)] = Counter(readable or ballots.values()).most_common(1)
        agreeing = [at for at in voters if ballots[at] == winner]
        field = answers[agreeing[0]].fields[name]
        fields[name] = replace(field, confidence=votes / len(answers) if field.value else None)
        if answer.voting == "nested":
            voters = agreeing
    return Answer(fields, joined_rules(draw.rule for draw in answers)), agreeing[0]


def _ballot(draw: Answer, name: str, answer: AnswerFormat) -> Field:
    """What a draw votes for in one field: its class if it matched one, or else its words."""
    matched = draw.fields.get("class") if answer.as_classes else None
    if matched and matched.value != UNLISTED:
        return Field(matched.status, matched.value)
    field = draw.fields[name]
    return Field(field.status, tuple(map(words, names_in(field.value))) or None)
