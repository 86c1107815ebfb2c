"""Typeset a table in LaTeX so that it fits the text width of a plain article."""

import re
import textwrap
from collections.abc import Iterable, Sequence
from itertools import groupby

from .table_formats import latex_text
from .table_model import Cell, Heading, Row, Table, in_parts

_PACKAGE_NOTE = "% Needs \\usepackage{booktabs}.\n"
_TEXT_WIDTH, _WRAPPED_WIDTH = 345, 76
"""In points: the text of LaTeX's `article`, and a column whose long labels are wrapped."""
_GAP, _GAP_IN_SMALL_TYPE = 3, 1.8
_MOST_IN_FULL_SIZE = 8
"""A table with more columns than this is set in smaller type."""
_SMALL_TYPE, _BOLD = 0.94, 1.16
_CHARACTERS_BY_WIDTH = {
    2.9: ".,:;[]()|!'ijl ",
    3.4: "ftrI/",
    4.3: "abcegosvxyz0123456789",
    4.8: "dhknpqu_~*",
    6.7: "ABCDEFGHJKLNOPQRSTUVXYZw+-=",
}
"""Upper bounds, in points, for Computer Modern at 8 points. A hyphen may become a minus sign."""
_WIDTHS = {char: width for width, chars in _CHARACTERS_BY_WIDTH.items() for char in chars}
_WIDEST_LETTER = 8.8
_HEADING_LINE = 10
"""A heading is wrapped at this many characters."""
_UNBROKEN = re.compile(r"[^ \-_/:=.]{1,8}[\-_/:=.]? *|.")


def as_latex(table: Table) -> str:
    """Write a table, or several if its columns do not fit side by side."""
    parts = in_parts(table, _TEXT_WIDTH + 2 * _gap(table), _column_width)
    return _PACKAGE_NOTE + "".join(_part(part, _is_small(table)) for part in parts)


def _is_small(table: Table) -> bool:
    return len(table.headings) > _MOST_IN_FULL_SIZE


def _gap(table: Table) -> float:
    return _GAP_IN_SMALL_TYPE if _is_small(table) else _GAP


def _width(text: str) -> float:
    return sum(_WIDTHS.get(char, _WIDEST_LETTER) for char in text)


def _is_wrapped(table: Table, at: int) -> bool:
    """True if a column has long labels. A figure with its interval is never wrapped."""
    cells = [row[at] for row in table.rows]
    return any(_width(cell.text) > _WRAPPED_WIDTH and not cell.below for cell in cells)


def _column_width(table: Table, at: int) -> float:
    """Estimate from above how many points a column takes."""
    if _is_wrapped(table, at):
        return _WRAPPED_WIDTH + 2 * _gap(table)
    scale = _SMALL_TYPE if _is_small(table) else 1
    widths = [scale * _width(line) for line in _heading_lines(table.headings[at].text)]
    for cell in (row[at] for row in table.rows):
        widths.append(scale * _width(cell.text) * (_BOLD if cell.bold else 1))
        widths.append(_SMALL_TYPE * _width(cell.below))
    return max(widths) + 2 * _gap(table)


def _heading_lines(heading: str) -> list[str]:
    """Wrap a heading between its words. Only a word of twice the usual line is broken."""
    lines = textwrap.wrap(heading, _HEADING_LINE, break_long_words=False)
    return [part for line in lines for part in textwrap.wrap(line, 2 * _HEADING_LINE)] or [""]


def _part(table: Table, is_small: bool) -> str:
    wrapped = [_is_wrapped(table, at) for at in range(len(table.headings))]
    columns = [f"p{{{_WRAPPED_WIDTH}pt}}" if one else "c" for one in wrapped]
    columns[0] = columns[0] if wrapped[0] else "l"
    size, gap = (r"\scriptsize", _GAP_IN_SMALL_TYPE) if is_small else (r"\footnotesize", _GAP)
    blocks = ("".join(_row(row, wrapped) for row in block) for block in table.blocks if block)
    lines = [
        r"\begin{table}[tbp]",
        r"\centering",
        rf"\caption{{{_caption(table.caption)}}}\smallskip",
        rf"{size}\setlength{{\tabcolsep}}{{{gap}pt}}",
        rf"\begin{{tabular}}{{@{{}}{''.join(columns)}@{{}}}}",
        r"\toprule",
        *_groups(table.headings),
        " & ".join(_heading(heading.text) for heading in table.headings) + r" \\",
        r"\midrule",
        "\\midrule\n".join(blocks) + r"\bottomrule",
        r"\end{tabular}",
        r"\end{table}",
    ]
    return "\n".join(lines) + "\n"


def _caption(text: str) -> str:
    """Escape a caption, and let its long names break. Loose lines are better than overfull ones."""
    words = (_breakable(word) if len(word) > 30 else latex_text(word) for word in text.split())
    return r"\protect\sloppy " + " ".join(words)


def _groups(headings: Sequence[Heading]) -> list[str]:
    cells, rules, start = [], "", 1
    for group, members in groupby(heading.group for heading in headings):
        width = len(list(members))
        cells.append(rf"\multicolumn{{{width}}}{{c}}{{{latex_text(group)}}}")
        if group:
            rules += rf"\cmidrule(lr){{{start}-{start + width - 1}}}"
        start += width
    return [" & ".join(cells) + r" \\", rules] if rules else []


def _heading(text: str) -> str:
    lines = [*map(latex_text, _heading_lines(text))]
    return _stacked("b", lines) if len(lines) > 1 else lines[0]


def _row(row: Row, wrapped: Sequence[bool]) -> str:
    cells = (_cell(one, is_wrapped) for one, is_wrapped in zip(row, wrapped, strict=True))
    end = r"\tabularnewline" if wrapped[-1] else r"\\"  # \raggedright redefines the usual one.
    space = r"\addlinespace[2pt]" if any(one.below for one in row) else ""
    return f"{' & '.join(cells)} {end}{space}\n"


def _cell(cell: Cell, is_wrapped: bool) -> str:
    is_long = is_wrapped and _width(cell.text) > _WRAPPED_WIDTH
    text = _breakable(cell.text) if is_long else _signed(cell.text)
    if cell.bold:
        text = rf"\textbf{{{text}}}"
    if cell.below:
        return _stacked("t", [text, rf"\scriptsize {_signed(cell.below)}"])
    return rf"\raggedright {text}" if is_long else text


def _breakable(text: str) -> str:
    """Escape text, and let any word of it that is wider than a column break anywhere it must."""

    def escaped(word: str) -> str:
        pieces = _UNBROKEN.findall(word) if _width(word) > _WRAPPED_WIDTH else [word]
        return r"\allowbreak{}".join(map(latex_text, pieces))

    return " ".join(map(escaped, text.split()))


def _stacked(aligned: str, lines: Iterable[str]) -> str:
    return rf"\begin{{tabular}}[{aligned}]{{@{{}}c@{{}}}}" + r"\\".join(lines) + r"\end{tabular}"


def _signed(text: str) -> str:
    """Escape text for LaTeX, with a minus sign in place of a hyphen before a number."""
    return re.sub(r"(?<![^ \[])-(?=\d)", "$-$", latex_text(text))
