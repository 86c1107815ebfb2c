"""Tell a cell that a person has changed from one that a spreadsheet has only saved again."""

import math

from .tables import as_boolean
from .times import as_time


def is_resaved(before: str, after: str) -> bool:
    """Whether two cells hold one value: the same text, truth, number, or time to the minute."""
    if before.split() == after.split():
        return True
    if as_boolean(before) is not None and as_boolean(before) == as_boolean(after):
        return True
    if (first := as_number(before)) is not None and (second := as_number(after)) is not None:
        return math.isclose(first, second, rel_tol=1e-5 if "e" in after.lower() else 1e-9)
    return bool(_minutes(before) & _minutes(after))


def as_number(cell: str) -> float | None:
    """The number in a cell, with a decimal point or comma, and perhaps in percent."""
    try:
        number = float(cell.removesuffix("%").replace(",", "."))
    except ValueError:
        return None
    return number / 100 if cell.endswith("%") else number


def _minutes(cell: str) -> set[str]:
    """The times that a cell could mean, with its day first and with its month first."""
    times = (as_time(cell, is_day_first=order) for order in (True, False))
    return {f"{time:%Y-%m-%d %H:%M}" for time in times if time}
