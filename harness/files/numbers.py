"""Read a column of numbers, as people and their spreadsheets write them."""

import re
from collections.abc import Iterable

_NO_VALUE = {"", "na", "n/a", "#n/a", "nan", "null", "none", "-", "–", "?"}
# A leading zero, or more digits than a float holds, marks an identifier and not a number.
_PLAIN = re.compile(r"[+-]?((0|[1-9]\d{0,14})(\.\d*)?|\.\d+)([eE][+-]?\d{1,2})?")
_GROUPED = re.compile(r"[+-]?[1-9]\d{0,2}(,\d{3})+(\.\d+)?")


def as_numbers(cells: Iterable[str]) -> dict[str, float | None] | None:
    """The number for each cell of a column, or None if any cell is text.

    Commas are thousands separators if every cell allows that reading, and otherwise decimal commas.
    """
    distinct = set(cells)
    filled = {cell for cell in distinct if cell.lower() not in _NO_VALUE}
    comma = "" if all(_GROUPED.fullmatch(cell) for cell in filled if "," in cell) else "."
    unit = "%" if all(cell.endswith("%") for cell in filled) else ""
    spelt = {c: c.removesuffix(unit).strip().replace(",", comma).replace("−", "-") for c in filled}
    if not filled or not all(map(_PLAIN.fullmatch, spelt.values())):
        return None
    return {cell: float(spelt[cell]) if cell in filled else None for cell in distinct}
