"""Results that are dictionaries to a program, and a short summary to a notebook."""

from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Generic, TypeVar

from .summary import as_html, as_text

if TYPE_CHECKING:
    import pandas

D = TypeVar("D")
Rows = Sequence[Mapping[str, Any]]
_MOST_ROWS_SHOWN = 20


class Readable(dict[str, Any], Generic[D]):
    """A dictionary with the keys of one of the documents below. It prints as a short summary."""

    def __init__(
        self, document: Mapping[str, Any], verdict: str, shown: Rows, rows: Rows = ()
    ) -> None:
        """`shown` is the short table, and `rows` the whole one, if that is longer."""
        super().__init__(document)
        self._verdict, self._shown, self._rows = verdict, shown, rows or shown

    def frame(self) -> "pandas.DataFrame":
        """The findings as a dataframe, with a row for each effect, change or candidate."""
        import pandas

        return pandas.DataFrame(self._rows)

    def __repr__(self) -> str:
        return self._laid_out(as_text)

    def _repr_html_(self) -> str:
        return self._laid_out(as_html)

    def _laid_out(self, lay_out: Callable[[Sequence[str], Sequence[Sequence[str]]], str]) -> str:
        header = list(self._shown[0]) if self._shown else []
        cells = [[_text(row[key]) for key in header] for row in self._shown[:_MOST_ROWS_SHOWN]]
        if (more := len(self._shown) - len(cells)) > 0:
            cells.append([f"and {more:,} more", *[""] * (len(header) - 1)])
        return lay_out([self._verdict], [header, *cells])


def _text(cell: object) -> str:
    if cell is None:
        return ""
    return f"{cell:.3f}" if isinstance(cell, float) else str(cell)
