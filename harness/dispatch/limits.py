"""Ways to keep to a rate limit, which comes from the user, from headers, or from 429 errors."""

import time
from typing import NamedTuple, Self

from aiolimiter import AsyncLimiter

from ..core import StatedRateLimit

_MINUTE, _HOUR = 60, 3600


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


class Permit(NamedTuple):
    """A RateLimiter's permission to send one call, and the traffic at that moment."""

    time: float
    traffic: Traffic
    """The call's traffic if its reply reaches the token limit."""
    total: Traffic
    """The traffic of all the calls so far, including this one."""
    expected: Traffic
    """The call's traffic if its reply has the mean length."""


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


class Bucket:
    """A copy of the provider's token bucket for one unit, corrected by each response's headers.

    Some providers charge a call for its token limit and others for its real length, and other
    programs may use the account. So the charge is learned from how fast the bucket drains.
    """

    _DECAY = 0.95
    _MARGIN = 0.02

    def __init__(self, unit: str, first: Permit) -> None:
        self._unit = unit
        self._drained = self._sent = first.traffic.counted_in(unit) or 1
        self._latest = 0.0
        self._previous: tuple[Permit, StatedRateLimit] | None = None
        self._limiter = AsyncLimiter(1)

    def has_room(self, traffic: Traffic) -> bool:
        """True if a call fits with a small margin, since calls may arrive out of order."""
        charge, limit = self._charge(traffic), self._limiter.max_rate
        return self._limiter.has_capacity(
            min(charge + min(self._MARGIN * limit, 2 * charge), limit)
        )

    async def take(self, traffic: Traffic) -> None:
        await self._limiter.acquire(min(self._charge(traffic), self._limiter.max_rate))

    async def update(
        self, reported: StatedRateLimit, permit: Permit, total: Traffic, *, was_accepted: bool
    ) -> None:
        """Correct the bucket from the rate limit that was reported in the response to one call.

        `total` is the traffic of all the calls sent by now. `was_accepted` is False after a 429.
        """
        if permit.time < self._latest:
            return
        if self._previous and was_accepted:
            then, reported_then = self._previous
            drained = _refilled(reported_then, permit.time - then.time) - reported.remaining
            sent = permit.total.plus(then.total, -1).counted_in(self._unit)
            self._drained = self._DECAY * self._drained + drained
            self._sent = self._DECAY * self._sent + max(sent, 0)
        self._latest = permit.time
        self._previous = (permit, reported) if was_accepted else None
        refill = reported.limit * (time.monotonic() - permit.time) / _MINUTE
        left = reported.remaining + refill - self._charge(total.plus(permit.total, -1))
        self._limiter = AsyncLimiter(reported.limit, _MINUTE)
        await self._limiter.acquire(min(max(reported.limit - left, 0), reported.limit))

    def _charge(self, traffic: Traffic) -> float:
        return max(traffic.counted_in(self._unit), 0) * max(self._drained, 0) / self._sent


def _refilled(reported: StatedRateLimit, seconds: float) -> float:
    return min(reported.limit, reported.remaining + reported.limit * seconds / _MINUTE)


class LearnedRate:
    """Keeps to the rate at which calls got through between two 429s, and then tries for more.

    The wait that a 429 asks for ends when the provider has room for just one call, so the tokens
    sent between the ends of two waits give the rate. The next 429 discards that rate, since stray
    429s would otherwise slow a run to a crawl.
    """

    def __init__(self) -> None:
        self._wait_ended_at = self._tokens_at_wait_end = self._per_minute = 0.0
        self._rate: EvenRate | None = None
        self._calls, self._speedup = 0, 1.0

    def record_wait_end(self, end: float, total: Traffic) -> None:
        """Record that a wait ended at `end`. `total` includes the call that is sent next."""
        tokens = total.counted_in("tokens")
        if self._rate and self._speedup > 1.5:
            # The rate was far exceeded before this 429, so it came from a wait that was rounded up.
            self._per_minute *= 0.75 * self._speedup
        elif self._rate:
            self._per_minute = 0
        elif self._wait_ended_at and tokens > self._tokens_at_wait_end:
            self._per_minute = (
                _MINUTE * (tokens - self._tokens_at_wait_end) / (end - self._wait_ended_at)
            )
        self._rate = EvenRate(self._per_minute) if self._per_minute else None
        self._wait_ended_at, self._tokens_at_wait_end, self._calls = end, tokens, 0

    def has_room(self) -> bool:
        return not self._rate or self._rate.has_room()

    async def take(self, traffic: Traffic) -> None:
        if self._rate:
            # Start just below the learned rate, and speed up to find out whether more is allowed.
            seconds = time.monotonic() - self._wait_ended_at
            self._speedup = 0.96 + (self._calls / 75) ** 4 + (seconds / 150) ** 4
            await self._rate.take(traffic.counted_in("tokens") / self._speedup)
            self._calls += 1


class Throttle:
    """How many calls may be in flight. Each 429 removes a slot, and four replies restore one.

    A burst of rejections thus leaves as many slots as the provider accepted. Halving the slots
    would let an occasional stray 429 hold a whole run at a crawl.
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
