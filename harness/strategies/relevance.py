"""Score how well a photo fits a query: by P(Yes), by a stated figure, or by embedding both."""

from ..core import Answer, Dialogue, Field, InputError, Inputs, Message, Request, Turns
from ..parsing import read_logprobs
from .question import Question, ask_once


def rate_relevance(question: Question) -> Dialogue:
    def by_logprobs(inputs: Inputs) -> Turns:
        [reply] = yield [question.request(inputs)]
        return read_logprobs(reply)

    def by_embedding(inputs: Inputs) -> Turns:
        if not (inputs.images or inputs.fields):
            raise InputError("--perturb no-image leaves an encoder nothing to rank. Leave it out.")
        parts = inputs.images or (question.prompt.query(question.levels, inputs),)
        [reply] = yield [Request((Message("user", parts),), question.params, inputs.draw)]
        return Answer({"verdict": Field("answered", reply.vector)})

    if question.params.vector:
        return by_embedding
    return by_logprobs if question.params.logprobs else ask_once(question)
