"""Embed each of a sample's photos by itself, so that every use of a photo shares one reply."""

from collections.abc import Callable

import numpy as np

from ..core import Answer, Dialogue, Field, InputError, Inputs, Message, Request, Turns
from .question import Question


def pooled_embedding(pool: Callable[..., np.ndarray]) -> Callable[[Question], Dialogue]:
    def build(question: Question) -> Dialogue:
        def strategy(inputs: Inputs) -> Turns:
            if not inputs.images:
                raise InputError(
                    "--perturb no-image leaves an encoder nothing to do. Leave it out."
                )
            messages = (Message("user", (image,)) for image in inputs.images)
            replies = yield [Request((one,), question.params, inputs.draw) for one in messages]
            vectors = [np.frombuffer(reply.vector or b"", "<f4") for reply in replies]
            return Answer({"vector": Field("answered", pool(vectors, axis=0).tobytes())})

        return strategy

    return build


embed_mean, embed_max = pooled_embedding(np.mean), pooled_embedding(np.max)
