"""Find the prefixes that requests share, which a provider can cache and bill at a fraction."""

import asyncio
from collections import deque
from collections.abc import AsyncIterator, Iterable, Iterator, Sequence
from contextlib import asynccontextmanager
from typing import NamedTuple

from ..backends.pricing.model_facts import ModelFacts
from ..backends.pricing.prices import Size, cumulative_input_tokens
from ..core import Request

_NEARBY = 64
"""Requests further apart may be sent minutes apart, by when a cached prefix has expired."""
_MAX_BREAKPOINTS = 4


class Breakpoint(NamedTuple):
    """The end of a prefix that is worth caching."""

    part: int
    """The index of the prefix's last part among all the parts of the request."""
    prefix_hash: int
    tokens: int


class SharedPrefixes:
    """Finds the prefixes that a run's requests share: examples, a photo, or earlier turns."""

    def __init__(self, requests: Iterable[Request], facts: ModelFacts, most_turns: int) -> None:
        self._facts, self._most_turns = facts, most_turns
        self._shared: set[int] = set()
        recent: deque[dict[int, int]] = deque(maxlen=_NEARBY)
        for request in requests if facts.min_cached_tokens else ():
            ends = dict(_prefix_hashes(request))
            for other in recent:
                if common := ends.keys() & other.keys():
                    self._shared.add(max(common, key=ends.__getitem__))  # The longest.
            recent.append(ends)
        self.may_repeat = bool(facts.min_cached_tokens and (self._shared or most_turns > 1))

    def breakpoints(self, request: Request, sizes: Sequence[Size]) -> list[Breakpoint]:
        """The cache breakpoints of a request whose photos have these sizes."""
        if not (min_tokens := self._facts.min_cached_tokens) or not self.may_repeat:
            return []
        tokens, turn_ends = (
            cumulative_input_tokens(self._facts, request, sizes),
            self._turn_ends(request),
        )
        breakpoints = [
            Breakpoint(part, prefix_hash, tokens[part])
            for prefix_hash, part in _prefix_hashes(request)
            if (prefix_hash in self._shared or part in turn_ends) and tokens[part] >= min_tokens
        ]
        return breakpoints[-_MAX_BREAKPOINTS:]

    def _turn_ends(self, request: Request) -> list[int]:
        """The index of the part that ends each turn which a later turn may send again."""
        ends, parts = [], 0
        for message in request.messages:
            parts += len(message.parts)
            if message.role in ("user", "tool"):
                ends.append(parts - 1)
        return ends[: self._most_turns - 1]


def _prefix_hashes(request: Request) -> Iterator[tuple[int, int]]:
    """For each part that a user or tool sends: the hash of the request up to it, and its index."""
    parts = ((message.role, part) for message in request.messages for part in message.parts)
    prefix_hash = 0
    for index, (role, part) in enumerate(parts):
        prefix_hash = hash((prefix_hash, role, part))
        if role in ("user", "tool"):
            yield prefix_hash, index


class CacheWarmup:
    """Sends the first request with a prefix alone, so that only one pays to cache the prefix."""

    def __init__(self) -> None:
        self._written: dict[int, asyncio.Event] = {}

    @asynccontextmanager
    async def wait_for_writers(self, breakpoints: Sequence[Breakpoint]) -> AsyncIterator[None]:
        """Wait for the requests that are caching these prefixes, and claim the other prefixes."""
        done = asyncio.Event()
        try:
            for point in breakpoints:
                if (writing := self._written.setdefault(point.prefix_hash, done)) is not done:
                    await writing.wait()
            yield
        finally:
            done.set()
