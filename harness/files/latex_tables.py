"""Typeset a table in LaTeX so that it fits the text width of a plain article."""

import re
import textwrap
from collections.abc import Iterable, Sequence
from functools import partial
from itertools import groupby
from typing import NamedTuple

from .table_formats import latex_text
from .table_model import Cell, Heading, Row, Table, in_parts

_PACKAGE_NOTE = "% Needs \\usepackage{booktabs}.\n"
_TEXT_WIDTH = 345
"""In points, of LaTeX's `article`."""
_SMALL_TYPE, _BOLD = 0.94, 1.16
"""How much wider these are than ordinary type of 8 points."""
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


class _Style(NamedTuple):
    """How tightly a table is set. Lengths are in points."""

    size: str
    scale: float
    """The width of its type, as a share of that of 8 points."""
    gap: float
    """The space on each side of a column."""
    label_width: int
    """The width at which long labels are wrapped."""


_STYLES = (
    _Style(r"\footnotesize", 1, 3, 100),
    _Style(r"\footnotesize", 1, 2.2, 76),
    _Style(r"\scriptsize", _SMALL_TYPE, 1.8, 76),
    _Style(r"\scriptsize", _SMALL_TYPE, 1.5, 60),
)


def as_latex(table: Table) -> str:
    """Write a table in the roomiest style that fits. If none does, write as few parts as can be."""

    def parts(style: _Style) -> list[Table]:
        return in_parts(table, _TEXT_WIDTH + 2 * style.gap, partial(_column_width, style))

    style = min(_STYLES, key=lambda style: len(parts(style)))
    return _PACKAGE_NOTE + "".join(_part(part, style) for part in parts(style))


def _width(text: str) -> float:
    return sum(_WIDTHS.get(char, _WIDEST_LETTER) for char in text)


def _is_long(cell: Cell, style: _Style) -> bool:
    """True for a label that must be wrapped. A figure with its interval never is."""
    return not cell.below and style.scale * _width(cell.text) > style.label_width


def _is_wrapped(style: _Style, table: Table, at: int) -> bool:
    return any(_is_long(row[at], style) for row in table.rows)


def _column_width(style: _Style, table: Table, at: int) -> float:
    """Estimate from above how many points a column takes."""
    if _is_wrapped(style, table, at):
        return style.label_width + 2 * style.gap
    widths = [style.scale * _width(line) for line in _heading_lines(table.headings[at].text)]
    for cell in (row[at] for row in table.rows):
        widths.append(style.scale * _width(cell.text) * (_BOLD if cell.bold else 1))
        widths.append(_SMALL_TYPE * _width(cell.below))
    return max(widths) + 2 * style.gap


def _heading_lines(heading: str) -> list[str]:
    """Wrap a heading between its words. Only a word of twice the usual line is broken."""
    lines = textwrap.wrap(heading, _HEADING_LINE, break_long_words=False)
    return [part for line in lines for part in textwrap.wrap(line, 2 * _HEADING_LINE)] or [""]


def _part(table: Table, style: _Style) -> str:
    wrapped = [_is_wrapped(style, table, at) for at in range(len(table.headings))]
    columns = [f"p{{{style.label_width}pt}}" if one else "c" for one in wrapped]
    columns[0] = columns[0] if wrapped[0] else "l"
    blocks = ("".join(_row(row, style) for row in block) for block in table.blocks if block)
    lines = [
        r"\begin{table}[tbp]",
        r"\centering",
        rf"\caption{{{_caption(table.caption)}}}\smallskip",
        rf"{style.size}\setlength{{\tabcolsep}}{{{style.gap}pt}}",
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
    return r"\protect\sloppy " + _breakable(text, _TEXT_WIDTH / 3)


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


def _row(row: Row, style: _Style) -> str:
    cells = (_cell(one, style) for one in row)
    end = r"\tabularnewline" if _is_long(row[-1], style) else r"\\"  # \raggedright redefines \\.
    space = r"\addlinespace[2pt]" if any(one.below for one in row) else ""
    return f"{' & '.join(cells)} {end}{space}\n"


def _cell(cell: Cell, style: _Style) -> str:
    if _is_long(cell, style):
        return rf"\raggedright {_breakable(cell.text, style.label_width / style.scale)}"
    text = rf"\textbf{{{_signed(cell.text)}}}" if cell.bold else _signed(cell.text)
    return _stacked("t", [text, rf"\scriptsize {_signed(cell.below)}"]) if cell.below else text


def _breakable(text: str, widest: float) -> str:
    """Escape text, and let any word that is wider than so many points break within itself."""

    def escaped(word: str) -> str:
        pieces = _UNBROKEN.findall(word) if _width(word) > widest else [word]
        return r"\allowbreak{}".join(map(latex_text, pieces))

    return " ".join(map(escaped, text.split()))


def _stacked(aligned: str, lines: Iterable[str]) -> str:
    return rf"\begin{{tabular}}[{aligned}]{{@{{}}c@{{}}}}" + r"\\".join(lines) + r"\end{tabular}"


def _signed(text: str) -> str:
    """Escape text for LaTeX, with a minus sign in place of a hyphen before a number."""
    return re.sub(r"(?<![^ \[])-(?=\d)", "$-$", latex_text(text))
