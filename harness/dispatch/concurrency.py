"""How many calls to one model may be in flight."""

import math
from bisect import insort
from collections import deque
from heapq import nlargest

from .limits import now

MAX_ADAPTED = 512
"""The most calls in flight to one model, without --concurrency."""
_MAX_GROWTH, _MIN_GROWTH = 4, 1.25
_RECENT_REPLIES = 128
_MAX_FREAKS, _REPLIES_PER_FREAK = 2, 16
"""Up to two freak replies, as from a gateway's cache, are passed over once there are enough."""
_MIN_GAP_SECONDS = 0.002
_FIRST_RECOVERY, _RECOVERY_STEP = 0.1, 0.02
"""The slots that the first reply after a refusal restores, and how many more each next one does."""


class Concurrency:
    """A limit on the calls in flight, which falls when the provider refuses calls.

    Each refusal removes one slot, so a burst of them leaves as many slots as the provider accepted.
    Halving the slots would let an occasional stray refusal hold a whole run at a crawl.
    """

    def __init__(self, ceiling: int) -> None:
        self.ceiling = ceiling
        self._tolerated = float(ceiling)
        """How many calls at once the provider is thought to accept."""
        self._replies_in_a_row, self._mean_seconds = 0, 0.0

    @property
    def limit(self) -> int:
        return int(self._tolerated)

    @property
    def gap(self) -> float:
        """The seconds to leave between two calls.

        While refusals hold the limit down, calls are spread out, since a burst would be refused.
        """
        if self._tolerated >= min(self.ceiling, self.limit + 1):
            return 0
        return self._mean_seconds / self._tolerated

    def on_reply(self, in_flight: int, seconds: float) -> None:
        """Count a reply that took these seconds. Its call was one of `in_flight` when sent."""
        self._mean_seconds += (seconds - self._mean_seconds) * (0.1 if self._mean_seconds else 1)
        restored = _FIRST_RECOVERY + _RECOVERY_STEP * self._replies_in_a_row
        self._tolerated = min(self.ceiling, self._tolerated + restored)
        self._replies_in_a_row += 1

    def on_refusal(self) -> None:
        """Count a call that the provider had no room for."""
        self._tolerated = max(1, min(self._tolerated, self.limit + 0.5) - 1)
        self._replies_in_a_row = 0

    def on_error(self) -> None:
        """Count a server error, a timeout or a lost connection."""

    def on_stated_limit(self, calls_per_minute: float) -> None:
        """Note how many calls a minute the provider's headers allow."""


class AdaptiveConcurrency(Concurrency):
    """A limit that also rises for as long as more calls in flight make replies no slower.

    By Little's law, a call that was one of n in flight and took t seconds shows that the server can
    give about n / t replies a second. The best such rate, times the shortest delay, is how many
    calls the server works on at once. The limit is four times that number.

    A server that works on every call at once thus gets four times as many with each quick reply.
    At a server that queues, the delay grows with n, so the rate and the limit stay where they are.
    Either way, a queue must empty well within the timeout at the pace that replies really arrive.
    """

    def __init__(self, first: int, ceiling: int, timeout: float) -> None:
        super().__init__(ceiling)
        self._first, self._timeout = first, timeout
        self._wanted = first
        self._stated = 0.0
        """The calls a minute that the provider's headers allow, which may all be in flight."""
        self._rates: deque[float] = deque(maxlen=_RECENT_REPLIES)
        self._sent_at: deque[float] = deque(maxlen=_RECENT_REPLIES)
        """When the calls that got the latest replies were sent."""
        self._shortest: list[float] = []
        """The few shortest delays so far."""

    @property
    def limit(self) -> int:
        return min(super().limit, self._wanted)

    @property
    def gap(self) -> float:
        """New slots are filled over half the shortest delay, so that a 429 can halt the rise."""
        if not self._shortest:
            return 0
        return max(super().gap, self._shortest[0] / (2 * self._wanted), _MIN_GAP_SECONDS)

    def on_reply(self, in_flight: int, seconds: float) -> None:
        super().on_reply(in_flight, seconds)
        seconds = max(seconds, 1e-6)
        self._rates.append(in_flight / seconds)
        insort(self._shortest, seconds)
        del self._shortest[_MAX_FREAKS + 1 :]
        self._sent_at.append(now() - seconds)
        self._wanted = int(min(max(self._wanted_now(), 1), self.ceiling))

    def _wanted_now(self) -> float:
        freaks = min(len(self._rates) // _REPLIES_PER_FREAK, _MAX_FREAKS)
        unqueued, best_rate = self._shortest[freaks], nlargest(freaks + 1, self._rates)[-1]
        # A queue makes replies slower by the growth, or by its square if calls arrive out of order.
        safe_growth = math.sqrt(self._timeout / (2 * unqueued))
        wanted = max(_MIN_GROWTH, min(_MAX_GROWTH, safe_growth)) * best_rate * unqueued
        if len(self._rates) > _MAX_FREAKS:
            wanted = max(wanted, self._stated)
        real_rate = len(self._sent_at) / max(now() - self._sent_at[0], 1e-6)
        seconds_to_empty = self._timeout / 4
        least = min(self._first, best_rate * max(seconds_to_empty, unqueued))
        return max(min(wanted, real_rate * seconds_to_empty), least)

    def on_error(self) -> None:
        """Errors may have nothing to do with the load, so they only undo the rise."""
        if self.limit > self._first:
            self.on_refusal()

    def on_stated_limit(self, calls_per_minute: float) -> None:
        self._stated = calls_per_minute
