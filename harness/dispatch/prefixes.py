"""The openings that requests share, which a provider can cache and bill at a fraction."""

import asyncio
from collections import deque
from collections.abc import AsyncIterator, Iterable, Iterator, Sequence
from contextlib import asynccontextmanager
from typing import NamedTuple

from ..backends.pricing.model_facts import ModelFacts
from ..backends.pricing.prices import Size, input_so_far
from ..core import Request

_NEARBY = 64
"""Requests further apart than this may be minutes apart, by when the provider has forgotten."""
_MOST_MARKS = 4


class Mark(NamedTuple):
    """The end of an opening that is worth caching."""

    part: int
    """Its last part's place among all the parts of the request."""
    opening: int
    """A hash of it."""
    tokens: int


class SharedOpenings:
    """Finds where a run's requests begin alike: shared examples, one photo, or earlier turns."""

    def __init__(self, requests: Iterable[Request], facts: ModelFacts, most_turns: int) -> None:
        self._facts, self._most_turns = facts, most_turns
        self._shared: set[int] = set()
        recent: deque[dict[int, int]] = deque(maxlen=_NEARBY)
        for request in requests if facts.caches_from else ():
            openings = dict(_openings(request))
            matches = (openings.keys() & other.keys() for other in recent)
            self._shared.update(max(both, key=openings.__getitem__) for both in matches if both)
            recent.append(openings)
        self.may_repeat = bool(facts.caches_from and (self._shared or most_turns > 1))

    def marks(self, request: Request, sizes: Sequence[Size]) -> list[Mark]:
        """Where to cache a request whose photos have these sizes."""
        if not (least := self._facts.caches_from) or not self.may_repeat:
            return []
        tokens, turn_ends = input_so_far(self._facts, request, sizes), self._turn_ends(request)
        marks = [
            Mark(part, opening, tokens[part])
            for opening, part in _openings(request)
            if (opening in self._shared or part in turn_ends) and tokens[part] >= least
        ]
        return marks[-_MOST_MARKS:]

    def _turn_ends(self, request: Request) -> list[int]:
        """Each turn but a dialogue's last is read again by the next."""
        ends, parts = [], 0
        for message in request.messages:
            parts += len(message.parts)
            if message.role in ("user", "tool"):
                ends.append(parts - 1)
        return ends[: self._most_turns - 1]


def _openings(request: Request) -> Iterator[tuple[int, int]]:
    """The hash of the request up to each part of the user's, with that part's place."""
    parts = ((message.role, part) for message in request.messages for part in message.parts)
    opening = 0
    for place, (role, part) in enumerate(parts):
        opening = hash((opening, role, part))
        if role in ("user", "tool"):
            yield opening, place


class Warming:
    """Lets the first request with an opening go alone. Sent together, all would pay to write it."""

    def __init__(self) -> None:
        self._written: dict[int, asyncio.Event] = {}

    @asynccontextmanager
    async def in_turn(self, marks: Sequence[Mark]) -> AsyncIterator[None]:
        done = asyncio.Event()
        try:
            for mark in marks:
                if (writing := self._written.setdefault(mark.opening, done)) is not done:
                    await writing.wait()
            yield
        finally:
            done.set()
