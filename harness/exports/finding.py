"""Find the export that a path holds, and recognise its format."""

from collections.abc import Callable, Collection, Iterator, Mapping
from functools import cache
from pathlib import Path
from typing import Any

from ..core import InputError, some_of, warn_of_input
from ..files.archives import members_of, unpacked
from ..files.folders import visible_files
from ..files.resaving import is_resaved
from ..files.tables import (
    TABLE_SUFFIXES,
    MissingColumnError,
    column_key,
    read_whole_table,
)
from ..images.finding import is_photo
from ..plugins import declared_parts
from .common import CommonTable
from .export import PLAIN_TABLE, Dialect, Export, Package, with_usual_headings
from .identification_sheet import SHEET, is_sheet
from .roles import read_roles, usual_headings
from .sheet_labels import as_labels

_NOT_LABELS = (".", "~", "classes.", "readme", "licen")
"""Prefixes of files that hold no labels. Excel's lock files begin with a tilde."""
_DESCRIPTORS = {"meta.xml", "datapackage.json"}
_InFolder = Callable[[Path, Mapping[str, str]], Export | None]


def find_labels(path: Path, columns: Mapping[str, str], photo_cache: Path) -> CommonTable | None:
    """Find the table of labels that this file is or this folder holds, if there is one."""
    export = _find(path, read_roles(columns), photo_cache, _table_of_labels)
    return CommonTable(export, columns) if export else None


def find_records(path: Path, columns: Mapping[str, str], photo_cache: Path) -> CommonTable | None:
    """Find the table about photos that need no labels, skipping identification sheets."""
    export = _find(path, read_roles(columns), photo_cache, _table_if_any)
    return CommonTable(export, columns) if export else None


def read_one_table(table: Path, columns: Mapping[str, str]) -> Export:
    """Read a table with a column of photos, in the most specific dialect that fits it."""
    dialects: list[Dialect] = _parts(Dialect)
    aliases = usual_headings() | {dialect.key_headings[0]: "file" for dialect in dialects}
    aliases |= {heading: role for role, heading in columns.items() if heading not in aliases}
    aliases |= {columns["file"]: "file"} if "file" in columns else {}
    try:
        headings, records = read_whole_table(table, "file", aliases)
    except MissingColumnError as error:
        raise MissingColumnError(
            f"{error} Or say which has the photos: --column file=NAME."
        ) from None
    export = Export(PLAIN_TABLE, table, table.parent, headings, records)
    if is_sheet(headings):
        return as_labels(export)
    keys = {*map(column_key, headings)}
    fitting = [
        dialect for dialect in dialects if keys.issuperset(map(column_key, dialect.key_headings))
    ]
    if dialect := max(fitting, key=lambda dialect: len(dialect.key_headings), default=None):
        headings, rows = with_usual_headings(
            headings, records, dialect.key_headings + dialect.reads
        )
        return dialect.adapt(export._replace(format=dialect.name, headings=headings, records=rows))
    return export


def tables_in(folder: Path) -> list[Path]:
    """List the folder's tables that could hold labels."""
    files = sorted(path for path in folder.iterdir() if path.suffix.lower() in TABLE_SUFFIXES)
    return [path for path in files if not path.name.lower().startswith(_NOT_LABELS)]


def _find(
    path: Path, columns: Mapping[str, str], photo_cache: Path, in_folder: _InFolder
) -> Export | None:
    """Find an export: a zip, a table called labels, a package, another table, or a zip within.

    `in_folder` chooses among the tables of a folder that holds no package.
    """
    if path.is_file() and path.suffix.lower() == ".zip":
        return _from_zip(path, columns, photo_cache)
    if path.is_dir() and (own := _table_called_labels(path, columns)):
        path = own
    packages = [(kind, found) for kind in _parts(Package) for found in kind.find(path)]
    is_in_doubt = path.is_dir() and packages and all(kind.may_be_stray for kind, _ in packages)
    if is_in_doubt and (tables := [t for t in _read_each(path, columns)[0] if t.format != SHEET]):
        _require_one(path, [table.source for table in tables])
        warn_of_input(
            f"{path}: reading {tables[0].source.name}. For the other export there, give its path: "
            f"{packages[0][1]}."
        )
        return tables[0]
    if packages:
        _require_one(path, [found for _, found in packages])
        kind, found = packages[0]
        package: Export = kind.read(found, photo_cache)
        return package
    if path.is_file():
        return read_one_table(path, columns)
    if export := in_folder(path, columns):
        return export
    zips = [file for file in sorted(path.glob("[!.]*.zip")) if _holds_package(file)]
    _require_one(path, zips)
    return _from_zip(zips[0], columns, photo_cache) if zips else None


