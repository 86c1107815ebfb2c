"""Read dates with times of day, as cameras, field tools and spreadsheets write them."""

import re
from collections.abc import Collection, Iterable
from contextlib import suppress
from datetime import datetime, timedelta

_EXIF_DATE = re.compile(r"^(\d{4}):(\d\d):")
_YEAR_LAST = re.compile(r"(\d\d?)[/.-](\d\d?)[/.-]\d{2,4}\b")
_DAY_NUMBER, _DAY_ZERO = re.compile(r"[3-6]\d{4}(?:[.,]\d+)?"), datetime(1899, 12, 30)
"""A spreadsheet may save a time as the number of days since its day zero."""
_HAS_DATE = re.compile(r"\d[/.-]\w+[/.-]\d|[A-Za-z]{3}.* \d{4}\b")


def as_times(cells: Iterable[str]) -> dict[str, datetime]:
    """The time for each cell of a column that has both a date and a time of day.

    The day comes before the month, unless some cell shows that it cannot.
    """
    distinct = {
        cell for cell in cells if re.search(r"\d:\d\d", cell) or _DAY_NUMBER.fullmatch(cell)
    }
    second_fields = (int(found[2]) for cell in distinct if (found := _YEAR_LAST.match(cell)))
    is_day_first = max(second_fields, default=0) <= 12
    times = {cell: as_time(cell, is_day_first=is_day_first) for cell in distinct}
    return {cell: time for cell, time in times.items() if time}


def as_time(cell: str, *, is_day_first: bool = True) -> datetime | None:
    """Parse one date, with its time of day if it has one. Return None if the cell is not a date."""
    if _DAY_NUMBER.fullmatch(cell):
        return _DAY_ZERO + timedelta(seconds=round(float(cell.replace(",", ".")) * 86_400))
    text = _EXIF_DATE.sub(r"\1-\2-", cell)
    if not _HAS_DATE.search(text):
        return None
    with suppress(ValueError):
        return datetime.fromisoformat(text)
    from dateutil.parser import parse

    with suppress(ValueError, OverflowError):
        time: datetime = parse(
            text, dayfirst=is_day_first and bool(_YEAR_LAST.match(text)), ignoretz=True
        )
        return time
    return None


def ambiguous_dates(cells: Collection[str]) -> set[str]:
    """The cells whose day and month could be either way round, unless another cell settles it."""
    pairs = {cell: (int(f[1]), int(f[2])) for cell in cells if (f := _YEAR_LAST.match(cell))}
    if any(max(pair) > 12 for pair in pairs.values()):
        return set()
    return {cell for cell, (first, second) in pairs.items() if first != second}
