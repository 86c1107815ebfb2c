"""Read dates with times of day, as cameras, field tools and spreadsheets write them."""

import re
from collections.abc import Iterable
from contextlib import suppress
from datetime import datetime

_EXIF_DATE = re.compile(r"^(\d{4}):(\d\d):")
_YEAR_LAST = re.compile(r"\d\d?[/.-](\d\d?)[/.-]\d{2,4}\b")
_HAS_DATE = re.compile(r"\d[/.-]\w+[/.-]\d|[A-Za-z]{3}.* \d{4}\b")


def as_times(cells: Iterable[str]) -> dict[str, datetime]:
    """The time for each cell of a column that has both a date and a time of day.

    The day comes before the month, unless some cell shows that it cannot.
    """
    distinct = {cell for cell in cells if re.search(r"\d:\d\d", cell)}
    seconds = (int(found[1]) for cell in distinct if (found := _YEAR_LAST.match(cell)))
    is_day_first = max(seconds, default=0) <= 12
    times = {cell: as_time(cell, is_day_first=is_day_first) for cell in distinct}
    return {cell: time for cell, time in times.items() if time}


def as_time(cell: str, *, is_day_first: bool = True) -> datetime | None:
    """One date, with its time of day if it has one. None if it is no date."""
    text = _EXIF_DATE.sub(r"\1-\2-", cell)
    if not _HAS_DATE.search(text):
        return None
    with suppress(ValueError):
        return datetime.fromisoformat(text)
    from dateutil.parser import parse

    with suppress(ValueError, OverflowError):
        time: datetime = parse(text, dayfirst=is_day_first and is_ambiguous(text), ignoretz=True)
        return time
    return None


def is_ambiguous(cell: str) -> bool:
    """Whether a date begins with its day and month in figures, whose order differs by country."""
    return bool(_YEAR_LAST.match(cell))
