"""A table with a caption and intervals, as the terminal, a paper and the report all show it."""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple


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

    caption: str
    headings: Sequence[Heading]
    blocks: Sequence[Sequence[Row]]
    """Groups of rows, with a rule between one group and the next."""
    records: Sequence[Mapping[str, object]]
    """The rows of the CSV file, whose figures are not rounded."""
    label_columns: int = 2
    """How many columns say what a row is about. Each part of a wide table repeats them."""

    @property
    def rows(self) -> list[Row]:
        return [row for block in self.blocks for row in block]


def in_parts(table: Table, width: float, width_of: Callable[[Table, int], float]) -> list[Table]:
    """Cut a table that is too wide into several. Each has the whole caption, with its caveats.

    `width_of` measures one of a table's columns.
    """
    widths = [width_of(table, at) for at in range(len(table.headings))]
    labels = list(range(table.label_columns))
    parts = [[*labels]]
    for at in range(len(labels), len(widths)):
        if parts[-1] != labels and sum(widths[column] for column in [*parts[-1], at]) > width:
            parts.append([*labels])
        parts[-1].append(at)
    return [
        table._replace(
            caption=table.caption if columns is parts[0] else f"Continued. {table.caption}",
            headings=[table.headings[at] for at in columns],
            blocks=[[[row[at] for at in columns] for row in block] for block in table.blocks],
        )
        for columns in parts
    ]
