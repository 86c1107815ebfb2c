"""Several tables in one Excel workbook, or in a CSV file each."""

import io
from collections.abc import Mapping
from datetime import UTC, datetime
from pathlib import Path
from urllib.parse import quote

from ..core import InputError
from .table_formats import Rows, table_text
from .writing import save_output

_MOST_ROWS, _LONGEST_CELL = 1_048_576, 32_767
_MOST_LINKS, _LONGEST_LINK = 65_530, 255
"""Excel's limits. Beyond them, a link is plain text."""
_EPOCH = datetime(2000, 1, 1, tzinfo=UTC)


def save_tables(path: Path, tables: Mapping[str, Rows]) -> list[Path]:
    """Write tables as one workbook or as CSV files, and return the files' paths.

    In CSV, the first table is written to `path` and the others beside it.
    """
    if path.suffix.lower() == ".xlsx":
        save_output(path, _workbook(path, tables))
        return [path]
    files = [path, *(path.with_stem(f"{path.stem}-{name}") for name in list(tables)[1:])]
    for file, rows in zip(files, tables.values(), strict=True):
        save_output(file, _csv_bytes(rows))
    return files


def table_bytes(path: Path, name: str, rows: Rows, links: str) -> bytes:
    """One table, as a workbook with a worksheet of this name or as a CSV file.

    In a workbook, the paths and addresses under the heading `links` can be clicked.
    """
    if path.suffix.lower() == ".xlsx":
        return _workbook(path, {name: rows}, list(rows[0]).index(links))
    return _csv_bytes(rows)


def _csv_bytes(rows: Rows) -> bytes:
    return table_text(rows, ".csv").encode("utf-8-sig")  # Excel needs the byte-order mark.


def _workbook(path: Path, tables: Mapping[str, Rows], link_column: int | None = None) -> bytes:
    from xlsxwriter import Workbook

    if (longest := max(map(len, tables.values()))) > _MOST_ROWS:
        raise InputError(f"--out {path}: {longest:,} rows are too many for Excel. Use .csv.")
    content = io.BytesIO()
    with Workbook(content, {"constant_memory": True, "nan_inf_to_errors": True}) as book:
        book.set_properties({"created": _EPOCH})  # So that the same tables give the same file.
        bold = book.add_format({"bold": True})
        for name, rows in tables.items():
            sheet = book.add_worksheet(name)
            sheet.freeze_panes(1, 0)
            sheet.set_column(0, len(rows[0]) - 1, 18)
            sheet.autofilter(0, 0, len(rows) - 1, len(rows[0]) - 1)
            for line, row in enumerate(rows):
                for column, cell in enumerate(row):
                    if (
                        column == link_column
                        and cell
                        and 0 < line <= _MOST_LINKS
                        and len(str(cell)) <= _LONGEST_LINK
                    ):
                        sheet.write_url(line, column, _address_of(str(cell)), string=cell)
                    elif isinstance(cell, str):  # So that it is never a formula or a link.
                        sheet.write_string(
                            line, column, cell[:_LONGEST_CELL], None if line else bold
                        )
                    else:
                        sheet.write(line, column, cell)
    return content.getvalue()


def _address_of(link: str) -> str:
    is_address = link.lower().startswith(("http://", "https://"))
    return link if is_address else f"external:{quote(link, safe='/:')}"
