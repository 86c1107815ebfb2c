"""Keep to the rate limits that a provider states in the headers of its responses."""

from collections.abc import Sequence
from itertools import dropwhile
from typing import NamedTuple

from ..core import StatedRateLimit
from .limits import Permit, Traffic, now

_DRAINED_BY_OTHERS = 1.5
"""A bucket has another user if it drains this many times as fast as our calls can explain."""


class _Report(NamedTuple):
    """A limit as the response to one call stated it."""

    stated: StatedRateLimit
    permit: Permit
    total: Traffic
    """The traffic of all the calls up to and including that one."""
    was_refused: bool


class StatedLimits:
    """Follows the token buckets of one model, or those that several models share."""

    def __init__(self) -> None:
        self.per_minute: dict[str, float] = {}
        """The limits that have been stated, by unit."""
        self.has_other_users = False
        """True once a bucket has drained faster than these calls can explain."""
        self._buckets: dict[str, _Bucket] = {}
        self._total = Traffic()
        self._total_at: dict[Permit, Traffic] = {}
        """For each call in flight, the traffic of all the calls up to and including it."""

    def has_room(self, traffic: Traffic) -> bool:
        return all(bucket.has_room(traffic) for bucket in self._buckets.values())

    def take(self, permit: Permit) -> None:
        """Count a call that is sent, whether or not there is room for it."""
        self._total = self._total_at[permit] = self._total.plus(permit.traffic)
        for bucket in self._buckets.values():
            bucket.take(permit.traffic)

    def is_contradicted_by(self, limits: Sequence[StatedRateLimit], permit: Permit) -> bool:
        """True if the response to this call cannot be describing the same buckets."""
        if not self.per_minute:
            return False
        if self.per_minute != {stated.unit: stated.limit for stated in limits}:
            return True
        return any(self._buckets[one.unit].is_contradicted_by(one, permit) for one in limits)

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
            report = _Report(stated, permit, total, was_refused)
            bucket = self._buckets.setdefault(stated.unit, _Bucket(report))
            bucket.update(report, self._total)
            is_empty = stated.remaining < permit.traffic.counted_in(stated.unit)
            is_surprise = was_refused and is_empty and permit.time > bucket.known_since
            if is_surprise or bucket.charged_share > _DRAINED_BY_OTHERS:
                self.has_other_users = True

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

    _DECAY = 0.95
    _MARGIN = 0.02

    def __init__(self, first: _Report) -> None:
        self._unit, self._latest = first.stated.unit, first
        self._drained = self._sent = first.permit.traffic.counted_in(self._unit) or 1
        self._level, self._level_at = first.stated.remaining, now()
        self.known_since = now()

    @property
    def charged_share(self) -> float:
        """How fast the bucket drains, as a share of the most that the calls could use."""
        return max(self._drained, 0) / self._sent

    def has_room(self, traffic: Traffic) -> bool:
        """True if a call fits with a small margin, since calls may arrive out of order."""
        charge, limit = self._charge(traffic), self._latest.stated.limit
        return self._level_now() >= min(charge + min(self._MARGIN * limit, 2 * charge), limit)

    def take(self, traffic: Traffic) -> None:
        self._level, self._level_at = self._level_now() - self._charge(traffic), now()

    def is_contradicted_by(self, stated: StatedRateLimit, permit: Permit) -> bool:
        """True if a later call found more left than an earlier one, beyond what has flowed in."""
        reports = [(self._latest.permit.time, self._latest.stated), (permit.time, stated)]
        (start, earlier), (end, later) = sorted(reports, key=lambda report: report[0])
        leeway = max(4 * permit.traffic.counted_in(self._unit), self._MARGIN * stated.limit)
        return later.remaining > self._refilled(earlier.remaining, end - start) + leeway

    def update(self, report: _Report, total: Traffic) -> None:
        """Correct the bucket from a report. `total` is the traffic of all the calls sent by now."""
        latest, remaining = self._latest, report.stated.remaining
        if (seconds := report.permit.time - latest.permit.time) < 0:
            return
        if seconds and not (report.was_refused or latest.was_refused):
            drained = self._refilled(latest.stated.remaining, seconds) - remaining
            sent = report.total.plus(latest.total, -1).counted_in(self._unit)
            self._drained = self._DECAY * self._drained + drained
            self._sent = self._DECAY * self._sent + max(sent, 0)
        self._latest = report
        self._level = remaining - self._charge(total.plus(report.total, -1))
        self._level_at = report.permit.time

    def _charge(self, traffic: Traffic) -> float:
        return max(traffic.counted_in(self._unit), 0) * self.charged_share

    def _level_now(self) -> float:
        return self._refilled(self._level, now() - self._level_at)

    def _refilled(self, level: float, seconds: float) -> float:
        limit = self._latest.stated.limit
        return min(limit, level + limit * seconds / 60)
