"""Read the names of periods, so that each has one spelling and a place in time."""

import re
from contextlib import suppress
from datetime import UTC, date, datetime

_YEAR_FIRST = re.compile(r"(?P<year>\d{4})[\W_]*q(?P<quarter>[1-4])", re.IGNORECASE | re.ASCII)
_QUARTER_FIRST = re.compile(r"q(?P<quarter>[1-4])[\W_]*(?P<year>\d{4})", re.IGNORECASE | re.ASCII)


def quarter_of(day: date) -> str:
    """The quarter that a day falls in, such as 2026-Q4."""
    return f"{day.year}-Q{(day.month + 2) // 3}"


def standard_period(label: str) -> str:
    """Spell a quarter as 2026-Q4, whether it was typed as 2026q4 or as Q4 2026.

    Any other label is left as it is.
    """
    start = quarter_start(label)
    return quarter_of(start) if start else label


def quarter_start(label: str) -> datetime | None:
    """When the quarter of this name begins, or None if the label names no quarter."""
    label = label.strip()
    found = _YEAR_FIRST.fullmatch(label) or _QUARTER_FIRST.fullmatch(label)
    if not found or int(found["year"]) < 1000:
        return None
    return datetime(int(found["year"]), 3 * int(found["quarter"]) - 2, 1, tzinfo=UTC)


def period_start(label: str) -> datetime | None:
    """When a period begins, if its label is a quarter, a month such as 2026-10, or a date."""
    for form in ("%Y-%m", "%Y-%m-%d"):
        with suppress(ValueError):
            return datetime.strptime(label, form).replace(tzinfo=UTC)
    return quarter_start(label)
