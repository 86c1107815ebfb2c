"""Write tables as the worksheets of one Excel workbook, or as one CSV file each."""

import io
from collections.abc import Mapping
from datetime import UTC, datetime
from pathlib import Path
from urllib.parse import quote

from ..core import InputError
from .table_formats import Rows, csv_text
from .writing import save_output

_MAX_ROWS, _LONGEST_CELL = 1_048_576, 32_767
_MAX_LINKS, _LONGEST_LINK = 65_530, 255
"""Excel's limits on links. A link beyond them is written as plain text."""
_EPOCH = datetime(2000, 1, 1, tzinfo=UTC)


def save_tables(path: Path, tables: Mapping[str, Rows]) -> list[Path]:
    """Write named tables to a .xlsx or .csv path, and return the files that were written.

    As CSV, the first table goes to `path`, and each other table to a file named PATH-NAME.csv.
    """
    if path.suffix.lower() == ".xlsx":
        save_output(path, _workbook(path, tables))
        return [path]
    files = [path, *(path.with_stem(f"{path.stem}-{name}") for name in list(tables)[1:])]
    for file, rows in zip(files, tables.values(), strict=True):
        save_output(file, _csv_bytes(rows))
    return files


def table_bytes(path: Path, name: str, rows: Rows, links: str) -> bytes:
    """Encode one table as CSV, or for a .xlsx path as a workbook whose worksheet has this name.

    In a workbook, the paths and addresses under the heading `links` can be clicked.
    """
    if path.suffix.lower() == ".xlsx":
        return _workbook(path, {name: rows}, list(rows[0]).index(links))
    return _csv_bytes(rows)


def _csv_bytes(rows: Rows) -> bytes:
    return csv_text(rows).encode("utf-8-sig")  # Excel needs the byte order mark.


def _workbook(path: Path, tables: Mapping[str, Rows], link_column: int | None = None) -> bytes:
    from xlsxwriter import Workbook

    if (longest := max(map(len, tables.values()))) > _MAX_ROWS:
        raise InputError(f"--out {path}: {longest:,} rows are too many for Excel. Use .csv.")
    content = io.BytesIO()
    with Workbook(content, {"constant_memory": True, "nan_inf_to_errors": True}) as book:
        book.set_properties({"created": _EPOCH})  # So that the same tables give the same file.
        bold = book.add_format({"bold": True})
        for name, rows in tables.items():
            worksheet = book.add_worksheet(name)
            worksheet.freeze_panes(1, 0)
            worksheet.set_column(0, len(rows[0]) - 1, 18)
            worksheet.autofilter(0, 0, len(rows) - 1, len(rows[0]) - 1)
            for line, row in enumerate(rows):
                for column, cell in enumerate(row):
                    is_link = column == link_column and 0 < line <= _MAX_LINKS
                    if is_link and cell and len(str(cell)) <= _LONGEST_LINK:
                        worksheet.write_url(line, column, _address_of(str(cell)), string=cell)
                    elif isinstance(cell, str):  # `write` could make it a formula or a link.
                        style = bold if line == 0 else None
                        worksheet.write_string(line, column, cell[:_LONGEST_CELL], style)
                    else:
                        worksheet.write(line, column, cell)
    return content.getvalue()


def _address_of(link: str) -> str:
    is_address = link.lower().startswith(("http://", "https://"))
    return link if is_address else f"external:{quote(link, safe='/:')}"
