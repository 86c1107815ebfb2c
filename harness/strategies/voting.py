"""Ask several times, and let the draws vote."""

from collections import Counter
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import islice

from msgspec.structs import replace

from ..core import UNLISTED, Answer, Dialogue, Failure, Field, Inputs, Record, Turns, words
from ..parsing.format import AnswerFormat
from ..parsing.weighing import rules_of
from ..settings import MAX_DRAWS
from ..taxa.lineage import names_in

_READABLE = ("answered", "abstained")


def draws_of(dialogue: Dialogue, count: int) -> list[Dialogue]:
    """The same dialogue so many times, each with requests of its own."""

    def draw(number: int, inputs: Inputs) -> Turns:
        # Draw 0 is the plain request, so a run without draws has paid for it already.
        return dialogue(replace(inputs, draw=inputs.draw * MAX_DRAWS + number))

    return [partial(draw, number) for number in range(count)] if count > 1 else [dialogue]


def voted(records: Iterator[Record], count: int, answer: AnswerFormat) -> Iterator[Record]:
    """Join each sample's `count` records into one.

    Their classes and synonyms are to be resolved first, so that the vote is on what was meant.
    """
    while draws := list(islice(records, count)):
        answers = [draw.result for draw in draws if isinstance(draw.result, Answer)]
        if len(answers) < count:
            speaker = next(draw for draw in draws if isinstance(draw.result, Failure))
            result = speaker.result
        else:
            result, place = vote(answers, answer)
            speaker = draws[place]  # Its sample holds the checklist's notes on the winning names.
        keys = tuple(key for draw in draws for key in draw.keys)
        replies = tuple(reply for draw in draws for reply in draw.replies)
        yield Record(speaker.sample, keys, replies, result)


def vote(answers: Sequence[Answer], answer: AnswerFormat) -> tuple[Answer, int]:
    """The winning answer, and the place of the first draw that agrees with it.

    Unknown can win, an unreadable draw cannot, and a tie goes to the earlier draw. A field's
    confidence is the share of all draws that agree.
    """
    fields = {}
    agreeing = voters = list(range(len(answers)))
    for name in answers[0].fields:
        ballots = {at: _meaning(answers[at], name, answer) for at in voters}
        readable = [ballot for ballot in ballots.values() if ballot.status in _READABLE]
        [(winner, votes)] = Counter(readable or ballots.values()).most_common(1)
        agreeing = [at for at in voters if ballots[at] == winner]
        field = answers[agreeing[0]].fields[name]
        fields[name] = replace(field, confidence=votes / len(answers) if field.value else None)
        if answer.voting == "nested":
            voters = agreeing
    return Answer(fields, rules_of(draw.rule for draw in answers)), agreeing[0]


def _meaning(said: Answer, name: str, answer: AnswerFormat) -> Field:
    """The class where a draw names one. Names outside the list agree only if their words do."""
    matched = said.fields.get("class") if answer.as_classes else None
    if matched and matched.value != UNLISTED:
        return Field(matched.status, matched.value)
    field = said.fields[name]
    return Field(field.status, tuple(map(words, names_in(field.value))) or None)
