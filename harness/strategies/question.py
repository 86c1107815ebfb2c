"""What a way of asking has to work with."""

from dataclasses import dataclass

from ..core import Inputs, Params, Request
from ..parsing import AnswerFormat
from ..prompting import Prompt


@dataclass(frozen=True)
class Question:
    prompt: Prompt
    levels: dict[str, str]
    answer: AnswerFormat
    params: Params

    def request(self, inputs: Inputs) -> Request:
        return Request(self.prompt.render(self.levels, inputs), self.params, inputs.draw)
