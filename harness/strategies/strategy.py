"""What a strategy declares and is given, and the simplest strategy, which asks once."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from ..core import Answer, Dialogue, Inputs, Params, Reply, Request, Sample, Turns
from ..datasets.dataset import Item, LoadContext
from ..parsing.class_index import ClassIndex
from ..parsing.confidence import with_stated_confidence, with_token_confidence
from ..parsing.format import AnswerFormat
from ..parsing.yes_no import LIKELIHOOD
from ..prompting.prompt import Prompt
from ..prompting.switches import Switches


@dataclass(frozen=True)
class Question:
    """What a strategy needs to build a request for a sample, and to read the reply."""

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
    """A way of asking a model about a sample, which a manifest or --strategy selects by name."""

    name: str
    dialogue: Callable[[Question], Dialogue]
    accepts: Callable[[AnswerFormat], bool]
    """Tells whether the strategy works with an answer format."""
    variable: str | None = None
    """A template variable that the strategy sets, and that the prompt must therefore use."""
    most_turns: Callable[[AnswerFormat], int] = lambda answer: 1
    allows_examples: bool = True
    allows_confidence: bool = True
    cuts_tiles: bool = False
    asks_once: bool = False
    """True if a single reply holds the whole answer, in the task's answer format."""
    offers_options: bool = False
    """True if a reply can be read only together with the options that its request offered."""
    embeds: bool = False
    """True if the replies are embeddings, for a probe to classify."""
    retrieves: bool = False
    """True if the strategy rates how well photos fit queries."""
    is_internal: bool = False
    """True if only the harness can select this strategy."""
    prepare_items: Callable[[Sequence[Item], LoadContext], Sequence[Item]] = lambda items, _: items
    """Changes the items that the loader lists, before any photo is read."""
    prepare_samples: Callable[[list[Sample], Switches], list[Sample]] = lambda samples, _: samples


def ask_once(question: Question) -> Dialogue:
    """The dialogue that sends one request for each sample."""

    def dialogue(inputs: Inputs) -> Turns:
        [reply] = yield [question.request(inputs)]
        return question.read(reply)

    return dialogue


PARTS = [Strategy("single", ask_once, lambda answer: answer is not LIKELIHOOD, asks_once=True)]
