"""One request per sample."""

from ..core import Inputs, Strategy, Turns
from .question import Question


def ask_once(question: Question) -> Strategy:
    def strategy(inputs: Inputs) -> Turns:
        [reply] = yield [question.request(inputs)]
        return question.read(reply)

    return strategy
