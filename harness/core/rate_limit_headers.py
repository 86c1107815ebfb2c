"""Read a server's rate limits and retry delay from its response."""

import re
import time
from collections.abc import Mapping
from email.utils import parsedate_to_datetime

from .exchange import StatedRateLimit

_LIMIT_HEADERS = ("x-ratelimit-{part}-{unit}", "anthropic-ratelimit-{unit}-{part}")
_UNITS = ("requests", "tokens", "input-tokens", "output-tokens")
_AMOUNT = re.compile(r"\d{1,15}(\.\d+)?")
_BODY_DELAY = re.compile(r"retryDelay\\?\": ?\\?\"([\d.]+)s|retry in ([\d.]+)s")
_DURATION = re.compile(r"(\d+(?:\.\d+)?)(ms|[hms])")
_SECONDS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600}


def requested_wait(headers: Mapping[str, str], body: str = "") -> float | None:
    """The seconds to wait before a retry, if Retry-After or an equivalent states them."""
    if (milliseconds := _seconds(headers.get("retry-after-ms", ""))) is not None:
        return milliseconds / 1000
    if (seconds := _seconds(headers.get("retry-after", ""))) is not None:
        return seconds
    if delay := _BODY_DELAY.search(body):
        return _seconds(delay[1] or delay[2])
    reset = _seconds(headers.get("x-ratelimit-reset", ""))
    return reset if reset is not None and reset < _SECONDS["h"] else None


def stated_rate_limits(headers: Mapping[str, str]) -> tuple[StatedRateLimit, ...]:
    """The rate limits in a response's headers, whose names are in lower case."""
    found = {}
    for header in _LIMIT_HEADERS:
        for unit in _UNITS:
            limit = str(headers.get(header.format(part="limit", unit=unit), ""))
            left = str(headers.get(header.format(part="remaining", unit=unit), ""))
            if _AMOUNT.fullmatch(limit) and _AMOUNT.fullmatch(left) and float(limit) >= 1:
                found[unit] = StatedRateLimit(unit, float(limit), min(float(left), float(limit)))
    return tuple(found.values())


def _seconds(text: str) -> float | None:
    """Read "2", "1.5", "6m0s" or an HTTP date."""
    if re.fullmatch(r"\d+(\.\d+)?", text):
        return float(text)
    if text and not _DURATION.sub("", text):
        return sum(float(amount) * _SECONDS[unit] for amount, unit in _DURATION.findall(text))
    try:
        return max(0.0, parsedate_to_datetime(text).timestamp() - time.time())
    except ValueError:
        return None
