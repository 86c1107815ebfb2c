"""Keep to the rate limits that a provider states in the headers of its responses."""

import math
from collections.abc import Sequence
from itertools import dropwhile
from typing import NamedTuple

from ..core import StatedRateLimit
from .limits import Permit, Traffic, now

_MARGIN = 0.02
_SECONDS_IN_TRANSIT, _SECONDS_REMEMBERED = 0.2, 30
_CALLS_PRESUMED = 8
"""A bucket begins as if this many calls had been charged for their token limit."""
_DRAINED_BY_OTHERS = 1.5
"""A bucket has another user if it drains this many times as fast as our calls can explain."""


class _Report(NamedTuple):
    """A limit as the response to one call stated it."""

    stated: StatedRateLimit
    permit: Permit
    total: Traffic
    """The traffic of all the calls up to and including that one."""


class StatedLimits:
    """Follows the token buckets of one model, or those that several models share."""

    def __init__(self) -> None:
        self.per_minute: dict[str, float] = {}
        """The limits that have been stated, by unit."""
        self._buckets: dict[str, _Bucket] = {}
        self._total = Traffic()
        self._total_at: dict[Permit, Traffic] = {}
        """For each call in flight, the traffic of all the calls up to and including it."""

    @property
    def has_other_users(self) -> bool:
        """True if a bucket drains faster than these calls can explain."""
        return any(bucket.charged_share > _DRAINED_BY_OTHERS for bucket in self._buckets.values())

    def has_room(self, traffic: Traffic) -> bool:
        return all(bucket.has_room(traffic) for bucket in self._buckets.values())

    def take(self, permit: Permit) -> None:
        """Count a call that is sent, whether or not there is room for it."""
        self._total = self._total_at[permit] = self._total.plus(permit.traffic)
        for bucket in self._buckets.values():
            bucket.take(permit.traffic)

    def differ_from(self, limits: Sequence[StatedRateLimit]) -> bool:
        """True if limits have been stated, and they are not these."""
        return bool(self.per_minute) and self.per_minute != {one.unit: one.limit for one in limits}

    def release(
        self, permit: Permit, limits: Sequence[StatedRateLimit], *, was_refused: bool
    ) -> None:
        """End a call, and correct the buckets from the limits that its response stated."""
        if permit not in self._total_at:
            return
        if was_refused:
            self._refund(permit)
        total = self._total_at.pop(permit)
        for stated in limits:
            self.per_minute[stated.unit] = stated.limit
            report = _Report(stated, permit, total)
            bucket = self._buckets.setdefault(stated.unit, _Bucket(report))
            if not was_refused:
                bucket.learn_charge(report)
            bucket.correct_level(report, self._total)

    def _refund(self, refused: Permit) -> None:
        """Take a refused call out of every total that includes it."""
        self._total = self._total.plus(refused.traffic, -1)
        for permit in dropwhile(lambda permit: permit is not refused, self._total_at):
            self._total_at[permit] = self._total_at[permit].plus(refused.traffic, -1)


class _Bucket:
    """A copy of the provider's token bucket for one unit, corrected by each response's headers.

    Some providers charge a call for its token limit and others for its real length, and other
    programs may use the account. So the charge is learned from how fast the bucket drains.
    """

    def __init__(self, first: _Report) -> None:
        self._unit, self._latest = first.stated.unit, first
        self._latest_accepted: _Report | None = None
        self._drained = self._sent = _CALLS_PRESUMED * first.permit.traffic.counted_in(self._unit)
        self._level, self._level_at = first.stated.remaining, now()
        self._in_transit, self._sent_at = 0.0, 0.0
        """The charge of the calls that were sent in the last moments, as of the latest call."""

    @property
    def charged_share(self) -> float:
        """How fast the bucket drains, as a share of the most that the calls could use."""
        return max(self._drained, 0) / max(self._sent, 1)

    def has_room(self, traffic: Traffic) -> bool:
        """True if a call fits with a margin, since calls may arrive out of order."""
        charge, limit = self._charge(traffic), self._latest.stated.limit
        margin = min(_MARGIN * limit, 2 * charge) + self._in_transit_now()
        return self._level_now() >= min(charge + margin, limit)

    def take(self, traffic: Traffic) -> None:
        charge = self._charge(traffic)
        self._level, self._level_at = self._level_now() - charge, now()
        self._in_transit, self._sent_at = self._in_transit_now() + charge, now()

    def learn_charge(self, report: _Report) -> None:
        """Compare what has drained since the latest accepted call with what was sent since."""
        if latest := self._latest_accepted:
            if (seconds := report.permit.time - latest.permit.time) <= 0:
                return
            drained = self._refilled(latest.stated.remaining, seconds) - report.stated.remaining
            sent = report.total.plus(latest.total, -1).counted_in(self._unit)
            kept = math.exp(-seconds / _SECONDS_REMEMBERED)
            self._drained, self._sent = kept * self._drained + drained, kept * self._sent + sent
        self._latest_accepted = report

    def correct_level(self, report: _Report, total: Traffic) -> None:
        """Set the level from a report. `total` is the traffic of all the calls sent by now."""
        if report.permit.time >= self._latest.permit.time:
            self._latest, self._level_at = report, report.permit.time
            self._level = report.stated.remaining - self._charge(total.plus(report.total, -1))

    def _in_transit_now(self) -> float:
        return self._in_transit * math.exp((self._sent_at - now()) / _SECONDS_IN_TRANSIT)

    def _charge(self, traffic: Traffic) -> float:
        return max(traffic.counted_in(self._unit), 0) * self.charged_share

    def _level_now(self) -> float:
        return self._refilled(self._level, now() - self._level_at)

    def _refilled(self, level: float, seconds: float) -> float:
        limit = self._latest.stated.limit
        return min(limit, level + limit * seconds / 60)
