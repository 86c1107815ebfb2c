"""Write rows as CSV, and escape text that would be a formula there, or markup in a paper."""

import csv
import io
import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from ..core import InputError

if TYPE_CHECKING:
    import pandas

Rows = Sequence[Sequence[object]]
TABLE_FORMATS = (".md", ".tex", ".csv")

_NEGATIVE = re.compile(r"-[0-9]+([.,][0-9]+)?")
"""A negative number, such as a latitude. It begins as a formula does, but needs no escaping."""
_LATEX = {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "–": "--",
    "→": r"$\rightarrow$",
    "†": r"\dag{}",
    "‡": r"\ddag{}",
    "·": r"\textperiodcentered{}",
} | {char: f"\\{char}" for char in "&%$#_{}"}


def markdown_text(value: object) -> str:
    return re.sub(r"([\\`*_\[\]<>|&$~!#])", r"\\\1", _one_line(value))


def latex_text(value: object) -> str:
    text = "".join(_LATEX.get(char, char) for char in _one_line(value))
    # At the start of a row, LaTeX would read [ or * as an argument of the line break before.
    return f"{{}}{text}" if text.startswith(("[", "*")) else text


def csv_text(rows: Rows) -> str:
    """Write rows as CSV. The first row is the header."""

    def cell(value: object) -> object:
        is_formula = isinstance(value, str) and value.lstrip().startswith(("=", "+", "-", "@"))
        return f"'{value}" if is_formula and not _NEGATIVE.fullmatch(str(value)) else value

    text = io.StringIO()
    csv.writer(text).writerows([cell(value) for value in row] for row in rows)
    return text.getvalue()


def _one_line(value: object) -> str:
    if value is None:
        return ""
    text = f"{value:.4g}" if isinstance(value, float) else str(value)
    return re.sub(r"[\s\x00-\x1f\x7f-\x9f]+", " ", text)


def rows_of(records: Iterable[Mapping[str, object]], columns: str) -> Rows:
    """Make a table of dictionaries, with a header. `columns` is their keys, separated by spaces."""
    names = columns.split()
    return [names, *([record.get(name) for name in names] for record in records)]


def dataframe_rows(dataframe: "pandas.DataFrame") -> Rows:
    """Make a table of a dataframe, with a header, and with None for each missing value."""
    cells = dataframe.astype(object).where(dataframe.notna(), None)
    return [list(dataframe.columns), *cells.to_numpy().tolist()]


def output_format(path: Path, allowed: Sequence[str]) -> str:
    """Return the suffix of the file that --out names, or refuse one that is not `allowed`."""
    if (suffix := path.suffix.lower()) not in allowed:
        raise InputError(f"--out {path}: the name must end in one of {', '.join(allowed)}.")
    return suffix
