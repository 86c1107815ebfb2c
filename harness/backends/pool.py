"""Balance calls over several copies of one model, such as servers or Ray replicas."""

import asyncio
from collections.abc import Sequence
from typing import Protocol

from msgspec.structs import replace

from ..core import Failure, Outcome, PhotoRef, Warn
from .backend import Call

_MAX_LEAD = 8
"""A member that has a photo in its caches is preferred even with this many more calls."""


class Member(Protocol):
    name: str

    async def send(self, calls: Sequence[Call]) -> list[Outcome]: ...

    async def wait_until_up(self) -> Failure | None:
        """Wait until the member is usable. Returns a Failure if it never will be."""


class Pool:
    """Sends each call to the least busy member that is up.

    The pool never retries. It returns the failure, and the caller's retry reaches another member.
    """

    def __init__(self, members: Sequence[Member], warn: Warn, *, wait_for_members: bool) -> None:
        """With `wait_for_members`, all start as down, and calls wait until one is up."""
        self._warn, self._wait_for_members = warn, wait_for_members
        self._in_flight = dict.fromkeys(members, 0)
        self._down: dict[Member, asyncio.Task[None]] = {}
        self._retired: dict[Member, Failure] = {}
        self._last_photo: dict[Member, list[PhotoRef]] = {}
        if wait_for_members:
            for member in members:
                self._mark_down(member)

    async def send(self, calls: Sequence[Call]) -> list[Outcome]:
        while self._wait_for_members and self._down and not self._up():
            await asyncio.wait(self._down.values(), return_when=asyncio.FIRST_COMPLETED)
        usable = self._up() or [member for member in self._in_flight if member not in self._retired]
        if not usable:
            last_failure = list(self._retired.values())[-1]
            return [last_failure] * len(calls)
        member = self._choose(usable, calls[-1].request.images[-1:])
        self._in_flight[member] += 1
        try:
            outcomes = await member.send(calls)
        finally:
            self._in_flight[member] -= 1
        if all(map(_suggests_outage, outcomes)):
            self._mark_down(member)
        return [self._retire_if_fatal(member, outcome) for outcome in outcomes]

    async def close(self) -> None:
        recovering = list(self._down.values())
        for task in recovering:
            task.cancel()
        await asyncio.gather(*recovering, return_exceptions=True)

    def _up(self) -> list[Member]:
        return [m for m in self._in_flight if m not in self._down and m not in self._retired]

    def _choose(self, members: list[Member], photo: list[PhotoRef]) -> Member:
        """Pick the least busy member, but favour one that has this photo in its caches."""
        lead = min(_MAX_LEAD, sum(self._in_flight.values()) // len(members) // 2)

        def load(member: Member) -> int:
            has_photo = self._last_photo.get(member) == photo
            return self._in_flight[member] - (lead if has_photo else 0)

        chosen = min(members, key=load)
        self._last_photo[chosen] = photo
        return chosen

    def _retire_if_fatal(self, member: Member, outcome: Outcome) -> Outcome:
        """Retire a member after a fatal failure, which stays fatal only if no member is left."""
        if not (isinstance(outcome, Failure) and outcome.kind == "fatal"):
            return outcome
        self._retire(member, outcome)
        if len(self._retired) == len(self._in_flight):
            return outcome
        return replace(outcome, kind="transient")

    def _retire(self, member: Member, failure: Failure) -> None:
        if member not in self._retired and len(self._in_flight) > 1:
            self._warn(f"{member.name} is out of use. {failure.message}")
        self._retired[member] = failure

    def _mark_down(self, member: Member) -> None:
        """Keep calls from a member until it has recovered."""

        async def recover() -> None:
            try:
                if failure := await member.wait_until_up():
                    self._retire(member, failure)
            finally:
                del self._down[member]

        if member not in self._down and member not in self._retired:
            self._down[member] = asyncio.create_task(recover())


def _suggests_outage(outcome: Outcome) -> bool:
    return isinstance(outcome, Failure) and outcome.kind == "transient" and not outcome.throttled
