"""What a way of asking declares and has to work with, and the plainest one."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from ..core import Answer, Dialogue, Inputs, Params, Reply, Request, Sample, Turns
from ..datasets.dataset import Item, LoadContext
from ..parsing.class_index import ClassIndex
from ..parsing.confidence import with_stated_confidence, with_token_confidence
from ..parsing.format import AnswerFormat
from ..parsing.verdict import LIKELIHOOD
from ..prompting.prompt import Prompt
from ..prompting.switches import Switches


@dataclass(frozen=True)
class Question:
    """A task's prompt at its levels, with the parameters to send and the way to read a reply."""

    prompt: Prompt
    levels: dict[str, str]
    switches: Switches
    answer: AnswerFormat
    params: Params
    classes: ClassIndex

    def request(self, inputs: Inputs) -> Request:
        return Request(self.prompt.render(self.levels, inputs), self.params, inputs.draw)

    def read(self, reply: Reply) -> Answer:
        return self.with_confidence(self.answer.read(reply, self.classes), reply)

    def with_confidence(self, answer: Answer, reply: Reply) -> Answer:
        if self.switches.token_confidence:
            return with_token_confidence(answer, reply)
        return with_stated_confidence(answer, reply) if self.switches.stated_confidence else answer


@dataclass(frozen=True)
class Strategy:
    """A way of asking that a manifest or --strategy may name, with what it needs and allows."""

    name: str
    dialogue: Callable[[Question], Dialogue]
    accepts: Callable[[AnswerFormat], bool]
    variable: str | None = None
    """A variable that it sets, and that the prompt must therefore use."""
    most_turns: Callable[[AnswerFormat], int] = lambda answer: 1
    allows_examples: bool = True
    allows_confidence: bool = True
    cuts_tiles: bool = False
    asks_once: bool = False
    """One reply holds the whole answer, written as the answer format has it."""
    offers_options: bool = False
    """A reply makes no sense without the options that it chose from."""
    embeds: bool = False
    """It gives vectors, for a probe to read."""
    retrieves: bool = False
    """It rates how well photos fit queries."""
    is_internal: bool = False
    """The harness chooses it, and a user cannot."""
    prepare_items: Callable[[Sequence[Item], LoadContext], Sequence[Item]] = lambda items, _: items
    """Changes what the loader lists, before any photo is read."""
    prepare_samples: Callable[[list[Sample], Switches], list[Sample]] = lambda samples, _: samples


def ask_once(question: Question) -> Dialogue:
    """One request for each sample."""

    def dialogue(inputs: Inputs) -> Turns:
        [reply] = yield [question.request(inputs)]
        return question.read(reply)

    return dialogue


PARTS = [Strategy("single", ask_once, lambda answer: answer is not LIKELIHOOD, asks_once=True)]
