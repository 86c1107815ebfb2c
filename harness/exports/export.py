"""What the reader of a format declares, and what it gives."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from ..core import PhotoSource
from ..files.tables import Row, column_key

Cells = Mapping[str, str]
PLAIN_TABLE = "a table"
"""The format of a table that is no known tool's."""


class Export(NamedTuple):
    """A record for each photo or identification, under the tool's own headings."""

    format: str
    source: Path
    """The file that messages name."""
    root: Path
    """The folder that the photos lie below."""
    headings: Sequence[str]
    records: Iterable[Row]
    """Without their blank cells. They can be gone through once."""
    roles: Mapping[str, str] = {}
    """By role, the tool's heading for it, where that is not a usual one. A blank means none."""
    derive: Callable[[Cells], Cells] | None = None
    """From a record's cells by role and by heading, the roles that no one column gives."""
    photos: Mapping[str, PhotoSource] | None = None
    """By name, if they lie inside the export."""


class Package(NamedTuple):
    """A format that is more than one table."""

    find: Callable[[Path], list[Path]]
    """What describes each such package that a file belongs to, or that a folder holds."""
    read: Callable[[Path, Path], Export]
    """Is given that, and a folder for photos that have to be unpacked."""
    may_be_stray: bool = False
    """Such files lie about for other purposes too, so a table of photos beside them comes first."""
    holds_photos: bool = False
    """Its photos lie inside it, so it says nothing of any others."""


class Dialect(NamedTuple):
    """One tool's kind of table."""

    name: str
    marks: tuple[str, ...]
    """The headings that it is known by. The first is that of the photos."""
    adapt: Callable[[Export], Export]
    reads: tuple[str, ...] = ()
    """The other headings that `adapt` looks for. It gets these and the marks spelt as here."""


def descriptor_at(path: Path, name: str, members: Sequence[str]) -> list[Path]:
    """The file called `name`, if the path is that, its folder or one of these files beside it."""
    file = path / name if path.is_dir() else path.with_name(name)
    belongs = path.is_dir() or path.name.lower() in (name, *members)
    return [file] if belongs and file.is_file() else []


def respelt(
    headings: Sequence[str], records: Iterable[Row], usual: Iterable[str]
) -> tuple[list[str], Iterable[Row]]:
    """A table with these headings spelt as usual, where it has them in another case or spacing."""
    by_key = {column_key(heading): heading for heading in usual}
    new = {old: by_key.get(column_key(old), old) for old in headings}
    if all(old == heading or heading in new for old, heading in new.items()):
        return list(headings), records
    rows = (Row(row.number, {new[h]: cell for h, cell in row.cells.items()}) for row in records)
    return list(new.values()), rows


def headings_of(records: Iterable[Row]) -> list[str]:
    """Every heading that any of the records has a cell under."""
    return list(dict.fromkeys(heading for row in records for heading in row.cells))
