"""The columns that a stored run can be sliced by."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

from ..analysis.slices import BLANK, levels_of
from ..core import InputError, unknown_name
from ..files.tables import column_key
from .records import Columns, own_columns, photo_columns
from .stored import StoredRun

_MOST_BY_DEFAULT, MOST_LEVELS = 30, 2000
_OF_RECORDS = ("split", "output_tokens", "reasoning_tokens", "latency_s")


def chosen_levels(run: StoredRun, by: Sequence[str]) -> dict[str, list[str]]:
    """For each column, every sample's level. With none named, all that have a few levels."""
    own, usual, others = own_columns(run.folder, run.samples), *_built_in(run)
    columns = usual | others | own
    if not by:
        levels = {name: levels_of(columns[name]) for name in [*own, *usual]}
        most = min(_MOST_BY_DEFAULT, len(run.samples) // 2)
        return {name: each for name, each in levels.items() if 1 < len(set(each) - {BLANK}) <= most}
    spellings = {column_key(name): name for name in columns}
    chosen = {}
    for typed in by:
        if not (name := typed if typed in columns else spellings.get(column_key(typed))):
            again = "If your table has it, repeat the `harness eval` command to store it."
            raise InputError(f"{unknown_name('--by', 'column', typed, columns)} {again}")
        chosen[typed] = levels_of(columns[name])
        if (count := len(set(chosen[typed]))) > MOST_LEVELS:
            raise InputError(
                f"--by {typed}: it has {count:,} levels, and the limit is {MOST_LEVELS:,}. Choose "
                "a coarser column."
            )
    return chosen


def _built_in(run: StoredRun) -> tuple[Columns, Columns]:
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


def _rarity(run: StoredRun, labels: Columns) -> list[Any]:
    """How many of the test set's samples have each one's finest label."""
    finest = [next(filter(None, names[::-1]), None) for names in zip(*labels.values(), strict=True)]
    counts = Counter(name for name, s in zip(finest, run.samples, strict=True) if s.is_tested)
    return [name and counts[name] for name in finest]
