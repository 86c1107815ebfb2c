"""The columns that a stored run can be sliced by."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

from ...core import InputError, Warn, some_of, unknown_name
from ...files.numbers import as_numbers
from ...files.tables import column_key
from ...runs.records import Columns, own_columns, photo_columns
from ...runs.run import Run
from .slices import BLANK, MOST_UNBINNED, levels_of

_MOST_BY_DEFAULT, MOST_LEVELS = 30, 2000
_TO_BIN = "Only plain numbers, and dates written as 2026-03-14, are put into bins."
_OF_RECORDS = ("split", "output_tokens", "reasoning_tokens", "latency_s")


def chosen_levels(run: Run, by: Sequence[str], warn: Warn) -> dict[str, list[str]]:
    """For each column, every sample's level. With none named, all that have a few levels."""
    own, usual, others = own_columns(run.folder, run.samples), *_built_in(run)
    columns = usual | others | own

    def levels(name: str) -> list[str]:
        return levels_of(
            _mostly_numbers(name, columns[name], warn) if name in own else columns[name]
        )

    if not by:
        each = {name: levels(name) for name in [*own, *usual]}
        counts = {name: len(set(found) - {BLANK}) for name, found in each.items()}
        if many := [name for name in own if counts[name] > _MOST_BY_DEFAULT]:
            warn(
                f"Not sliced, for having over {_MOST_BY_DEFAULT} levels: {some_of(many)}. {_TO_BIN}"
            )
        return {name: each[name] for name in each if 1 < counts[name] <= _MOST_BY_DEFAULT}
    spellings = {column_key(name): name for name in columns}
    chosen = {}
    for typed in by:
        if not (name := typed if typed in columns else spellings.get(column_key(typed))):
            again = "If your table has it, repeat the `harness eval` command to store it."
            raise InputError(f"{unknown_name('--by', 'column', typed, columns)} {again}")
        chosen[typed] = levels(name)
        if (count := len(set(chosen[typed]))) > MOST_LEVELS:
            raise InputError(
                f"--by {typed}: it has {count:,} levels, and the limit is {MOST_LEVELS:,}. Choose "
                "a coarser column."
            )
        if name in own and count > max(_MOST_BY_DEFAULT, len(run.samples) / 3):
            warn(f"--by {typed}: most of its {count:,} levels are too small to test. {_TO_BIN}")
    return chosen


def _mostly_numbers(name: str, cells: list[Any], warn: Warn) -> list[Any]:
    """A column of numbers with a few notes among them is still binned, and each note is a level."""
    texts = {cell for cell in cells if isinstance(cell, str)}
    notes = sorted(text for text in texts if not as_numbers([text]))
    numbers = as_numbers(texts.difference(notes))
    if not numbers or len(numbers) <= max(MOST_UNBINNED, 4 * len(notes)):
        return cells
    warn(
        f"The column {name} is read as numbers, and these as levels of their own: {some_of(notes)}."
    )
    return [numbers.get(cell, cell) for cell in cells]


def _built_in(run: Run) -> tuple[Columns, Columns]:
    """The columns that are sliced by default, and the others."""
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
    recorded = {name: [record.get(name) for record in run.records] for name in _OF_RECORDS}
    del photos["photo_path"]
    return usual, labels | photos | recorded


def _rarity(run: Run, labels: Columns) -> list[Any]:
    """How many of the test set's samples have each one's finest label."""
    finest = [next(filter(None, names[::-1]), None) for names in zip(*labels.values(), strict=True)]
    counts = Counter(name for name, s in zip(finest, run.samples, strict=True) if s.is_tested)
    return [name and counts[name] for name in finest]