def _table_called_labels(folder: Path, columns: Mapping[str, str]) -> Path | None:
    """Find the table called labels. It may be there in several formats, if their cells agree."""
    found = [table for table in tables_in(folder) if table.stem.lower() == "labels"]
    found = [table for table in found if table.suffix.lower() != ".txt"] or found
    for other in found[1:]:
        if not _have_same_cells(read_one_table(found[0], columns), read_one_table(other, columns)):
            raise InputError(
                f"{folder} has {found[0].name} and {other.name}, which differ. Give the path of "
                "the right one."
            )
    return found[0] if found else None


def _have_same_cells(first: Export, second: Export) -> bool:
    ours, theirs = ([c for row in t.records for c in row.cells.values()] for t in (first, second))
    return len(ours) == len(theirs) and all(map(is_resaved, ours, theirs))


def packages_in(folder: Path, photo_cache: Path) -> Iterator[Export]:
    """Read each package in a folder, except those that have their photos inside them."""
    for kind in _parts(Package):
        if not kind.holds_photos:
            yield from (kind.read(found, photo_cache) for found in kind.find(folder))


def in_same_package(source: Path, files: Collection[Path]) -> set[Path]:
    """Find which of these files belong to the package that was read from `source`, if any."""
    for kind in _parts(Package):
        if source.is_file() and not kind.holds_photos and (package := kind.find(source)):
            return {file for file in files if kind.find(file) == package}
    return set()


def _holds_package(archive: Path) -> bool:
    try:
        return bool(_DESCRIPTORS & {*members_of(archive)})
    except InputError as error:
        warn_of_input(str(error))
        return False


def _table_of_labels(folder: Path, columns: Mapping[str, str]) -> Export | None:
    """Choose the folder's one table that lists photos. A folder of class folders needs none."""
    exports, problems = _read_each(folder, columns)
    has_class_folders = len([one for one in folder.glob("[!.]*") if one.is_dir()]) > 1
    if problems and not (exports or has_class_folders):
        _require_one(folder, list(problems))
        raise next(iter(problems.values()))
    return _only_export(folder, exports, problems)


def _table_if_any(folder: Path, columns: Mapping[str, str]) -> Export | None:
    """Choose the folder's one table that lists photos, if it has one.

    A table of photos that cannot be read is refused, since it may mark some of them as people.
    """
    exports, problems = _read_each(folder, columns)
    if broken := [e for e in problems.values() if not isinstance(e, MissingColumnError)]:
        raise broken[0]
    return _only_export(folder, [one for one in exports if one.format != SHEET], problems)


def _read_each(
    folder: Path, columns: Mapping[str, str]
) -> tuple[list[Export], dict[Path, InputError]]:
    """Read each table in a folder, and return the exports and the error of each unreadable one."""
    exports, problems = [], {}
    for table in tables_in(folder):
        try:
            exports.append(read_one_table(table, columns))
        except InputError as error:
            if table.suffix.lower() != ".txt":
                problems[table] = error
    return exports, problems


def _only_export(
    folder: Path, exports: list[Export], unread: Mapping[Path, InputError]
) -> Export | None:
    """Return the only export, and refuse several. With none, warn of the skipped tables."""
    _require_one(folder, [export.source for export in exports])
    if exports:
        return exports[0]
    for table, error in unread.items():
        if isinstance(error, MissingColumnError):
            warn_of_input(f"Ignoring {table}, which has no column called file.")
        else:
            warn_of_input(f"Ignoring {error}")
    return None


def _from_zip(archive: Path, columns: Mapping[str, str], photo_cache: Path) -> Export:
    """Read a zipped export. If the zip has no photos, they are looked for in the zip's folder."""
    folder = unpacked(archive, photo_cache / "unpacked")
    if not (export := _find(folder, columns, photo_cache, _table_of_labels)):
        raise InputError(f"{archive} holds no table of labels. Unpack it, and give the folder.")
    has_photos = any(is_photo(name) for name, _ in visible_files(folder))
    return export._replace(source=archive, root=export.root if has_photos else archive.parent)


def _require_one(folder: Path, found: list[Path]) -> None:
    if len(found) > 1:
        raise InputError(
            f"{folder} holds several tables ({some_of([file.name for file in found])}). Give the "
            "path of the one with the labels."
        )


@cache
def _parts(kind: type) -> list[Any]:
    return [part for part in declared_parts("exports") if isinstance(part, kind)]
