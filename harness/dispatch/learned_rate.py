"""Learn a rate limit that no header states, from the waits that its 429s ask for."""

from collections import deque
from dataclasses import dataclass, field

from .limits import Permit, now

_ROUNDED_WAITS = (1, 2, 3)
"""Waits that may have been rounded up by much of their length."""
_PROBE_GROWTH = 1.8
"""While a rate is probed for, it grows by this factor in the time of one wait."""
_KEPT_AFTER_PROBE, _KEPT_AFTER_REFUSAL = 0.7, 0.92
"""The share of the rate that met a 429 with which calls go on, if the bucket is small."""
_FIRST_SPEED = 0.96
_MAX_GAP_SECONDS = 10
"""A rate that was learned from large calls must not keep smaller ones waiting for minutes."""
_CALLS_TO_DOUBLE, _WAITS_TO_DOUBLE, _MAX_SECONDS_TO_DOUBLE = 40, 30, 150
"""A learned rate doubles after so many calls, slowly at first.

A small bucket wastes each wait, so there it also takes the time of so many waits.
"""


@dataclass
class _Stretch:
    """The calls that were sent from the end of one wait until the next 429."""

    start: float
    calls: int = 0
    accepted: int = 0
    latest_times: deque[float] = field(default_factory=lambda: deque(maxlen=6))

    @property
    def final_rate(self) -> float:
        """The calls a second at which the last few were sent."""
        seconds = self.latest_times[-1] - self.latest_times[0]
        return (len(self.latest_times) - 1) / seconds if seconds else 0


class LearnedRate:
    """Spaces calls at the rate at which they got through between two 429s, and then tries for more.

    A wait ends when the provider has room for just one call, so the calls that it accepts from the
    end of one wait to the end of the next give its rate. Calls are counted and not tokens, since
    nothing says how this provider counts those.

    That fails if waits are rounded up and the bucket is so small that it overflows meanwhile. So
    after a first wait of a second or so, the rate is raised quickly until the next 429. If the
    provider takes about as much as in its first burst, its bucket is small. The rate then follows
    the speed at which calls were refused.
    """

    def __init__(self) -> None:
        self.next_call_at = 0.0
        self._stretch = self._last_accepted = _Stretch(0)
        """The present stretch, and the last one of which any call was accepted."""
        self._wait, self._wait_ends = 0.0, 0.0
        """The latest wait that was asked for, and its end. The end is 0 once calls go on."""
        self._first_burst = 0
        """The calls that were accepted before the first wait."""
        self._rate, self._speed = 0.0, 1.0
        """The learned calls a second, or 0, and the multiple of that at which calls are sent."""
        self._is_probing = self._has_small_bucket = False
        self._early_refusals = 0
        """How many 429s in a row have come before the learned rate could explain them."""

    @property
    def is_known(self) -> bool:
        return self._rate > 0

    def take(self, permit: Permit) -> None:
        """Count a call that is sent, and set the time of the next."""
        if self._wait_ends:
            if self._stretch.accepted > 0:
                self._learn_from(self._stretch)
                self._last_accepted = self._stretch
            elif self.is_known and self._last_accepted.start and not self._has_small_bucket:
                # The last wait was too short, so the calls before it took longer than was thought.
                earlier = self._last_accepted
                self._rate = earlier.accepted / (self._wait_ends - earlier.start)
            self._stretch, self._wait_ends = _Stretch(min(self._wait_ends, permit.time)), 0
        if self._rate:
            self._speed = self._speed_after(permit.time - self._stretch.start)
            gap = min(1 / (self._rate * self._speed), _MAX_GAP_SECONDS)
            # A call that was sent a little late does not delay the next.
            self.next_call_at = max(self.next_call_at, permit.time - gap / 4) + gap
        self._stretch.calls += 1
        self._stretch.accepted += 1
        self._stretch.latest_times.append(permit.time)

    def on_refusal(self, permit: Permit, wait: float) -> None:
        """Count a 429 that asks for a wait of these seconds, or 0 if it names none."""
        if permit.time >= self._stretch.start:
            self._stretch.accepted -= 1
        if wait and now() + wait > self._wait_ends:
            self._wait = wait
            self.next_call_at = self._wait_ends = now() + wait

    def _speed_after(self, seconds: float) -> float:
        waits = seconds / self._wait
        if self._is_probing:
            return float(_PROBE_GROWTH ** min(waits, 100))
        # A rate that was learned from few calls may be far too low, so it is tested sooner.
        calls_to_double = min(_CALLS_TO_DOUBLE, 10 + 2 * self._last_accepted.calls)
        progress = self._stretch.calls / calls_to_double
        if self._has_small_bucket:
            progress = min(progress, waits / _WAITS_TO_DOUBLE)
        return _FIRST_SPEED + progress**4 + (seconds / _MAX_SECONDS_TO_DOUBLE) ** 4

    def _learn_from(self, stretch: _Stretch) -> None:
        if not self._first_burst:
            self._first_burst, self._is_probing = stretch.accepted, self._wait in _ROUNDED_WAITS
            self._rate = stretch.accepted / self._wait if self._is_probing else 0
            return
        if self._is_probing:
            self._has_small_bucket = stretch.accepted > self._first_burst / 2
        # A large bucket has saved up what the slow start left unused, so it refuses later.
        earliest = 0.98 if self._has_small_bucket else 1.1
        was_early = self.is_known and not self._is_probing and self._speed < earliest
        self._early_refusals = self._early_refusals + 1 if was_early else 0
        self._rate = stretch.accepted / (self._wait_ends - stretch.start)
        # A rate that was far exceeded before this 429 was too low, whatever the bucket's size.
        if self._has_small_bucket or (self._speed > 4 and not self._is_probing):
            kept = _KEPT_AFTER_PROBE if self._is_probing else _KEPT_AFTER_REFUSAL
            self._rate = max(self._rate, kept * stretch.final_rate)
        self._is_probing = False
        # Stray 429s come at any speed, and would slow a run to a crawl. Learn the rate afresh.
        if self._early_refusals > (2 if self._has_small_bucket else 1):
            self._rate = self._early_refusals = 0
            if self._has_small_bucket:
                self._first_burst, self._has_small_bucket = 0, False
