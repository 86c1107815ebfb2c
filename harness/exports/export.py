"""The types by which a format's reader declares itself and returns its records."""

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
    """The records, without their blank cells. They can be iterated only once."""
    roles: Mapping[str, str] = {}
    """The tool's heading for each role whose heading is unusual. "" disables the role."""
    derive: Callable[[Cells], Cells] | None = None
    """Computes the roles that no single column gives, from a record's cells by role and heading."""
    photos: Mapping[str, PhotoSource] | None = None
    """The photos by name, if they are stored inside the export."""


class Package(NamedTuple):
    """A format that consists of more than a single table."""

    find: Callable[[Path], list[Path]]
    """Finds the main file of each such package that a file belongs to, or that a folder holds."""
    read: Callable[[Path, Path], Export]
    """Reads a package, given its main file and a folder to unpack photos into."""
    may_be_stray: bool = False
    """True if such files have other uses too, so that a table of photos beside one is preferred."""
    holds_photos: bool = False
    """True if its photos are stored inside it, so that it cannot describe any other photos."""


class Dialect(NamedTuple):
    """One tool's layout of a single table."""

    name: str
    key_headings: tuple[str, ...]
    """The headings by which the dialect is recognised. The first is the column of photos."""
    adapt: Callable[[Export], Export]
    """Adds the dialect's roles and derived cells to a plain table."""
    reads: tuple[str, ...] = ()
    """The other headings that `adapt` uses. It receives these and `key_headings` spelt as here."""


def descriptor_at(path: Path, name: str, members: Sequence[str]) -> list[Path]:
    """Find the file called `name`, if `path` is that file, its folder or one of `members`."""
    file = path / name if path.is_dir() else path.with_name(name)
    belongs = path.is_dir() or path.name.lower() in (name, *members)
    return [file] if belongs and file.is_file() else []


def with_usual_headings(
    headings: Sequence[str], records: Iterable[Row], usual: Iterable[str]
) -> tuple[list[str], Iterable[Row]]:
    """Rename the headings that differ from one of the `usual` headings only in case or spacing."""
    by_key = {column_key(heading): heading for heading in usual}
    new = {old: by_key.get(column_key(old), old) for old in headings}
    if all(old == heading or heading in new for old, heading in new.items()):
        return list(headings), records
    rows = (Row(row.number, {new[h]: cell for h, cell in row.cells.items()}) for row in records)
    return list(new.values()), rows


def headings_of(records: Iterable[Row]) -> list[str]:
    """Every heading that any of the records has a cell under."""
    return list(dict.fromkeys(heading for row in records for heading in row.cells))
