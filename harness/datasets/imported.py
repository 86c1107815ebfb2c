"""Read results that were produced elsewhere: replies as JSON, and tables of models' scores."""

import json
import math
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from ..core import InputError, Warn, clean_text
from ..files.folders import portable_name
from ..files.tables import header_of, read_table, unique_rows
from ..files.text import read_text

_EXPECTED = 'Each line must be {"image": path within --data, "reply": text or null}.'

_SUMMARY_ROWS = ("total", "grand total", "sum", "mean", "average")
_BLANKS = ("", "-", "–", "na", "n/a", "#n/a", "nan", "none", "null")


def read_replies(path: Path, data: Path) -> dict[str, str | None]:
    """Map each image to its reply.

    A reply may replace a null, but two different replies to one image are refused.
    """
    replies: dict[str, str | None] = {}
    prefixes = [portable_name(str(root)) + "/" for root in (data, data.resolve())]
    for where, entry in _entries(path):
        image, reply = _image_and_reply(entry, where)
        image = next((image.removeprefix(p) for p in prefixes if image.startswith(p)), image)
        earlier = replies.get(image)
        if earlier is not None and reply not in (None, earlier):
            raise InputError(f"{where}: {image} already has a different reply. Delete one.")
        replies[image] = earlier if reply is None else reply
    if replies and all(reply is None for reply in replies.values()):
        raise InputError(f"{path}: no line has a reply. {_EXPECTED}")
    return replies


def _entries(path: Path) -> Iterator[tuple[str, object]]:
    """Yield the location and value of each line of JSON Lines, or each element of a JSON array."""
    text = read_text(path)
    if text.lstrip().startswith("["):
        with suppress(ValueError, RecursionError):  # Reading by line then locates the fault.
            yield from ((f"{path}, entry {n}", one) for n, one in enumerate(json.loads(text), 1))
            return
    for number, line in enumerate(text.split("\n"), 1):
        if not line.strip():
            continue
        try:
            entry = json.loads(line.lstrip("\ufeff"))
        except (ValueError, RecursionError):
            raise InputError(f"{path}, line {number}: this is not JSON. {_EXPECTED}") from None
        yield f"{path}, line {number}", entry


def _image_and_reply(entry: object, where: str) -> tuple[str, str | None]:
    if not isinstance(entry, dict):
        raise InputError(f"{where}: this is not a JSON object. {_EXPECTED}")
    image = entry.get("image", entry.get("image_path"))
    reply = entry.get("reply", entry.get("response"))
    if not isinstance(image, str):
        raise InputError(f"{where}: no image is named. {_EXPECTED}")
    if not isinstance(reply, str | None):
        raise InputError(f"{where}: the reply is not text. {_EXPECTED}")
    return portable_name(image.strip()), reply and clean_text(reply)


def read_scores(path: Path, warn: Warn) -> dict[str, dict[str, float]]:
    """Read a table's scores, by numeric column and then by model. Blank cells are left out."""
    columns = [name for name in header_of(path, "model") if name]
    listed = list(read_table(path, ["model"], columns))
    for row in [row for row in listed if row.cells["model"].lower() in _SUMMARY_ROWS]:
        warn(f"{path}: left out row {row.number}, {row.cells['model']}, which is no model.")
        listed.remove(row)
    rows = unique_rows(path, ((row.cells["model"], row) for row in listed), "model")
    table = {}
    for column in columns:
        filled = {m: row for m, row in rows.items() if row.cells[column].lower() not in _BLANKS}
        numbers = {model: _number(row.cells[column]) for model, row in filled.items()}
        non_numeric = [
            filled[model] for model, number in numbers.items() if not math.isfinite(number)
        ]
        if non_numeric and len(non_numeric) <= len(filled) / 2:
            first = non_numeric[0]
            raise InputError(
                f"{path}, row {first.number}: {column} is {first.cells[column]!r}, which is "
                "not a number. Correct it, or leave the cell blank."
            )
        if numbers and not non_numeric:
            table[column] = numbers
        elif len(non_numeric) < len(filled):
            warn(f"{path}: left out the column {column}, which is mostly not numbers.")
    return table


def _number(cell: str) -> float:
    try:
        return float(cell.replace(",", ".").removesuffix("%")) / (100 if cell.endswith("%") else 1)
    except ValueError:
        return math.nan
