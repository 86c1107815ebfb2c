"""Decide when the next call may be sent, so that a run keeps just within its rate limits."""

import asyncio
import time
from collections.abc import Callable, Mapping

from ..backends.backend import Identity
from ..core import Failure, Outcome, Reply
from .limits import Bucket, EvenRate, LearnedRate, Permit, Throttle, Traffic

_POLL_SECONDS = 0.01
_GAP_SECONDS, _SPACED_AFTER_A_WAIT = 0.02, 16
"""After a wait that the provider asked for, this many calls are sent this far apart."""
_FIRST_PAUSE, _MAX_PAUSES = 0.05, 11
"""The pause after a 429 doubles while no reply arrives. All 11 add up to well over a minute."""
_FIRST_GUESS_OF_OUTPUT = 1024


class RateLimiter:
    """Admits one model's calls in order, each as soon as every known rate limit has room."""

    def __init__(self, user_limits: Mapping[str, EvenRate], concurrency: int) -> None:
        """`user_limits` has the user's own limits by unit. Other RateLimiters may share them."""
        self._user_limits = user_limits
        self._buckets: dict[str, Bucket] = {}
        self._learned = LearnedRate()
        self._throttle, self._in_flight = Throttle(concurrency), 0
        self._lock = asyncio.Lock()
        self._total = self._answered = Traffic()
        self._not_before = self._paused_at = self._wait_ends = 0.0
        self._pauses = self._calls_to_space = 0
        self._gap = _GAP_SECONDS
        self._has_had_response = False
        self.limits: dict[str, float] = {}
        """The limits per minute, by unit, that the provider has reported."""

    @property
    def is_shut_out(self) -> bool:
        """True if 429s have gone on for longer than any limit per minute could explain."""
        return self._pauses > _MAX_PAUSES

    async def acquire(self, traffic: Traffic, is_stopped: Callable[[], bool]) -> Permit | None:
        """Wait until a call may be sent. Gives None if its queue stops first."""
        async with self._lock:
            while not is_stopped():
                if self._has_room(traffic):
                    return await self._grant(traffic)
                await asyncio.sleep(_POLL_SECONDS)
        return None

    async def release(self, permit: Permit, outcome: Outcome) -> None:
        """Free a call's slot, and learn about the limits from its outcome."""
        is_limited = isinstance(outcome, Failure) and outcome.cause == "rate limit"
        self._in_flight -= 1
        if isinstance(outcome, Failure) and outcome.throttled:
            self._throttle.throttled()
        if not self._has_had_response:
            self._has_had_response, self._not_before = True, 0
        if isinstance(outcome, Reply):
            self._on_reply(permit, outcome)
        elif is_limited:
            self._pause(permit, outcome.retry_after or 0)
        for reported in outcome.rate_limits:
            self.limits[reported.unit] = reported.limit
            if reported.unit not in self._buckets:
                self._buckets[reported.unit] = Bucket(reported.unit, permit)
            await self._buckets[reported.unit].update(
                reported, permit, self._total, was_accepted=not is_limited
            )

    def _has_room(self, traffic: Traffic) -> bool:
        return (
            time.monotonic() >= self._not_before
            and self._in_flight < self._throttle.limit
            and self._learned.has_room()
            and all(rate.has_room() for rate in self._user_limits.values())
            and all(bucket.has_room(traffic) for bucket in self._buckets.values())
        )

    async def _grant(self, traffic: Traffic) -> Permit:
        """Count a call against every limit, and give its Permit."""
        now, answered = time.monotonic(), self._answered
        mean_output = (
            answered.output / answered.requests if answered.requests else _FIRST_GUESS_OF_OUTPUT
        )
        expected = traffic._replace(output=min(traffic.output, mean_output))
        self._total = self._total.plus(traffic)
        self._in_flight += 1
        permit = Permit(now, traffic, self._total, expected)
        if self._wait_ends:
            self._learned.record_wait_end(self._wait_ends, self._total)
            self._wait_ends = 0
        # Space calls while the limit is unknown, or a burst would be sent before any 429 is back.
        if self._calls_to_space or not self._has_had_response:
            self._not_before = now + self._gap
            self._calls_to_space = max(0, self._calls_to_space - 1)
        await self._learned.take(traffic)
        for unit, rate in self._user_limits.items():
            await rate.take(permit.expected.counted_in(unit))
        for bucket in self._buckets.values():
            await bucket.take(traffic)
        return permit

    def _on_reply(self, permit: Permit, reply: Reply) -> None:
        self._pauses = max(0, self._pauses - 1)
        self._throttle.succeeded()
        if reply.usage:
            used = Traffic(1, reply.usage.input, reply.usage.output)
            self._answered = self._answered.plus(used)
            for unit, rate in self._user_limits.items():
                rate.correct(used.plus(permit.expected, -1).counted_in(unit))

    def _pause(self, permit: Permit, retry_after: float) -> None:
        """Hold back every call after a 429.

        `retry_after` is the wait that the provider asked for. The 429s of calls that were in flight
        together double the pause only once.
        """
        now, backoff = time.monotonic(), 0.0
        self._total = self._total.plus(permit.traffic, -1)
        if permit.time > self._paused_at:
            backoff = _FIRST_PAUSE * 2**self._pauses
            self._paused_at, self._pauses = now, self._pauses + 1
        self._not_before = max(self._not_before, now + max(retry_after, backoff))
        if retry_after:
            self._wait_ends = max(self._wait_ends, now + retry_after)
            self._calls_to_space = _SPACED_AFTER_A_WAIT
            self._gap = min(_GAP_SECONDS, retry_after / 4)


class RateLimiters:
    """Holds a command's RateLimiter for each model, so that a rate limit is learned only once."""

    def __init__(self) -> None:
        self._by_model: dict[object, RateLimiter] = {}
        self._by_server: dict[object, dict[str, EvenRate]] = {}

    def of(self, model: Identity, rate_limits: Mapping[str, int], concurrency: int) -> RateLimiter:
        """The model's RateLimiter. All the models on a server share the user's `rate_limits`."""
        server = model.route, model.endpoint, frozenset(rate_limits.items())
        if server not in self._by_server:
            self._by_server[server] = {unit: EvenRate(limit) for unit, limit in rate_limits.items()}
        key = server, model.model, concurrency
        if key not in self._by_model:
            self._by_model[key] = RateLimiter(self._by_server[server], concurrency)
        return self._by_model[key]
