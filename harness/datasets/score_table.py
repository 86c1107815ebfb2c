"""A table of published scores: a row for each model, and a column for each task."""

import math
from pathlib import Path

from ..core import InputError, Warn
from ..files.tables import header_of, read_table, unique_rows

_SUMMARIES = ("total", "grand total", "sum", "mean", "average")
_BLANKS = ("", "-", "–", "na", "n/a", "#n/a", "nan", "none", "null")


def read_scores(path: Path, warn: Warn) -> dict[str, dict[str, float]]:
    """A table's scores, by numeric column and then model. A blank cell is left out."""
    columns = [name for name in header_of(path, "model") if name]
    listed = list(read_table(path, ["model"], columns))
    for row in [row for row in listed if row.cells["model"].lower() in _SUMMARIES]:
        warn(f"{path}: left out row {row.number}, {row.cells['model']}, which is no model.")
        listed.remove(row)
    rows = unique_rows(path, ((row.cells["model"], row) for row in listed), "model")
    table = {}
    for column in columns:
        filled = {m: row for m, row in rows.items() if row.cells[column].lower() not in _BLANKS}
        numbers = {model: _number(row.cells[column]) for model, row in filled.items()}
        words = [filled[model] for model, number in numbers.items() if not math.isfinite(number)]
        if words and len(words) <= len(filled) / 2:
            raise InputError(
                f"{path}, row {words[0].number}: {column} is {words[0].cells[column]!r}, which is "
                "not a number. Correct it, or leave the cell blank."
            )
        if numbers and not words:
            table[column] = numbers
        elif len(words) < len(filled):
            warn(f"{path}: left out the column {column}, which is mostly not numbers.")
    return table


def _number(cell: str) -> float:
    try:
        return float(cell.replace(",", ".").removesuffix("%")) / (100 if cell.endswith("%") else 1)
    except ValueError:
        return math.nan
