"""Decide when the next call may be sent, so that a run keeps just within its rate limits."""

import asyncio
from collections import deque
from collections.abc import Callable, Mapping
from contextlib import suppress

from ..backends.backend import Identity
from ..core import Failure, Outcome, Reply
from .concurrency import Concurrency
from .learned_rate import LearnedRate
from .limits import EvenRate, Permit, Traffic, now
from .stated_limits import StatedLimits

_POLL_SECONDS, _MAX_SLEEP_SECONDS = 0.01, 0.2
_TIMER_SECONDS = 0.002
"""No timer is this exact, so shorter gaps between calls are added up and waited for together."""
_GAP_SECONDS, _MAX_GAP_SECONDS = 0.02, 0.2
_SPACED_AFTER_A_WAIT = 16
"""After a wait, this many calls are each given the time for a 429 to come back."""
_FIRST_PAUSE, _MAX_PAUSES = 0.05, 11
"""The pause after a 429 doubles while no reply arrives. All 11 add up to well over a minute."""
_FIRST_GUESS_OF_OUTPUT = 1024


class Account:
    """What the models of one provider share: the user's rate limits, and perhaps the provider's."""

    def __init__(self, user_limits: Mapping[str, int]) -> None:
        self.user_limits = {unit: EvenRate(limit) for unit, limit in user_limits.items()}
        self.models = 0
        self.first_refused: RateLimiter | None = None
        """The first model to meet a 429 that no header explained."""
        self.stated_limits = StatedLimits()
        """The provider's limits as they would stand if they were the whole account's."""


