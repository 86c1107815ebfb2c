"""Slice a run's samples by the levels of a column, and test each slice against the rest."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from msgspec.structs import replace

from ...core import InputError, Warn, some_of, unknown_name
from ...files.numbers import as_numbers
from ...files.tables import column_key
from ...runs.records import Columns, own_columns, photo_columns
from ...runs.run import Run
from ...scoring.scored_samples import ScoredSamples
from ...stats.contrasts import Effect, holm, unpaired_difference
from ...stats.intervals import Estimate, is_same_number
from ...stats.remainders import PartScore, subtracting_from
from ...stats.statistics import Statistic

_BLANK = "(blank)"
_MAX_UNBINNED, _BINS = 8, 4
_MAX_BY_DEFAULT, _MAX_LEVELS = 30, 2000
_BINNING_HINT = "Only plain numbers, and dates written as 2026-03-14, are put into bins."
_RECORD_COLUMNS = ("split", "output_tokens", "reasoning_tokens", "latency_s")
_DATE = re.compile(r"\d{4}-\d\d-\d\d(?=$|[T ])")


class Slice(NamedTuple):
    """The samples at one level of a column."""

    column: str
    level: str
    score: Estimate
    p: float | None
    """The p-value for being worse than the other samples, or None if clusters are too few."""


def levels_of(cells: Sequence[Any]) -> list[str]:
    """Give the level of each cell of a column.

    Numbers or dates with many different values go into bins of about equal size. Any other text
    is a level of its own. Texts that differ only in case take their commonest spelling.
    """
    names: dict[Any, str] = {None: _BLANK, "": _BLANK}
    texts = Counter(cell for cell in cells if isinstance(cell, str) and cell)
    usual: dict[str, str] = {}
    names |= {text: usual.setdefault(text.casefold(), text) for text, _ in texts.most_common()}
    numbers = sorted(cell for cell in cells if isinstance(cell, int | float))
    if len(set(numbers)) > _MAX_UNBINNED:
        names |= _bins(numbers)
    else:
        names |= {number: f"{number:.15g}" for number in numbers}
    dates = sorted(text[:10] for text in texts.elements() if _DATE.match(text))
    if len(set(dates)) > _MAX_UNBINNED:
        bins = _bins(dates)
        names |= {text: bins[text[:10]] for text in texts if _DATE.match(text)}
    return [names[cell] for cell in cells]


def _bins(ordered: Sequence[Any]) -> dict[Any, str]:
    """Name the bin of each sorted value. Equal values all go where the middle one of them falls."""
    values, starts, counts = np.unique(ordered, return_index=True, return_counts=True)
    numbers = (starts + counts // 2) * _BINS // len(ordered)
    names: dict[Any, str] = {}
    for number in set(numbers):
        members = values[numbers == number].tolist()
        ends = dict.fromkeys(map(_written, (members[0], members[-1])))
        names |= dict.fromkeys(members, " to ".join(ends))
    return names


def _written(cell: Any) -> str:
    return f"{cell:.7g}" if isinstance(cell, float) else str(cell)


def find_slices(
    samples: ScoredSamples,
    columns: Mapping[str, Sequence[str]],
    score: Callable[[ScoredSamples], Statistic],
    oriented: Callable[[float], float],
    *,
    is_additive: bool = False,
) -> list[Slice]:
    """Score and test every slice, worst first, with p-values corrected for the number of slices.

    `columns` has each sample's level, by column. `oriented` converts a score so that higher is
    better. If the score `is_additive`, the rest is found by subtraction, which is much quicker.
    """
    subtract = subtracting_from(score(samples)) if is_additive else None
    slices, effects = [], []
    for column, levels in columns.items():
        members: defaultdict[str, list[int]] = defaultdict(list)
        for index, level in enumerate(levels):
            members[level].append(index)
        for level, indices in members.items():
            own, effect = score(samples.take(indices)), Effect(None)
            if len(own.present) > 1:
                rest = subtract(own) if subtract else PartScore.of(score(samples.without(indices)))
                effect = _test_against_rest(PartScore.of(own), rest, oriented)
            slices.append(Slice(column, level, own.estimate(), None))
            effects.append(effect)
    slices = [one._replace(p=e.p) for one, e in zip(slices, holm(effects), strict=True)]
    return sorted(slices, key=lambda one: (one.score.value is None, oriented(one.score.value or 0)))


def _test_against_rest(
    own: PartScore, rest: PartScore, oriented: Callable[[float], float]
) -> Effect:
    """Test, one-sidedly, whether a slice is worse than the rest.

    Some scores, such as F1, rise when there are few samples. So the test uses a statistic that
    does not, and the slice must be worse both on that statistic and on the score itself.
    """
    ours, theirs = own.size_independent, rest.size_independent
    effect = unpaired_difference(ours, theirs)

    def is_worse(inside: float, outside: float) -> bool:
        return oriented(inside) < oriented(outside) and not is_same_number(inside, outside)

    pairs = (own.value, rest.value), (ours.value or 0, theirs.value or 0)
    if effect.p is None or all(is_worse(*pair) for pair in pairs):
        return effect
    return replace(effect, p=1 - effect.p)


def chosen_levels(run: Run, by: Sequence[str], warn: Warn) -> dict[str, list[str]]:
    """Give each sample's level in each column of `by`, or else in each column with a few levels."""
    own = own_columns(run.folder, run.samples)
    usual, others = _built_in_columns(run)
    columns = usual | others | own

    def levels(name: str) -> list[str]:
        cells = columns[name]
        return levels_of(_mostly_numbers(name, cells, warn) if name in own else cells)

    if not by:
        each = {name: levels(name) for name in [*own, *usual]}
        counts = {name: len(set(found) - {_BLANK}) for name, found in each.items()}
        if many := [name for name in own if counts[name] > _MAX_BY_DEFAULT]:
            skipped = f"Not sliced, for having over {_MAX_BY_DEFAULT} levels: {some_of(many)}."
            warn(f"{skipped} {_BINNING_HINT}")
        return {name: each[name] for name in each if 1 < counts[name] <= _MAX_BY_DEFAULT}
    spellings = {column_key(name): name for name in columns}
    chosen = {}
    for typed in by:
        name = typed if typed in columns else spellings.get(column_key(typed))
        if not name:
            again = "If your table has it, repeat the `harness eval` command to store it."
            raise InputError(f"{unknown_name('--by', 'column', typed, columns)} {again}")
        chosen[typed] = levels(name)
        if (count := len(set(chosen[typed]))) > _MAX_LEVELS:
            raise InputError(
                f"--by {typed}: it has {count:,} levels, and the limit is {_MAX_LEVELS:,}. Choose "
                "a coarser column."
            )
        if name in own and count > max(_MAX_BY_DEFAULT, len(run.samples) / 3):
            too_small = f"--by {typed}: most of its {count:,} levels are too small to test."
            warn(f"{too_small} {_BINNING_HINT}")
    return chosen


