"""Embed a sample's photos and pool the vectors.

Each photo is a request of its own, so that every use of the photo shares one cached reply.
"""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
from msgspec.structs import replace

from ..core import (
    TRAIN,
    Answer,
    Dialogue,
    Field,
    InputError,
    Inputs,
    Message,
    PhotoRef,
    Request,
    Turns,
    some_of,
)
from ..datasets.dataset import Item, LoadContext
from .strategy import Question, Strategy


def _pooled(pool: Callable[..., np.ndarray], question: Question) -> Dialogue:
    def dialogue(inputs: Inputs) -> Turns:
        parts: Sequence[str | PhotoRef] = inputs.images or [*filter(None, [inputs.text])]
        if not parts:
            raise InputError("--perturb no-image leaves an encoder nothing to do. Leave it out.")
        messages = (Message("user", (part,)) for part in parts)
        replies = yield [Request((one,), question.params, inputs.draw) for one in messages]
        vectors = [np.frombuffer(reply.vector or b"", "<f4") for reply in replies]
        return Answer({"vector": Field("answered", pool(vectors, axis=0).tobytes())})

    return dialogue


def for_probing(items: Sequence[Item], context: LoadContext) -> list[Item]:
    """Tag each item with its specimen, so that a probe never trains on one that it is tested on.

    All the photos of one event, such as a camera trap's burst, count as one specimen.
    """
    if context.purpose == "compare":
        return list(items)
    tested = {item.specimen for item in items if item.split != TRAIN}
    if both := {item.specimen for item in items if item.split == TRAIN} & tested:
        context.warn(f"Not used for training, since they are tested too: {some_of(sorted(both))}.")
    if context.limit:
        context.warn("--limit also cuts down what the probe learns from, which lowers its scores.")
    joined = _joined_by_events(items)
    return [
        replace(i, tags=i.tags | {"specimen": joined.get(i.specimen, i.specimen)}) for i in items
    ]


def _joined_by_events(items: Sequence[Item]) -> dict[str, str]:
    """Map the specimens that share an event, directly or through others, to one name."""
    if not (links := [(item.specimen, item.event) for item in items if item.event]):
        return {}
    from scipy.cluster.hierarchy import DisjointSet

    groups = DisjointSet(name for link in links for name in link)
    for specimen, event in links:
        groups.merge(specimen, event)
    return {name: min(group) for group in groups.subsets() for name in group}


PARTS = [
    Strategy(
        name, partial(_pooled, pool), lambda answer: True, embeds=True, prepare_items=for_probing
    )
    for name, pool in (("embed-mean", np.mean), ("embed-max", np.max))
]