class RateLimiter:
    """Admits one model's calls in order, each as soon as every known limit has room.

    A provider may limit each model or the whole account, and does not say which. Limits are taken
    for the model's own unless they drain too fast for that, or, where no header states them, unless
    models meet their first 429 at the same moment.
    """

    def __init__(self, account: Account, concurrency: Concurrency) -> None:
        self._account, self.concurrency = account, concurrency
        account.models += 1
        self.stated_limits, self._learned = StatedLimits(), LearnedRate()
        self._has_separate_limits = False
        """True once the model has stated other limits than the rest of the account."""
        self._first_refused_at, self._may_join_first = 0.0, True
        self._accepted: deque[Permit] = deque(maxlen=1000)
        """The latest calls, without those that were refused."""
        self._lock, self._in_flight = asyncio.Lock(), 0
        self._answered = Traffic()
        self._next_call_at = self._paused_at = 0.0
        self._pauses = self._calls_to_space = 0
        self._gap_after_wait = 0.0
        self._has_had_response = False
        self.last_reply_at = self.longest_delay = 0.0

    @property
    def is_shut_out(self) -> bool:
        """True if 429s have gone on for longer than any limit per minute could explain."""
        return self._pauses > _MAX_PAUSES

    async def acquire(self, traffic: Traffic, is_stopped: Callable[[], bool]) -> Permit | None:
        """Wait until a call may be sent. Gives None if its queue stops first."""
        async with self._lock:
            while not is_stopped():
                wait = max(self._next_call_at, self._learned.next_call_at) - now()
                if wait > _TIMER_SECONDS:
                    await asyncio.sleep(min(wait, _MAX_SLEEP_SECONDS))
                elif self._has_room(traffic):
                    return await self._grant(traffic)
                else:
                    await asyncio.sleep(_POLL_SECONDS)
        return None

    def release(self, permit: Permit, outcome: Outcome) -> None:
        """Free a call's slot, and learn about the limits from its outcome."""
        self._in_flight -= 1
        if not self._has_had_response:
            self._has_had_response, self._next_call_at = True, 0
        if isinstance(outcome, Reply):
            self._on_reply(permit, outcome)
        elif outcome.cause == "rate limit":
            self._on_rate_limit(permit, outcome)
        elif outcome.throttled:
            self.concurrency.on_refusal()
        elif outcome.kind == "transient":
            self.concurrency.on_error()
        self._read_headers(permit, outcome)

    def _has_room(self, traffic: Traffic) -> bool:
        return (
            self._in_flight < self.concurrency.limit
            and all(rate.has_room() for rate in self._account.user_limits.values())
            and all(limits.has_room(traffic) for limits in self._limits_to_keep())
        )

    def _limits_to_keep(self) -> list[StatedLimits]:
        """The model's own stated limits, the account's, or both if a 429 has left that in doubt."""
        own, shared = self.stated_limits, self._account.stated_limits
        if self._has_separate_limits:
            return [own]
        if own.has_other_users:
            return [shared]
        return [own, shared] if self._paused_at else [own]

    async def _grant(self, traffic: Traffic) -> Permit:
        """Count a call against every limit, and give its Permit."""
        if self._first_refused_at and self._may_join_first:
            self._join_first_refused()
        answered = self._answered
        mean_output = (
            answered.output / answered.requests if answered.requests else _FIRST_GUESS_OF_OUTPUT
        )
        expected = traffic._replace(output=min(traffic.output, mean_output))
        self._in_flight += 1
        permit = Permit(now(), traffic, expected, self._in_flight)
        self._accepted.append(permit)
        self._next_call_at = max(self._next_call_at, permit.time) + self._gap()
        self._calls_to_space = max(0, self._calls_to_space - 1)
        self._learned.take(permit)
        self.stated_limits.take(permit)
        if not self._has_separate_limits:
            self._account.stated_limits.take(permit)
        for unit, rate in self._account.user_limits.items():
            await rate.take(expected.counted_in(unit))
        return permit

    def _gap(self) -> float:
        """The seconds until the next call.

        Calls are spaced while the limit is unknown, or a burst would go before any 429 is back.
        """
        if not self._has_had_response:
            return _GAP_SECONDS * self._account.models
        if self._calls_to_space and not self._learned.is_known:
            return max(self._gap_after_wait, self.concurrency.gap)
        return self.concurrency.gap

    def _on_reply(self, permit: Permit, reply: Reply) -> None:
        self._pauses = max(0, self._pauses - 1)
        if reply.rate_limits:
            calls_per_minute = (
                stated.limit / max(permit.expected.counted_in(stated.unit), 1)
                for stated in reply.rate_limits
            )
            self.concurrency.on_stated_limit(min(calls_per_minute))
        self.concurrency.on_reply(permit.in_flight, now() - permit.time)
        self.last_reply_at = now()
        self.longest_delay = max(self.longest_delay, now() - permit.time)
        if reply.usage:
            used = Traffic(1, reply.usage.input, reply.usage.output)
            self._answered = self._answered.plus(used)
            for unit, rate in self._account.user_limits.items():
                rate.correct(used.plus(permit.expected, -1).counted_in(unit))

    def _on_rate_limit(self, permit: Permit, failure: Failure) -> None:
        """Hold back every call after a 429, and slow down unless the headers explain it.

        The 429s of calls that were in flight together double the pause only once.
        """
        retry_after, backoff = failure.retry_after or 0, 0.0
        if permit.time > self._paused_at:
            backoff = _FIRST_PAUSE * 2**self._pauses
            self._paused_at, self._pauses = now(), self._pauses + 1
        self._next_call_at = max(self._next_call_at, now() + max(backoff, retry_after))
        if retry_after:
            self._calls_to_space = _SPACED_AFTER_A_WAIT
            round_trip = min(now() - permit.time, _MAX_GAP_SECONDS)
            self._gap_after_wait = max(min(_GAP_SECONDS, retry_after / 4), round_trip)
        with suppress(ValueError):
            self._accepted.remove(permit)
        if any(s.remaining < permit.traffic.counted_in(s.unit) for s in failure.rate_limits):
            return
        self._learned.on_refusal(permit, retry_after)
        if retry_after:
            self._first_refused_at = self._first_refused_at or permit.time
            self._account.first_refused = self._account.first_refused or self
        else:
            self.concurrency.on_refusal()

    def _read_headers(self, permit: Permit, outcome: Outcome) -> None:
        """Correct the copies of the model's own limits and of the account's."""
        limits, account = outcome.rate_limits, self._account
        was_refused = isinstance(outcome, Failure) and outcome.cause == "rate limit"
        if limits or isinstance(outcome, Reply):
            self._has_separate_limits |= account.stated_limits.differ_from(limits)
        self.stated_limits.release(permit, limits, was_refused=was_refused)
        shared = () if self._has_separate_limits else limits
        account.stated_limits.release(permit, shared, was_refused=was_refused)

    def _join_first_refused(self) -> None:
        """Learn one rate with the model that was refused first, if that stopped this model too."""
        self._may_join_first = False
        if (first := self._account.first_refused) and first is not self:
            calls_since = sum(permit.time > first._first_refused_at for permit in self._accepted)
            if calls_since <= 2 + len(self._accepted) / 20:
                self._learned = first._learned


class RateLimiters:
    """Holds a command's RateLimiter for each model, so that a rate limit is learned only once."""

    def __init__(self) -> None:
        self._by_model: dict[object, RateLimiter] = {}
        self._accounts: dict[object, Account] = {}

    def time_to_give_up(self, least_seconds: float) -> float:
        """When every model will have been silent for these seconds, and for its longest delay."""
        times = (
            limiter.last_reply_at + max(least_seconds, limiter.longest_delay)
            for limiter in self._by_model.values()
            if limiter.last_reply_at
        )
        return max(times, default=0)

    def of(
        self, model: Identity, user_limits: Mapping[str, int], concurrency: Concurrency
    ) -> RateLimiter:
        """The model's RateLimiter. `concurrency` is used only if the model has none yet."""
        server = model.route, model.endpoint, frozenset(user_limits.items())
        account = self._accounts.setdefault(server, Account(user_limits))
        key = server, model.model, type(concurrency), concurrency.ceiling
        if key not in self._by_model:
            self._by_model[key] = RateLimiter(account, concurrency)
        return self._by_model[key]
