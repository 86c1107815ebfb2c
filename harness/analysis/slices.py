"""A score within each level of a column, and whether a level is worse than the rest."""

import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from msgspec.structs import replace

from ..scoring.sheet import Sheet
from ..stats.contrasts import Effect, apart, holm
from ..stats.intervals import Estimate
from ..stats.statistics import Statistic, codes

BLANK = "(blank)"
MOST_UNBINNED, BINS = 8, 4
_DATE = re.compile(r"\d{4}-\d\d-\d\d(?=$|[T ])")


class Slice(NamedTuple):
    """The samples at one level of a column."""

    column: str
    level: str
    score: Estimate
    against_rest: Effect
    """Its p is for being worse than the other samples."""


def levels_of(cells: Sequence[Any]) -> list[str]:
    """Each cell's level. Many different numbers or dates are put into bins of about equal size."""
    filled = [cell for cell in cells if cell is not None and cell != ""]
    is_dates = all(isinstance(cell, str) and _DATE.match(cell) for cell in filled)
    is_numbers = all(isinstance(cell, int | float) for cell in filled)
    keys = {cell: cell[:10] if is_dates else cell for cell in filled}
    names = {key: _written(key) for key in keys.values()}
    if (is_dates or is_numbers) and len(names) > MOST_UNBINNED:
        names = _bins(sorted(keys[cell] for cell in filled))
    return [names[keys[cell]] if cell in keys else BLANK for cell in cells]


def _bins(ordered: Sequence[Any]) -> dict[Any, str]:
    """Equal values share a bin: that of the middle one among them."""
    values, starts, counts = np.unique(ordered, return_index=True, return_counts=True)
    numbers = (starts + counts // 2) * BINS // len(ordered)
    names: dict[Any, str] = {}
    for number in set(numbers):
        members = values[numbers == number].tolist()
        ends = dict.fromkeys(map(_written, (members[0], members[-1])))
        names |= dict.fromkeys(members, " to ".join(ends))
    return names


def _written(cell: Any) -> str:
    return f"{cell:.12g}" if isinstance(cell, float) else str(cell)


def find_slices(
    sheet: Sheet,
    columns: Mapping[str, Sequence[str]],
    score: Callable[[Sheet], Statistic],
    merit: Callable[[float], float],
) -> list[Slice]:
    """Every column's slices, worst first, with p-values corrected for the number of them all.

    `columns` gives a level for each row. `merit` turns a score so that higher is better.
    """
    slices = []
    for column, levels in columns.items():
        known: dict[str, int] = {}
        numbers = codes(levels, known)
        for level, number in known.items():
            own, effect = score(sheet.only(numbers == number)), Effect(None)
            if len(own.present) > 1:
                effect = _against(own, score(sheet.only(numbers != number)), merit)
            slices.append(Slice(column, level, own.estimate(), effect))
    corrected = holm([one.against_rest for one in slices])
    slices = [one._replace(against_rest=e) for one, e in zip(slices, corrected, strict=True)]
    return sorted(slices, key=lambda one: (one.score.value is None, merit(one.score.value or 0)))


def _against(own: Statistic, rest: Statistic, merit: Callable[[float], float]) -> Effect:
    ours, theirs = own.size_free().estimate(), rest.size_free().estimate()
    effect = apart(ours, theirs)
    if effect.p is None or merit(ours.value or 0) < merit(theirs.value or 0):
        return effect
    return replace(effect, p=1 - effect.p)
