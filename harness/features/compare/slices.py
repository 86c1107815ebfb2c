"""A score within each level of a column, and whether a level is worse than the rest."""

import re
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from msgspec.structs import replace

from ...scoring.sheet import Sheet
from ...stats.contrasts import Effect, apart, holm
from ...stats.intervals import Estimate
from ...stats.statistics import Statistic, codes

BLANK = "(blank)"
MOST_UNBINNED, BINS = 8, 4
_DATE = re.compile(r"\d{4}-\d\d-\d\d(?=$|[T ])")


class Slice(NamedTuple):
    """The samples at one level of a column."""

    column: str
    level: str
    score: Estimate
    p: float | None
    """For being worse than the other samples. None if there are too few clusters to test."""


def levels_of(cells: Sequence[Any]) -> list[str]:
    """Each cell's level. Many different numbers or dates are put into bins of about equal size.

    Any other text is a level, under its commonest spelling among those that differ only in case.
    """
    names: dict[Any, str] = {None: BLANK, "": BLANK}
    texts = Counter(cell for cell in cells if isinstance(cell, str) and cell)
    usual: dict[str, str] = {}
    names |= {text: usual.setdefault(text.casefold(), text) for text, _ in texts.most_common()}
    numbers = sorted(cell for cell in cells if isinstance(cell, int | float))
    names |= (
        _bins(numbers) if len(set(numbers)) > MOST_UNBINNED else {n: f"{n:.15g}" for n in numbers}
    )
    dates = sorted(text[:10] for text in texts.elements() if _DATE.match(text))
    if len(set(dates)) > MOST_UNBINNED:
        bins = _bins(dates)
        names |= {text: bins[text[:10]] for text in texts if _DATE.match(text)}
    return [names[cell] for cell in cells]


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
    return f"{cell:.7g}" if isinstance(cell, float) else str(cell)


def find_slices(
    sheet: Sheet,
    columns: Mapping[str, Sequence[str]],
    score: Callable[[Sheet], Statistic],
    merit: Callable[[float], float],
) -> list[Slice]:
    """Every column's slices, worst first, with p-values corrected for the number of them all.

    `columns` gives a level for each row. `merit` turns a score so that higher is better.
    """
    slices, effects = [], []
    for column, levels in columns.items():
        known: dict[str, int] = {}
        numbers = codes(levels, known)
        for level, number in known.items():
            own, effect = score(sheet.only(numbers == number)), Effect(None)
            if len(own.present) > 1:
                effect = _against(own, score(sheet.only(numbers != number)), merit)
            slices.append(Slice(column, level, own.estimate(), None))
            effects.append(effect)
    slices = [one._replace(p=e.p) for one, e in zip(slices, holm(effects), strict=True)]
    return sorted(slices, key=lambda one: (one.score.value is None, merit(one.score.value or 0)))


def _against(own: Statistic, rest: Statistic, merit: Callable[[float], float]) -> Effect:
    ours, theirs = own.size_free().estimate(), rest.size_free().estimate()
    effect = apart(ours, theirs)
    pairs = (own.value(), rest.value()), (ours.value or 0, theirs.value or 0)
    if effect.p is None or all(merit(inside) < merit(outside) for inside, outside in pairs):
        return effect
    return replace(effect, p=1 - effect.p)
