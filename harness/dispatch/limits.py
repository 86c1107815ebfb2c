"""What calls count against a rate limit, and how to keep to one that the user gave."""

import asyncio
from dataclasses import dataclass
from typing import NamedTuple, Self

from aiolimiter import AsyncLimiter

_MINUTE, _HOUR = 60, 3600


def now() -> float:
    """The event loop's clock, which aiolimiter reads too."""
    return asyncio.get_running_loop().time()


class Traffic(NamedTuple):
    """The requests and tokens that some calls count against a provider's rate limits."""

    requests: float = 0
    input: float = 0
    output: float = 0

    def plus(self, other: Self, times: float = 1) -> "Traffic":
        return Traffic(*(mine + times * theirs for mine, theirs in zip(self, other, strict=True)))

    def counted_in(self, unit: str) -> float:
        if unit == "requests":
            return self.requests
        if unit == "input-tokens":
            return self.input
        if unit == "output-tokens":
            return self.output
        return self.input + self.output


@dataclass(frozen=True, eq=False)
class Permit:
    """A RateLimiter's permission to send one call."""

    time: float
    traffic: Traffic
    """The call's traffic if its reply reaches the token limit."""
    expected: Traffic
    """The call's traffic if its reply has the mean length."""
    in_flight: int
    """How many calls to the model are in flight, including this one."""


class EvenRate:
    """Spaces calls evenly, which keeps to a limit however the provider measures its minute."""

    _SLACK = 0.05 / _HOUR  # 50 ms, so that a task that wakes late loses no throughput.

    def __init__(self, per_minute: float) -> None:
        self._limiter = AsyncLimiter(per_minute * _HOUR / _MINUTE, _HOUR)
        self._when_idle = self._limiter.max_rate * (1 - self._SLACK)
        self._owed = 0.0

    def has_room(self) -> bool:
        return self._limiter.has_capacity(self._when_idle)

    async def take(self, amount: float) -> None:
        due = amount + self._owed
        self._owed = min(due, 0)
        await self._limiter.acquire(min(max(due, 0), self._when_idle))

    def correct(self, amount: float) -> None:
        """Charge the next call with the amount by which an earlier call exceeded its estimate."""
        self._owed += amount
