"""The one reader of label tables, as people and their spreadsheets save them."""

import re
import unicodedata
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from functools import lru_cache
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from ..core import InputError, Warn, some_of
from .cells import CellRows, as_text, candidate_rows
from .parquet import plain_columns

TABLE_SUFFIXES = (".csv", ".tsv", ".xlsx", ".xls", ".ods", ".parquet", ".txt")

_MAX_TITLE_ROWS = 100
# A spreadsheet saves true and false in the language of its menus.
_YES = ("yes", "y", "true", "1", "wahr", "vrai", "verdadero", "verdadeiro", "vero", "waar")
_NO = ("no", "n", "false", "0", "falsch", "faux", "falso", "onwaar")
_BOOLEANS = dict.fromkeys(_YES, True) | dict.fromkeys(_NO, False)
_WHOLE_NUMBER = re.compile(r"'?(\d+)[.,]0{1,2}")
_INVISIBLE = dict.fromkeys(map(ord, "\u200b\u200c\u200d\u2060\ufeff\xad"))


class MissingColumnError(InputError):
    """A table lacks a required column, and so may not be the table that was sought."""


class Row(NamedTuple):
    """A table's row: its number in the user's editor, and its cells by column."""

    number: int
    cells: dict[str, str]
    others: Mapping[str, str] = {}
    """The row's other non-blank cells by heading, if `read_table` was asked for them."""


def find_table(folder: Path, stem: str, warn: Warn) -> Path | None:
    """The file called `stem`, in any letter case, with any suffix that tables have."""
    names = {path.name.lower(): path for path in folder.iterdir()}
    found = [names[stem + suffix] for suffix in TABLE_SUFFIXES if stem + suffix in names]
    if len(found) > 1:
        warn(f"Reading {found[0]} and ignoring {some_of([path.name for path in found[1:]])}.")
    return found[0] if found else None


def read_table(
    path: Path,
    required: Sequence[str],
    optional: Sequence[str] = (),
    aliases: Mapping[str, str] | None = None,
    *,
    others_than: Collection[str] | None = None,
) -> Iterator[Row]:
    """Yield the named columns of each row that has anything in them. Absent columns read as blank.

    `aliases` maps other spellings of a column to its name. With `others_than`, each row's `others`
    holds every column except those named there.
    """
    names = [*required, *optional]
    spellings = {column_key(a): name for a, name in (aliases or {}).items()}
    spellings |= {column_key(name): name for name in names}
    grid, header = _find_header(path, required, spellings)
    columns = _locate(path, header, spellings)
    kept = {} if others_than is None else _headings(header, columns, others_than)
    for number, cells in _below_header(path, grid, header):
        row = dict.fromkeys(names, "")
        row |= {name: _tidy(cells[at]) for name, at in columns.items() if at < len(cells)}
        if any(row.values()):
            others = ((name, _tidy(cells[at])) for name, at in kept.items() if at < len(cells))
            yield Row(number, row, {name: cell for name, cell in others if cell})


def read_whole_table(
    path: Path, key: str, aliases: Mapping[str, str]
) -> tuple[list[str], Iterator[Row]]:
    """The headings of the table that has the column `key`, and its rows by those headings.

    Blank cells are left out. `aliases` maps each heading that matters to its column's name.
    """
    spellings = {column_key(alias): name for alias, name in aliases.items()}
    if path.suffix.lower() == ".parquet":
        spellings = {column_key(name): name for name in plain_columns(path)} | spellings
    grid, header = _find_header(path, [key], spellings)
    _locate(path, header, spellings)
    places = _headings(header, {}, ())

    def rows() -> Iterator[Row]:
        for number, cells in _below_header(path, grid, header):
            filled = ((name, cells[at]) for name, at in places.items() if at < len(cells))
            yield record(number, filled)

    return list(places), rows()


def record(number: int, cells: Iterable[tuple[str, object]]) -> Row:
    """A row of tidied cells by heading, without those that are blank."""
    texts = ((name, _tidy(as_text(cell))) for name, cell in cells if cell != "")
    return Row(number, {name: text for name, text in texts if text})


def _below_header(path: Path, grid: CellRows, header: list[str]) -> CellRows:
    for number, cells in grid:
        if any(cell.strip() for cell in cells[len(header) :]):
            raise InputError(
                f"{path}, row {number}: it has {len(cells)} cells, but the header has "
                f"{len(header)}. Put quotes around a value that contains the separator."
            )
        if cells != header and cells != ["```"]:  # The Markdown fence of a pasted table.
            yield number, cells


def _headings(
    header: list[str], columns: Mapping[str, int], without: Collection[str]
) -> dict[str, int]:
    """Index the headings that are not in `without`, numbering any that is repeated."""
    taken = {at for name, at in columns.items() if name in without}
    places: dict[str, int] = {}
    for at, heading in enumerate(map(_tidy, header)):
        if heading and at not in taken:
            places[f"{heading} {at + 1}" if heading in places else heading] = at
    return places


