"""Answers that were decided elsewhere: by a user's own strategy, or by combining stored runs."""

import msgspec
from msgspec.structs import replace

from ..core import OUT_OF_TURNS, Answer, Dialogue, Field, Inputs, Message, Params, Request, Turns
from ..parsing.yes_no import LIKELIHOOD
from .strategy import Question, Strategy


def _ask_own(question: Question) -> Dialogue:
    """Read what a user's strategy returned, which is stored like a reply.

    Scoring the run therefore does not need the user's code.
    """

    def dialogue(inputs: Inputs) -> Turns:
        [outcome] = yield [replace(question.request(inputs), to=OWN.name)]
        if outcome.native_stop == OUT_OF_TURNS:
            return Answer(dict.fromkeys(question.answer.fields, Field("truncated")), OUT_OF_TURNS)
        return question.read(outcome)

    return dialogue


def _recall_combined(question: Question) -> Dialogue:
    """Read the Answer that `combine` stored in a reply's `decided` field."""

    def dialogue(inputs: Inputs) -> Turns:
        [reply] = yield [Request((Message("user", inputs.images),), Params(0))]
        answer = msgspec.json.decode(reply.decided or "", type=Answer)
        fields = {name: replace(f, value=_frozen(f.value)) for name, f in answer.fields.items()}
        return Answer(fields, answer.rule)

    return dialogue


def _frozen(value: object) -> object:
    """Turn the lists that JSON decoding makes back into tuples."""
    return tuple(map(_frozen, value)) if isinstance(value, list) else value


OWN = Strategy("own", _ask_own, lambda answer: answer is not LIKELIHOOD, is_internal=True)
COMBINED = Strategy("combined", _recall_combined, lambda answer: True, is_internal=True)
PARTS = [OWN, COMBINED]
