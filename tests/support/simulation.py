"""Drive RateLimiters against simulated servers, on a clock that jumps over every wait."""

import asyncio
import math
import random
import selectors
from dataclasses import dataclass, field

from harness.core import Failure, Reply, StatedRateLimit, Usage
from harness.dispatch.limits import Traffic, now

CALL = Traffic(1, 860, 240)
TOKENS = CALL.counted_in("tokens")


class _JumpingLoop(asyncio.SelectorEventLoop):
    def __init__(self):
        self._clock, selector = 1.0, selectors.SelectSelector()
        selector.select = self._jump
        super().__init__(selector)

    def _jump(self, seconds):
        self._clock += seconds
        return []

    def time(self):
        return self._clock


def lognormal(median=2, sigma=0.7, most=10, seed=0):
    """Delays as slow and uneven as a real model's."""
    rng = random.Random(seed)
    return lambda: min(most, rng.lognormvariate(math.log(median), sigma))


@dataclass
class Server:
    """A server with a token bucket, a number of slots with a queue, or neither."""

    delay: object
    per_minute: float = 0
    burst: float = 0
    """The bucket's size in calls. By default it holds a minute's tokens."""
    headers: bool = False
    retry_after: object = float
    slots: int = 100_000
    refuses: object = lambda server: False
    network: float = 0.005
    """The seconds that a call takes to arrive, on average, and a response too."""
    replies: int = 0
    refusals: int = 0
    in_flight: int = 0
    most_in_flight: int = 0
    delays: list = field(default_factory=list)
    ended: float = 0
    share_used: float = 0
    """Of all that the bucket had to give, from the first call to the last that it took."""

    def __post_init__(self):
        self._jitter = random.Random(0)
        self._size = self._level = self.burst * TOKENS or self.per_minute
        self._slots, self._first, self._last, self._taken = asyncio.Semaphore(self.slots), 0, 0, 0

    async def ask(self):
        sent = now()
        await asyncio.sleep(self.network * self._jitter.uniform(0.5, 1.5))
        outcome = self._take()
        if isinstance(outcome, Reply):
            self.in_flight += 1
            self.most_in_flight = max(self.most_in_flight, self.in_flight)
            async with self._slots:
                await asyncio.sleep(self.delay())
            self.in_flight -= 1
            self.replies += 1
            self.delays.append(now() - sent)
            self.ended = now()
        await asyncio.sleep(self.network)
        return outcome

    def _take(self):
        if self.refuses(self):
            return self._refusal(1)
        if rate := self.per_minute / 60:
            self._first = self._first or now()
            self._level = min(self._size, self._level + rate * (now() - self._last))
            self._last = now()
            if self._level < TOKENS:
                return self._refusal((TOKENS - self._level) / rate + 0.0005)
            self._level -= TOKENS
            self._taken += TOKENS
            self.share_used = self._taken / (self._size + rate * (now() - self._first))
        return Reply("", usage=Usage(CALL.input, 30), rate_limits=self._stated())

    def _refusal(self, wait):
        self.refusals += 1
        details = {"retry_after": self.retry_after(wait), "rate_limits": self._stated()}
        return Failure("transient", "", throttled=True, cause="rate limit", **details)

    def _stated(self):
        return (StatedRateLimit("tokens", self.per_minute, self._level),) if self.headers else ()


def simulate(*models):
    """Get every reply, and give the seconds taken. A model is (limiter, server, calls)."""

    async def get_reply(limiter, server):
        outcome = None
        while not isinstance(outcome, Reply):
            assert not limiter.is_shut_out
            permit = await limiter.acquire(CALL, lambda: False)
            outcome = await server.ask()
            limiter.release(permit, outcome)

    async def get_all():
        await asyncio.gather(
            *(get_reply(limiter, server) for limiter, server, n in models for _ in range(n))
        )
        return now() - 1

    with asyncio.Runner(loop_factory=_JumpingLoop) as runner:
        return runner.run(get_all())
