"""When the next call may leave, so that a run uses its rate limits and does not run into them."""

import asyncio
import time
from collections.abc import Callable, Mapping

from ..backends.backend import Identity
from ..core import Failure, Outcome, Reply
from .limits import Bucket, EvenPace, LearnedPace, Load, Throttle, Turn

_POLL_SECONDS = 0.01
_GAP_SECONDS, _SPACED_AFTER_A_WAIT = 0.02, 16
_FIRST_PAUSE, _MOST_PAUSES = 0.05, 11
"""Pauses double while nothing is answered, and these add up to well over a minute."""
_FIRST_GUESS_OF_OUTPUT = 1024


class Pacer:
    """Lets calls go in the order that they came, each as soon as every known limit has room."""

    def __init__(self, stated: Mapping[str, EvenPace], at_once: int) -> None:
        """`stated` has the pace for each of the user's own limits, which other pacers may share."""
        self._stated = stated
        self._buckets: dict[str, Bucket] = {}
        self._learned = LearnedPace()
        self._throttle, self._out = Throttle(at_once), 0
        self._line = asyncio.Lock()
        self._total = self._answered = Load()
        self._not_before = self._paused_at = self._wait_ends = 0.0
        self._pauses = self._to_space = 0
        self._gap = _GAP_SECONDS
        self._has_heard = False
        self.limits: dict[str, float] = {}
        """What the provider has said that it allows a minute, by unit."""

    @property
    def is_shut_out(self) -> bool:
        """Whether 429s have gone on for longer than any limit a minute could explain."""
        return self._pauses > _MOST_PAUSES

    async def turn(self, load: Load, is_stopped: Callable[[], bool]) -> Turn | None:
        """Wait until a call may leave. None if its job stops first."""
        async with self._line:
            while not is_stopped():
                if self._has_room(load):
                    return await self._leave(load)
                await asyncio.sleep(_POLL_SECONDS)
        return None

    async def hear(self, turn: Turn, outcome: Outcome) -> None:
        """Learn from how the call of this turn ended."""
        is_limited = isinstance(outcome, Failure) and outcome.cause == "rate limit"
        self._out -= 1
        if isinstance(outcome, Failure) and outcome.throttled:
            self._throttle.throttled()
        if not self._has_heard:
            self._has_heard, self._not_before = True, 0
        if isinstance(outcome, Reply):
            self._answer(turn, outcome)
        elif is_limited:
            self._pause(turn, outcome.retry_after or 0)
        for said in outcome.allowances:
            self.limits[said.unit] = said.limit
            if said.unit not in self._buckets:
                self._buckets[said.unit] = Bucket(said.unit, turn)
            await self._buckets[said.unit].follow(said, turn, self._total, was_taken=not is_limited)

    def _has_room(self, load: Load) -> bool:
        return (
            time.monotonic() >= self._not_before
            and self._out < self._throttle.limit
            and self._learned.has_room()
            and all(pace.has_room() for pace in self._stated.values())
            and all(bucket.has_room(load) for bucket in self._buckets.values())
        )

    async def _leave(self, load: Load) -> Turn:
        now, answered = time.monotonic(), self._answered
        usual = answered.output / answered.requests if answered.requests else _FIRST_GUESS_OF_OUTPUT
        self._total, self._out = self._total.plus(load), self._out + 1
        turn = Turn(now, load, self._total, load._replace(output=min(load.output, usual)))
        if self._wait_ends:
            self._learned.mark(self._wait_ends, self._total)
            self._wait_ends = 0
        # While the limit is unknown, a burst would all be on its way before the first 429 is back.
        if self._to_space or not self._has_heard:
            self._not_before, self._to_space = now + self._gap, max(0, self._to_space - 1)
        await self._learned.take(load)
        for unit, pace in self._stated.items():
            await pace.take(turn.expected.counted_in(unit))
        for bucket in self._buckets.values():
            await bucket.take(load)
        return turn

    def _answer(self, turn: Turn, reply: Reply) -> None:
        self._pauses = max(0, self._pauses - 1)
        self._throttle.succeeded()
        if reply.usage:
            used = Load(1, reply.usage.input, reply.usage.output)
            self._answered = self._answered.plus(used)
            for unit, pace in self._stated.items():
                pace.correct(used.plus(turn.expected, -1).counted_in(unit))

    def _pause(self, turn: Turn, asked: float) -> None:
        """Hold back every call. Those that were on their way together count as one collision."""
        now, backoff = time.monotonic(), 0.0
        self._total = self._total.plus(turn.load, -1)
        if turn.time > self._paused_at:
            backoff = _FIRST_PAUSE * 2**self._pauses
            self._paused_at, self._pauses = now, self._pauses + 1
        self._not_before = max(self._not_before, now + max(asked, backoff))
        if asked:
            self._wait_ends = max(self._wait_ends, now + asked)
            self._to_space = _SPACED_AFTER_A_WAIT
            self._gap = min(_GAP_SECONDS, asked / 4)


class Pacers:
    """A command's Pacer for each model, so that a rate limit is learnt only once."""

    def __init__(self) -> None:
        self._by_model: dict[object, Pacer] = {}
        self._by_server: dict[object, dict[str, EvenPace]] = {}

    def of(self, model: Identity, rate_limits: Mapping[str, int], at_once: int) -> Pacer:
        """The model's Pacer. The user's `rate_limits` are shared by all the models on a server."""
        server = model.route, model.endpoint, frozenset(rate_limits.items())
        if server not in self._by_server:
            self._by_server[server] = {unit: EvenPace(limit) for unit, limit in rate_limits.items()}
        key = server, model.model, at_once
        if key not in self._by_model:
            self._by_model[key] = Pacer(self._by_server[server], at_once)
        return self._by_model[key]
