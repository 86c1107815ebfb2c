"""A provider's limit on tokens a minute, as a true bucket."""

import time

from .provider_replies import Http


class TokenBucket:
    """It refills steadily, and a call that does not fit is told how long to wait."""

    def __init__(self, per_minute, level=None, *, headers="openai", size=None, rounding=None):
        self.per_minute, self._headers = per_minute, headers
        self._size, self._rounding = size or per_minute, rounding or "{:.3f}".format
        self._level = self._size if level is None else level
        self._first = self._last = None
        self._granted, self.taken, self.refusals = self._level, 0, 0
        self.share_used = 0
        """Of all that the bucket had to give, from the first call to the last that it took."""

    def take(self, tokens):
        """The 429 for a call of so many tokens, or None if it fits."""
        now, rate = time.monotonic(), self.per_minute / 60
        self._first = self._first or now
        self._level = min(self._size, self._level + rate * (now - (self._last or now)))
        self._last = now
        if tokens > self._level:
            self.refusals += 1
            wait = {"retry-after": str(self._rounding((tokens - self._level) / rate + 0.0005))}
            error = {"message": "Rate limit reached.", "code": "rate_limit_exceeded"}
            return Http(429, {"error": error}, wait | self.headers())
        self._level -= tokens
        self.taken += tokens
        self.share_used = self.taken / (self._granted + rate * (now - self._first))
        return None

    def headers(self):
        name = {
            "openai": "x-ratelimit-{}-tokens",
            "anthropic": "anthropic-ratelimit-input-tokens-{}",
            None: "x-other-{}",
        }[self._headers]
        amounts = {"limit": self.per_minute, "remaining": int(self._level)}
        return {name.format(part): str(amount) for part, amount in amounts.items()}
