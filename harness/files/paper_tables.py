"""Write tables with captions and intervals as LaTeX, Markdown or CSV."""

from collections.abc import Sequence

from ..core import log, some_of
from .latex_tables import as_latex
from .table_formats import csv_text, markdown_text, rows_of
from .table_model import Cell, Table

_LAST_LATIN = 0x17F
"""The end of Unicode's Latin Extended-A block. pdfLaTeX may lack the characters after it."""


def tables_text(tables: Sequence[Table], suffix: str) -> str:
    """Write tables one after another as .tex or .md, or all their records as one .csv table."""
    if suffix == ".csv":
        records = [record for table in tables for record in table.records]
        columns = dict.fromkeys(key for record in records for key in record)
        return csv_text(rows_of(records, " ".join(columns)))
    text = "\n".join(map(as_latex if suffix == ".tex" else _as_markdown, tables))
    if suffix == ".tex" and (foreign := sorted({c for c in text if ord(c) > _LAST_LATIN})):
        log.warning(f"pdfLaTeX may not set {some_of(foreign)}. Use LuaLaTeX, or rename the runs.")
    return text


def _as_markdown(table: Table) -> str:
    def cell(one: Cell) -> str:
        text = f"**{markdown_text(one.text)}**" if one.bold else markdown_text(one.text)
        return f"{text} {markdown_text(one.below)}".strip()

    header = [markdown_text(f"{group} {text}".strip()) for text, group in table.headings]
    lines = [header, ["---", *["---:"] * (len(header) - 1)]]
    lines += [[*map(cell, row)] for row in table.rows]
    body = "".join(f"| {' | '.join(line)} |\n" for line in lines)
    return f"{body}\nTable: {markdown_text(table.caption)}\n"
