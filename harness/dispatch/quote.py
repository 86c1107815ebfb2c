"""What the requests that are still needed will cost, before any is sent."""

from collections import Counter
from collections.abc import Callable, Iterable
from functools import lru_cache, partial
from typing import NamedTuple

from ..backends import Backend, Price, expected_input, highest, worst_usage
from ..core import Reply, Request, Usage
from ..images import PhotoError, PhotoLibrary

_FEWEST_TO_LEARN_FROM = 3


class Quote(NamedTuple):
    requests: int
    unreadable: int
    input_tokens: int
    output_tokens: int
    usd: float | None
    worst_usd: float | None


def quote(
    requests: Iterable[Request],
    backend: Backend,
    photos: PhotoLibrary,
    price: Price | None,
    reply_tokens: float,
    stride: int = 1,
) -> Quote:
    """Every request is counted, and one in `stride` is measured."""
    size_of = lru_cache(maxsize=64)(partial(photos.size, recipe=backend.identity.images))
    expected: Counter[Usage] = Counter()
    worst: Counter[Usage] = Counter()
    count = unreadable = 0
    for count, request in enumerate(requests, 1):
        if (count - 1) % stride:
            continue
        try:
            sizes = [size_of(image) for image in request.images]
        except PhotoError:
            unreadable += 1
            continue
        written = min(round(reply_tokens), request.params.max_tokens)
        expected[Usage(expected_input(backend.facts, request, sizes), written)] += 1
        worst[worst_usage(backend.facts, request, sizes)] += 1
    scale = count / max(1, expected.total() + unreadable)

    def total(usages: Counter[Usage], amount: Callable[[Usage], float]) -> float:
        return scale * sum(amount(usage) * times for usage, times in usages.items())

    return Quote(
        requests=round(scale * expected.total()),
        unreadable=round(scale * unreadable),
        input_tokens=round(total(expected, lambda usage: usage.input)),
        output_tokens=round(total(expected, lambda usage: usage.output)),
        usd=total(expected, price) if price else None,
        worst_usd=total(worst, partial(highest, price)) if price else None,
    )


def usual_length(replies: Iterable[Reply]) -> float | None:
    """The mean output of this run's stored replies, reasoning included, if there are a few."""
    lengths = [reply.usage.output for reply in replies if reply.usage]
    return sum(lengths) / len(lengths) if len(lengths) >= _FEWEST_TO_LEARN_FROM else None
