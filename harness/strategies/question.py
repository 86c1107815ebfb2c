"""What a way of asking has to work with."""

from dataclasses import dataclass

from ..core import Answer, Dialogue, Inputs, Params, Reply, Request, Turns
from ..parsing import AnswerFormat, with_stated_confidence, with_token_confidence
from ..prompting import Prompt


@dataclass(frozen=True)
class Question:
    prompt: Prompt
    levels: dict[str, str]
    answer: AnswerFormat
    params: Params

    def request(self, inputs: Inputs) -> Request:
        return Request(self.prompt.render(self.levels, inputs), self.params, inputs.draw)

    def read(self, reply: Reply) -> Answer:
        return self.with_confidence(self.answer.read(reply), reply)

    def with_confidence(self, answer: Answer, reply: Reply) -> Answer:
        if self.params.token_logprobs:
            return with_token_confidence(answer, reply)
        stated = self.levels.get("confidence") == "stated"
        return with_stated_confidence(answer, reply) if stated else answer


def ask_once(question: Question) -> Dialogue:
    def strategy(inputs: Inputs) -> Turns:
        [reply] = yield [question.request(inputs)]
        return question.read(reply)

    return strategy
