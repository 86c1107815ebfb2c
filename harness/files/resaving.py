"""Tell a cell that a person has changed from one that a spreadsheet has only saved again."""

from functools import lru_cache

from .numbers import as_numbers
from .tables import as_boolean
from .times import as_time


def is_resaved(before: str, after: str) -> bool:
    """Whether two cells hold the same value: text, boolean, number, or time to the minute."""
    return before == after or not set(possible_values(before)).isdisjoint(possible_values(after))


@lru_cache(maxsize=4096)
def possible_values(cell: str) -> tuple[str, ...]:
    """List the values that a cell may stand for, likeliest first.

    Each value is in a form that stays the same when a spreadsheet saves the cell again.
    """
    values = []
    unpadded = (cell.lstrip("0") or "0") if cell.isdecimal() else cell
    if (number := (as_numbers([unpadded]) or {}).get(unpadded)) is not None:
        values.append(f"{number / 100 if cell.endswith('%') else number:.12g}")
    if (truth := as_boolean(cell)) is not None:
        values.append(str(int(truth)))
    times = (as_time(cell, is_day_first=order) for order in (True, False))
    values += [f"{time:%Y-%m-%d %H:%M}" for time in times if time and len(cell) < 40]
    return tuple(values) or (" ".join(cell.split()),)