def header_of(path: Path, key: str) -> list[str]:
    """The headings, other than `key`, of the table that has the column `key`."""
    _, header = _find_header(path, [key], {column_key(key): key})
    return [_tidy(cell) for cell in header if column_key(cell) != column_key(key)]


def unique_rows(
    path: Path,
    keyed_rows: Iterable[tuple[str, Row]],
    key: str,
    meaning: Callable[[dict[str, str]], Mapping[str, object]] = dict,
) -> dict[str, Row]:
    """Index rows by their `key` column. A repeated row is harmless, but a contradiction is refused.

    `meaning` converts a row's cells to the values to compare, so that two spellings may agree.
    """
    rows: dict[str, Row] = {}
    for name, row in keyed_rows:
        if not name:
            raise InputError(
                f"{path}, row {row.number}: {key} is blank. Fill it in or delete the row."
            )
        first = rows.setdefault(name, row)
        if first is row:
            continue
        for column, cell in row.cells.items():
            if (
                column != key
                and cell != first.cells[column]
                and meaning(row.cells)[column] != meaning(first.cells)[column]
            ):
                raise InputError(
                    f"{path}: rows {first.number} and {row.number} contradict each other about "
                    f"{key} {name}: {column} is {first.cells[column]!r} in one and {cell!r} in "
                    "the other. Correct or delete one of them."
                )
    return rows


def _locate(path: Path, header: list[str], spellings: Mapping[str, str]) -> dict[str, int]:
    """The index of each known column. If a table has both a name and its alias, the name wins."""
    keys = [column_key(cell) for cell in header]
    for key, name in spellings.items():
        if keys.count(key) > 1:
            raise InputError(f"{path}: there are two columns called {name}. Rename or remove one.")
    return {name: keys.index(key) for key, name in spellings.items() if key in keys}


def _find_header(
    path: Path, required: Sequence[str], spellings: Mapping[str, str]
) -> tuple[CellRows, list[str]]:
    """Find the one grid with the required columns. Return its remaining rows, and its header."""
    found: list[tuple[CellRows, list[str]]] = []
    problems: list[InputError] = []
    closest: list[str] = []
    fewest_missing = list(required)
    for grid in candidate_rows(path, lambda cell: column_key(cell) in spellings):
        try:
            for _, cells in islice(grid, _MAX_TITLE_ROWS):
                present = {spellings.get(column_key(cell)) for cell in cells}
                missing = [name for name in required if name not in present]
                if not missing:
                    found.append((grid, cells))
                    break
                if len(missing) < len(fewest_missing) or (
                    len(required) == 1 and len(cells) > len(closest)
                ):
                    closest, fewest_missing = cells, missing
        except InputError as problem:
            problems.append(problem)  # Perhaps only the wrong delimiter.
    is_one_column = all(cells == found[0][1] and len(cells) == 1 for _, cells in found)
    if len(found) > 1 and not (is_one_column and path.suffix.lower() in (".csv", ".tsv", ".txt")):
        raise InputError(f"{path}: several sheets hold such a table. Save the right one by itself.")
    if found:
        return found[0]
    if problems and not closest:
        raise problems[0]
    seen = f" (found: {some_of([cell.strip() for cell in closest], 12)})" if closest else ""
    raise MissingColumnError(
        f"{path}: no column is called {', '.join(fewest_missing)}{seen}. "
        f"The header row needs: {', '.join(required)}."
    )


@lru_cache(maxsize=4096)
def column_key(name: str) -> str:
    """A heading without its case, spaces and punctuation, for comparing headings."""
    return re.sub(r"[\W_]+", "", name).casefold()


def _tidy(cell: str) -> str:
    if not cell.isascii():
        cell = unicodedata.normalize("NFC", cell).translate(_INVISIBLE)
    cell = " ".join(cell.split())
    if cell.startswith('="') and cell.endswith('"'):  # How spreadsheets are told "this is text".
        cell = cell[2:-1]
    return whole[1] if (whole := _WHOLE_NUMBER.fullmatch(cell)) else cell


def as_boolean(cell: str) -> bool | None:
    """Read yes or no, true or false, or 1 or 0. Any other cell gives None."""
    return _BOOLEANS.get(cell.lower().rstrip("."))


def is_ticked(cell: str) -> bool:
    """Whether a cell says yes, in words or with a tick."""
    return as_boolean(cell) or cell.lower() in ("x", "✓")


def yes_or_no(path: Path, row: Row, column: str) -> bool | None:
    """A row's yes or no, or None where it is blank. Anything else is refused."""
    cell = row.cells[column]
    if cell and as_boolean(cell) is None:
        raise InputError(
            f"{path}, row {row.number}: {column} is {cell!r}. Write yes or no, or 0 or 1."
        )
    return as_boolean(cell)
