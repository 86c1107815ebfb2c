"""Write tables with captions and intervals as LaTeX, Markdown or CSV."""

import re
from collections.abc import Iterable, Mapping, Sequence
from itertools import groupby
from typing import NamedTuple

from ..core import log, some_of
from .table_formats import latex_text, markdown_text, rows_of, table_text

_SHORT_LABEL = 19
_LAST_LATIN = 0x17F
"""The end of Unicode's Latin Extended-A block. pdfLaTeX may lack the characters after it."""
_PACKAGE_NOTE = "% Needs \\usepackage{booktabs}.\n"


class Cell(NamedTuple):
    text: str
    below: str = ""
    """An interval, which is set in small type."""
    bold: bool = False


class Heading(NamedTuple):
    text: str
    group: str = ""
    """A heading on the line above, which spans the neighbouring columns of the same group."""


Row = Sequence[Cell]


class Table(NamedTuple):
    """A table, with its cells as they are printed and its figures as CSV holds them."""

    caption: str | None
    """With a caption, a table is typeset for a paper. Without one, it is a plain grid."""
    headings: Sequence[Heading]
    blocks: Sequence[Sequence[Row]]
    """Groups of rows, with a rule between one group and the next."""
    records: Sequence[Mapping[str, object]]
    """The rows of the CSV file, whose figures are not rounded."""


def in_parts(table: Table, width: int) -> list[Table]:
    """Cut a table that is wider than so many characters into several.

    Each begins with the first two columns, and only the first has the whole caption.
    """
    rows = [row for block in table.blocks for row in block]
    widths = [
        2 + max(len(heading.text), *(max(len(row[at].text), len(row[at].below)) for row in rows))
        for at, heading in enumerate(table.headings)
    ]
    parts = [[0, 1]]
    for at in range(2, len(widths)):
        if len(parts[-1]) > 2 and sum(widths[column] for column in [*parts[-1], at]) > width:
            parts.append([0, 1])
        parts[-1].append(at)
    return [
        table._replace(
            caption=table.caption if columns is parts[0] else "Continued.",
            headings=[table.headings[at] for at in columns],
            blocks=[[[row[at] for at in columns] for row in block] for block in table.blocks],
        )
        for columns in parts
    ]


def tables_text(tables: Sequence[Table], suffix: str) -> str:
    """Write tables one after another as .tex or .md, or all their records as one .csv table."""
    if suffix == ".csv":
        records = [record for table in tables for record in table.records]
        columns = dict.fromkeys(key for record in records for key in record)
        return table_text(rows_of(records, " ".join(columns)), suffix)
    text = "\n".join(_typeset(table, suffix) for table in tables)
    if suffix == ".tex" and (foreign := sorted({c for c in text if ord(c) > _LAST_LATIN})):
        log.warning(f"pdfLaTeX may not set {some_of(foreign)}. Use LuaLaTeX, or rename the runs.")
    return text


def _typeset(table: Table, suffix: str) -> str:
    if table.caption is None:
        header = [heading.text for heading in table.headings]
        rows = [[cell.text for cell in row] for block in table.blocks for row in block]
        return table_text([header, *rows], suffix)
    return _as_latex(table) if suffix == ".tex" else _as_markdown(table)


def _as_markdown(table: Table) -> str:
    def cell(one: Cell) -> str:
        text = f"**{markdown_text(one.text)}**" if one.bold else markdown_text(one.text)
        return f"{text} {markdown_text(one.below)}".strip()

    header = [markdown_text(f"{group} {text}".strip()) for text, group in table.headings]
    lines = [header, ["---", *["---:"] * (len(header) - 1)]]
    lines += [[*map(cell, row)] for block in table.blocks for row in block]
    body = "".join(f"| {' | '.join(line)} |\n" for line in lines)
    return f"{body}\nTable: {markdown_text(table.caption)}\n"


def _as_latex(table: Table) -> str:
    blocks = ("".join(map(_latex_row, block)) for block in table.blocks if block)
    lines = [
        r"\begin{table}[tbp]",
        r"\centering",
        rf"\caption{{{latex_text(table.caption)}}}\smallskip",
        *_latex_start(table),
        r"\toprule",
        *_latex_groups(table.headings),
        " & ".join(_stacked(heading.text) for heading in table.headings) + r" \\",
        r"\midrule",
        "\\midrule\n".join(blocks) + r"\bottomrule",
        r"\end{tabular}",
        r"\end{table}",
    ]
    return _PACKAGE_NOTE + "\n".join(lines) + "\n"


def _latex_start(table: Table) -> list[str]:
    """Open a tabular that fits the page of a plain article, and that wraps long labels."""
    others = len(table.headings) - 1
    size, gap = (r"\footnotesize", 3) if others < 8 else (r"\scriptsize", 1.8)
    is_long = any(len(row[0].text) > _SHORT_LABEL for block in table.blocks for row in block)
    first = "p{9em}" if is_long else "l"
    return [
        rf"{size}\setlength{{\tabcolsep}}{{{gap}pt}}",
        rf"\begin{{tabular}}{{@{{}}{first}{'c' * others}@{{}}}}",
    ]


def _latex_groups(headings: Sequence[Heading]) -> list[str]:
    cells, rules, start = [], "", 1
    for group, members in groupby(heading.group for heading in headings):
        width = len(list(members))
        cells.append(rf"\multicolumn{{{width}}}{{c}}{{{latex_text(group)}}}")
        if group:
            rules += rf"\cmidrule(lr){{{start}-{start + width - 1}}}"
        start += width
    return [" & ".join(cells) + r" \\", rules] if rules else []


def _stacked(heading: str) -> str:
    """Break a long heading over two lines, so that the table fits a page."""
    words = heading.split()
    if len(heading) <= 10 or len(words) < 2:
        return latex_text(heading)
    halves = (" ".join(half) for half in (words[: len(words) // 2], words[len(words) // 2 :]))
    return _lines("b", map(latex_text, halves))


def _latex_row(row: Row) -> str:
    def cell(one: Cell) -> str:
        text = rf"\textbf{{{_signed(one.text)}}}" if one.bold else _signed(one.text)
        return _lines("t", [text, rf"\scriptsize {_signed(one.below)}"]) if one.below else text

    start = r"\raggedright " if len(row[0].text) > _SHORT_LABEL else ""
    space = r"\addlinespace[2pt]" if any(one.below for one in row) else ""
    return f"{start}{' & '.join(map(cell, row))} \\\\{space}\n"


def _lines(aligned: str, lines: Iterable[str]) -> str:
    return rf"\begin{{tabular}}[{aligned}]{{@{{}}c@{{}}}}" + r"\\".join(lines) + r"\end{tabular}"


def _signed(text: str) -> str:
    """Escape text for LaTeX, with a minus sign in place of a hyphen before a number."""
    return re.sub(r"(?<![^ \[])-(?=\d)", "$-$", latex_text(text))