def _mostly_numbers(name: str, cells: list[Any], warn: Warn) -> list[Any]:
    """Read a column as numbers if only a few of its cells are notes. The notes stay as text."""
    texts = {cell for cell in cells if isinstance(cell, str)}
    notes = sorted(text for text in texts if not as_numbers([text]))
    numbers = as_numbers(texts.difference(notes))
    if not numbers or len(numbers) <= max(_MAX_UNBINNED, 4 * len(notes)):
        return cells
    warn(
        f"The column {name} is read as numbers, and these as levels of their own: {some_of(notes)}."
    )
    return [numbers.get(cell, cell) for cell in cells]


def _built_in_columns(run: Run) -> tuple[Columns, Columns]:
    """Return the columns that every run has: those that are sliced by default, and the others."""
    photos, fields = photo_columns(run.folder, run.samples), run.task.marker.fields
    sides = zip(photos["photo_width"], photos["photo_height"], strict=True)
    labels: Columns = {
        name: ["; ".join(one.marks[at].truth) for one in run.marked]
        for at, name in enumerate(fields)
    }
    tags = dict.fromkeys(k for s in run.samples for k, v in s.tags.items() if isinstance(v, str))
    usual: Columns = {
        fields[0]: labels[fields[0]],
        "rarity": _rarity(run, labels),
        "photo_size": [width and max(width, height) for width, height in sides],
        **{tag: [sample.tags.get(tag) for sample in run.samples] for tag in tags},
    }
    recorded = {name: [record.get(name) for record in run.records] for name in _RECORD_COLUMNS}
    del photos["photo_path"]
    return usual, labels | photos | recorded


def _rarity(run: Run, labels: Columns) -> list[Any]:
    """For each sample, count the samples in the test set that share its finest label."""
    finest = [next(filter(None, names[::-1]), None) for names in zip(*labels.values(), strict=True)]
    counts = Counter(name for name, s in zip(finest, run.samples, strict=True) if s.is_tested)
    return [name and counts[name] for name in finest]
