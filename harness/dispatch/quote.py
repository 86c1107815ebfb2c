"""What the requests that are still needed will cost, before any is sent."""

from collections.abc import Collection, Sequence
from itertools import islice
from typing import NamedTuple

from ..backends import Backend, Price, expected_input, highest, worst_usage
from ..core import Reply, Request, Usage
from ..data import PhotoError, Photos

_FEWEST_TO_LEARN_FROM = 3


class Quote(NamedTuple):
    requests: int
    unreadable: int
    input_tokens: int
    output_tokens: int
    usd: float | None
    worst_usd: float | None


def quote(
    requests: Sequence[Request],
    backend: Backend,
    photos: Photos,
    price: Price | None,
    reply_tokens: float,
    look_at: int | None = None,
) -> Quote:
    """With `look_at`, only about so many evenly spaced requests are measured."""
    stride = max(1, len(requests) // look_at) if look_at else 1
    measured = list(islice(requests, 0, None, stride))
    expected: list[Usage] = []
    worst: list[Usage] = []
    for request in measured:
        try:
            sizes = [photos.size(image, backend.identity.images) for image in request.images]
        except PhotoError:
            continue
        written = min(round(reply_tokens), request.params.max_tokens)
        expected.append(Usage(expected_input(backend.facts, request, sizes), written))
        worst.append(worst_usage(backend.facts, request, sizes))
    scale = len(requests) / max(1, len(measured))
    return Quote(
        requests=round(scale * len(expected)),
        unreadable=round(scale * (len(measured) - len(expected))),
        input_tokens=round(scale * sum(usage.input for usage in expected)),
        output_tokens=round(scale * sum(usage.output for usage in expected)),
        usd=scale * sum(map(price, expected)) if price else None,
        worst_usd=scale * sum(highest(price, usage) for usage in worst) if price else None,
    )


def usual_length(replies: Collection[Reply]) -> float | None:
    """The mean output of this run's stored replies, reasoning included, if there are a few."""
    lengths = [reply.usage.output for reply in replies if reply.usage]
    return sum(lengths) / len(lengths) if len(lengths) >= _FEWEST_TO_LEARN_FROM else None
