"""Several copies of one model: each call goes to the least busy of those that are up."""

import asyncio
from collections.abc import Sequence
from typing import Protocol

from msgspec.structs import replace

from ..core import Failure, Outcome, PhotoRef, Warn
from .backend import Call

_MOST_LEAD = 8
"""Calls by which a member may be busier than the least, and still get the photo that it has."""


class Member(Protocol):
    name: str

    async def send(self, calls: Sequence[Call]) -> list[Outcome]: ...

    async def recovery(self) -> Failure | None:
        """Return once it can be used, or with the reason that it never will be."""


class Pool:
    """It repeats no call. A failure goes back to dispatch, whose retry finds another member."""

    def __init__(self, members: Sequence[Member], warn: Warn, *, patient: bool) -> None:
        """A patient pool's members start down, and calls wait while none is up."""
        self._busy, self._warn, self._patient = dict.fromkeys(members, 0), warn, patient
        self._down: dict[Member, asyncio.Task[None]] = {}
        self._gone: dict[Member, Failure] = {}
        self._last: dict[Member, list[PhotoRef]] = {}
        for member in members if patient else ():
            self._rest(member)

    async def send(self, calls: Sequence[Call]) -> list[Outcome]:
        while self._patient and self._down and not self._up():
            await asyncio.wait(self._down.values(), return_when=asyncio.FIRST_COMPLETED)
        if not (left := self._up() or [m for m in self._busy if m not in self._gone]):
            return [[*self._gone.values()][-1]] * len(calls)
        member = self._choose(left, calls[-1].request.images[-1:])
        self._busy[member] += 1
        try:
            outcomes = await member.send(calls)
        finally:
            self._busy[member] -= 1
        if all(map(_suggests_outage, outcomes)):
            self._rest(member)
        return [self._heeded(member, outcome) for outcome in outcomes]

    async def close(self) -> None:
        recovering = list(self._down.values())
        for task in recovering:
            task.cancel()
        await asyncio.gather(*recovering, return_exceptions=True)

    def _up(self) -> list[Member]:
        return [m for m in self._busy if m not in self._down and m not in self._gone]

    def _choose(self, members: list[Member], photo: list[PhotoRef]) -> Member:
        """Questions about one photo stay together where they can, since its caches are there."""
        lead = min(_MOST_LEAD, sum(self._busy.values()) // len(members) // 2)
        chosen = min(members, key=lambda m: self._busy[m] - lead * (self._last.get(m) == photo))
        self._last[chosen] = photo
        return chosen

    def _heeded(self, member: Member, outcome: Outcome) -> Outcome:
        """What is fatal to one member stops the run only when no other is left."""
        if not (isinstance(outcome, Failure) and outcome.kind == "fatal"):
            return outcome
        self._retire(member, outcome)
        return outcome if len(self._gone) == len(self._busy) else replace(outcome, kind="transient")

    def _retire(self, member: Member, failure: Failure) -> None:
        if member not in self._gone and len(self._busy) > 1:
            self._warn(f"{member.name} is out of use. {failure.message}")
        self._gone[member] = failure

    def _rest(self, member: Member) -> None:
        async def recover() -> None:
            try:
                if failure := await member.recovery():
                    self._retire(member, failure)
            finally:
                del self._down[member]

        if member not in self._down and member not in self._gone:
            self._down[member] = asyncio.create_task(recover())


def _suggests_outage(outcome: Outcome) -> bool:
    return isinstance(outcome, Failure) and outcome.kind == "transient" and not outcome.throttled
