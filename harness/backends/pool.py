"""Several copies of one model: each call goes to the least busy of those that are up."""

import asyncio
from collections.abc import Sequence
from typing import Protocol

from ..core import Failure, Outcome
from .backend import Call


class Member(Protocol):
    async def send(self, calls: Sequence[Call]) -> list[Outcome]: ...

    async def recovery(self) -> Failure | None:
        """Return once it can be used, or with the reason that it never will be."""


class Pool:
    """It repeats no call. A failure goes back to dispatch, whose retry finds another member."""

    def __init__(self, members: Sequence[Member], *, patient: bool) -> None:
        """A patient pool's members start down, and calls wait while none is up."""
        self._busy, self._patient = dict.fromkeys(members, 0), patient
        self._down: dict[Member, asyncio.Task[Failure | None]] = {}
        for member in members if patient else ():
            self._rest(member)

    async def send(self, calls: Sequence[Call]) -> list[Outcome]:
        while not (up := self._up()) and self._patient:
            if not (recovering := [task for task in self._down.values() if not task.done()]):
                return [next(filter(None, (t.result() for t in self._down.values())))] * len(calls)
            await asyncio.wait(recovering, return_when=asyncio.FIRST_COMPLETED)
        member = min(up or self._busy, key=self._busy.__getitem__)
        self._busy[member] += 1
        try:
            outcomes = await member.send(calls)
        finally:
            self._busy[member] -= 1
        if all(map(_suggests_outage, outcomes)):
            self._rest(member)
        return outcomes

    async def close(self) -> None:
        for task in self._down.values():
            task.cancel()
        await asyncio.gather(*self._down.values(), return_exceptions=True)

    def _up(self) -> list[Member]:
        self._down = {m: task for m, task in self._down.items() if not task.done() or task.result()}
        return [member for member in self._busy if member not in self._down]

    def _rest(self, member: Member) -> None:
        if member not in self._down:
            self._down[member] = asyncio.create_task(member.recovery())


def _suggests_outage(outcome: Outcome) -> bool:
    return isinstance(outcome, Failure) and outcome.kind == "transient" and not outcome.throttled
