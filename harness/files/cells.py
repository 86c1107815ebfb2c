"""Split a text file, a workbook or a Parquet file into rows of cells."""

import csv
import io
import json
import re
import zipfile
from collections.abc import Callable, Iterator
from pathlib import Path

from ..core import InputError
from .parquet import parquet_columns, parquet_rows
from .text import check_size, decoded, read_bytes

CellRows = Iterator[tuple[int, list[str]]]
"""Row numbers as the user's editor shows them, with their cells."""

_WESTERN = re.compile("[À-ÿ]*[A-Za-z][A-Za-zÀ-ÿ]*")
_WORKBOOK_SIGNATURES = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")


def candidate_rows(path: Path, wanted: Callable[[str], bool]) -> list[CellRows]:
    """The grids that may hold the table: one per worksheet, or one per delimiter of a text file.

    `wanted` tells whether a heading is of a column that will be read.
    """
    if path.suffix.lower() == ".parquet":
        return [_parquet(path, wanted)]
    data = read_bytes(path)
    if data.startswith(_WORKBOOK_SIGNATURES):
        return _worksheets(path, data)
    text, is_unicode = decoded(path, data)
    grids = [_delimited(path, text, delimiter) for delimiter in ",;\t|"]
    return grids if is_unicode else [_refusing_garbled(path, grid, wanted) for grid in grids]


def _refusing_garbled(path: Path, grid: CellRows, wanted: Callable[[str], bool]) -> CellRows:
    """Pass rows on, but refuse a wanted cell that looks like Cyrillic or Japanese misdecoded."""
    columns = set[int]()
    for number, cells in grid:
        columns |= {at for at, cell in enumerate(cells) if wanted(cell)}
        for cell in (cell.strip() for at, cell in enumerate(cells) if at in columns):
            is_mostly_odd = 2 * sum(not c.isascii() for c in cell) >= len(cell) > 1
            if (is_mostly_odd and not _WESTERN.fullmatch(cell)) or re.search("[À-ÿ]{4}", cell):
                raise InputError(
                    f"{path}, row {number}: {cell!r} is garbled, so the file is in neither Unicode "
                    "nor Windows-1252. Save it again as UTF-8."
                )
        yield number, cells


def _parquet(path: Path, wanted: Callable[[str], bool]) -> CellRows:
    """Read only the wanted columns, because the others may hold gigabytes of photos."""
    names = parquet_columns(path)
    columns = [name for name in names if wanted(name)]
    yield 0, columns + [name for name in names if name not in columns]
    for number, row in enumerate(parquet_rows(path, columns), 1):
        yield number, [as_text(value) for value in row]


def as_text(value: object) -> str:
    """A value from Parquet or JSON, as a cell of a table."""
    if isinstance(value, list):
        return json.dumps(value, ensure_ascii=False)
    return "" if value is None or value != value else str(value)


def _delimited(path: Path, text: str, delimiter: str) -> CellRows:
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
    line = 1
    try:
        for cells in reader:
            # An unclosed quote would otherwise swallow the rows after it in silence.
            if reader.line_num > line and _holds_rows(cells, delimiter):
                raise csv.Error("a quote opens here and runs on into the next rows")
            yield line, cells
            line = reader.line_num + 1
    except csv.Error as error:
        raise InputError(f"{path}, row {line}: {error}. Close or remove the quote.") from None


def _holds_rows(cells: list[str], delimiter: str) -> bool:
    """Whether a cell of several lines seems to contain rows of the table."""
    later_lines = (line for cell in cells for line in cell.split("\n")[1:])
    # In a note that really spans lines, a comma has a space after it.
    breaks = (line.count(delimiter) - line.count(f"{delimiter} ") for line in later_lines)
    return any(count >= max(2, len(cells) - 1) for count in breaks)


def _worksheets(path: Path, data: bytes) -> list[CellRows]:
    from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

    try:
        if data.startswith(b"PK"):
            with zipfile.ZipFile(io.BytesIO(data)) as archive:
                check_size(path, sum(member.file_size for member in archive.infolist()))
        workbook = CalamineWorkbook.from_filelike(io.BytesIO(data))
        worksheets = [
            workbook.get_sheet_by_name(worksheet.name)
            for worksheet in workbook.sheets_metadata
            if worksheet.visible == SheetVisibleEnum.Visible
        ]
    except (CalamineError, zipfile.BadZipFile) as error:
        raise InputError(
            f"{path}: this workbook cannot be opened ({error}). Save it again as .xlsx or CSV."
        ) from None
    grids: list[CellRows] = []
    for worksheet in worksheets:
        rows = [[str(cell) for cell in row] for row in worksheet.to_python(skip_empty_area=False)]
        for (top, left), (bottom, _) in worksheet.merged_cell_ranges or []:
            for row in rows[top + 1 : bottom + 1]:
                if left < len(row):
                    row[left] = rows[top][left]
        grids.append(enumerate(rows, 1))
    return grids
