"""The ways to know a rate limit: the user says it, headers do, or 429s give it away."""

import time
from typing import NamedTuple, Self

from aiolimiter import AsyncLimiter

from ..core import Allowance

_MINUTE, _HOUR = 60, 3600


class Load(NamedTuple):
    """What calls put on a provider's limits."""

    requests: float = 0
    input: float = 0
    output: float = 0

    def plus(self, other: Self, times: float = 1) -> "Load":
        return Load(*(mine + times * theirs for mine, theirs in zip(self, other, strict=True)))

    def counted_in(self, unit: str) -> float:
        if unit == "requests":
            return self.requests
        return {"input-tokens": self.input, "output-tokens": self.output}.get(
            unit, self.input + self.output
        )


class Turn(NamedTuple):
    """One call's leaving."""

    time: float
    load: Load
    """With a reply as long as its cap."""
    total: Load
    """Of all the calls up to this one, and including it."""
    expected: Load
    """With a reply of the usual length."""


class EvenPace:
    """Spreads calls evenly, which suits a limit however the provider measures its minute."""

    _SLACK = 0.05 / _HOUR  # So that waking late loses nothing.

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
        """Charge the next call with what an earlier one took beyond what was expected."""
        self._owed += amount


class Bucket:
    """A copy of the provider's own bucket, set right by the headers of each response.

    Providers differ in what they charge for a call, such as its cap or its real length, and other
    programs may use the account. So the charge is learned from how fast the bucket drains.
    """

    _MEMORY = 0.95
    _MARGIN = 0.02

    def __init__(self, unit: str, first: Turn) -> None:
        self._unit = unit
        self._drained = self._sent = first.load.counted_in(unit) or 1
        self._latest = 0.0
        self._before: tuple[Turn, Allowance] | None = None
        self._limiter = AsyncLimiter(1)

    def has_room(self, load: Load) -> bool:
        """A little is left over, since calls may overtake each other on the way."""
        charge, limit = self._charge(load), self._limiter.max_rate
        return self._limiter.has_capacity(
            min(charge + min(self._MARGIN * limit, 2 * charge), limit)
        )

    async def take(self, load: Load) -> None:
        await self._limiter.acquire(min(self._charge(load), self._limiter.max_rate))

    async def follow(self, said: Allowance, turn: Turn, total: Load, *, was_taken: bool) -> None:
        """Take in what was said to the call of this turn. `total` is all that has left by now."""
        if turn.time < self._latest:
            return
        if self._before and was_taken:
            then, said_then = self._before
            drained = _refilled(said_then, turn.time - then.time) - said.remaining
            sent = turn.total.plus(then.total, -1).counted_in(self._unit)
            self._drained = self._MEMORY * self._drained + drained
            self._sent = self._MEMORY * self._sent + max(sent, 0)
        self._latest, self._before = turn.time, (turn, said) if was_taken else None
        refill = said.limit * (time.monotonic() - turn.time) / _MINUTE
        left = said.remaining + refill - self._charge(total.plus(turn.total, -1))
        self._limiter = AsyncLimiter(said.limit, _MINUTE)
        await self._limiter.acquire(min(max(said.limit - left, 0), said.limit))

    def _charge(self, load: Load) -> float:
        return max(load.counted_in(self._unit), 0) * max(self._drained, 0) / self._sent


def _refilled(allowance: Allowance, seconds: float) -> float:
    return min(allowance.limit, allowance.remaining + allowance.limit * seconds / _MINUTE)


class LearnedPace:
    """Keeps to the rate at which calls got through between two 429s, and then tries for more.

    A wait that a 429 asks for ends when the provider has room for just one call, so two such
    moments give the rate. The next 429 discards it, or stray ones would slow a run to a crawl.
    """

    def __init__(self) -> None:
        self._marked_at = self._marked_tokens = self._per_minute = 0.0
        self._pace: EvenPace | None = None
        self._calls, self._share = 0, 1.0

    def mark(self, end: float, total: Load) -> None:
        """Note the end of a wait, with all that has got through and the call that goes next."""
        tokens = total.counted_in("tokens")
        if self._pace:
            # A rate that could be far exceeded came from a wait that was rounded up.
            self._per_minute *= 0.75 * self._share if self._share > 1.5 else 0
        elif self._marked_at and tokens > self._marked_tokens:
            self._per_minute = _MINUTE * (tokens - self._marked_tokens) / (end - self._marked_at)
        self._pace = EvenPace(self._per_minute) if self._per_minute else None
        self._marked_at, self._marked_tokens, self._calls = end, tokens, 0

    def has_room(self) -> bool:
        return not self._pace or self._pace.has_room()

    async def take(self, load: Load) -> None:
        if self._pace:
            # It starts just below the rate, and has caught up after 50 calls or 100 seconds.
            seconds = time.monotonic() - self._marked_at
            self._share = 0.96 + (self._calls / 75) ** 4 + (seconds / 150) ** 4
            await self._pace.take(load.counted_in("tokens") / self._share)
            self._calls += 1


class Throttle:
    """How many calls may be out at once. Each 429 gives up a slot, and four replies win one back.

    A burst of rejections thus leaves as many slots as the provider accepted. Halving instead would
    let an occasional stray 429 hold a whole run at a crawl.
    """

    _GAIN_PER_REPLY = 0.25

    def __init__(self, ceiling: int) -> None:
        self._ceiling = ceiling
        self._level = float(ceiling)

    @property
    def limit(self) -> int:
        return int(self._level)

    def succeeded(self) -> None:
        self._level = min(self._ceiling, self._level + self._GAIN_PER_REPLY)

    def throttled(self) -> None:
        self._level = max(1.0, self._level - 1)
