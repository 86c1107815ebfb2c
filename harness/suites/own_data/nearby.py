"""Find the photos that another table, in a folder near them, marks as private.

Such a table may have any layout and language, so a row applies to every photo that any of its cells
names.
"""

import os
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import chain, islice
from pathlib import Path

from ...core import InputError, ignoring_input_warnings
from ...datasets.dataset import LoadContext
from ...exports.detections import photos_with_people
from ...exports.export import Cells
from ...exports.finding import in_same_package, packages_in
from ...exports.privacy import PrivateColumns
from ...exports.roles import usual_headings
from ...exports.speciesnet import is_speciesnet, read_speciesnet
from ...files.cells import CellRows, candidate_rows
from ...files.folders import portable_name
from ...files.parquet import plain_columns
from ...files.tables import TABLE_SUFFIXES, column_key, record
from ...images.finding import is_photo, path_in, stem_of
from ...images.matching import reversed_path

_LEVELS_ABOVE, _FIRST_ROWS, _FIRST_BYTES = 3, 100, 1 << 16
_PHOTO_HEADINGS = {column_key(h) for h, role in usual_headings().items() if role == "file"}
_ID_HEADINGS = {
    "id",
    "imageid",
    "mediaid",
    "photoid",
    "processid",
    "sampleid",
    "foto",
    "bild",
    "datei",
}
_MAY_LIST_PHOTOS = re.compile(
    rb"\.(?:jpe?g|png|webp|tif|gif|bmp|hei)|file|[fh]oto|image|bild|^PK|^PAR1|^\xd0\xcf",
    re.IGNORECASE,
)


def folders_above(top: Path) -> list[Path]:
    """The folder and the few above it that may belong to the same survey."""
    folder = top.resolve()
    home = Path.home()
    near = [folder, *folder.parents][: 1 + _LEVELS_ABOVE]
    return [one for one in near if one == folder or not home.is_relative_to(one)]


def marked_nearby(
    files: Mapping[str, Path], top: Path, in_use: Path, context: LoadContext
) -> dict[str, Path]:
    """Map each marked photo to the table that marks it. `in_use` is already read, and skipped."""
    below = {Path(folder).resolve() for folder in {*map(os.path.dirname, files.values())}}
    top = top.resolve()
    between = {above for folder in below for above in folder.parents if above.is_relative_to(top)}
    folders = sorted({*below, *between, *folders_above(top), Path.cwd()})
    by_stem = defaultdict(list)
    for name in files:
        by_stem[stem_of(name)].append(name)
    marked: dict[str, Path] = {}
    for table, rows in _tables(folders, top, in_use.resolve(), context):
        rows = [row for row in rows if any(stem_of(path) in by_stem for path in _photos_in(row))]
        for row in filter(PrivateColumns(rows).marking, rows):
            for path in _photos_in(row):
                same_name = {name: files[name] for name in by_stem.get(stem_of(path), ())}
                marked |= dict.fromkeys(
                    _photos_referred_to(path, row, table.parent, same_name), table
                )
    return marked


def _tables(
    folders: Sequence[Path], top: Path, in_use: Path, context: LoadContext
) -> Iterator[tuple[Path, list[Cells]]]:
    """Read each table and export in these folders, and any identification sheet to be added to."""
    files = [file for folder in folders for file in _files_in(folder)]
    if context.sheet and context.sheet.is_file():
        sheet = context.sheet.resolve()
        files = [*(file for file in files if file != sheet), context.sheet]
    read = {in_use, *in_same_package(in_use, files)}
    for file in files:
        try:
            if file.resolve() not in read and (rows := _rows_in(file)):
                yield file, rows
        except (InputError, OSError) as error:
            _report_unread(file.parent, error, top, context)
    for folder in {file.parent for file in files if file.suffix.lower() in (".json", ".xml")}:
        if not (in_use.is_file() and folder.resolve() == in_use.parent):
            yield from _packages(folder, top, context)


def _packages(folder: Path, top: Path, context: LoadContext) -> list[tuple[Path, list[Cells]]]:
    try:
        with ignoring_input_warnings():
            return [
                (export.source, [row.cells for row in export.records])
                for export in packages_in(folder, context.photo_cache)
            ]
    except InputError as error:
        _report_unread(folder, error, top, context)
        return []


def _report_unread(folder: Path, error: Exception, top: Path, context: LoadContext) -> None:
    """Warn of an unreadable table, or refuse one among the photos, which it probably describes."""
    problem = f"A table near the photos cannot be read, and it may mark some as people. {error}"
    if folder.is_relative_to(top) and not context.include_people:
        raise InputError(f"{problem} Or move it away.") from None
    context.warn(problem)


def _files_in(folder: Path) -> list[Path]:
    try:
        names = sorted(entry.name for entry in os.scandir(folder))
    except OSError:  # The user may lack permission for a folder above the photos.
        return []
    suffixes = (*TABLE_SUFFIXES, ".json", "meta.xml")
    found = (folder / n for n in names if n.lower().endswith(suffixes) and n[0] not in ".~")
    return [file for file in found if file.is_file()]


def _rows_in(file: Path) -> list[Cells]:
    """Read a table's rows by heading, or none if its first bytes show that it lists no photos."""
    if file.suffix.lower() == ".json":
        return _rows_of_model_output(file)
    with file.open("rb") as stream:
        head = stream.read(_FIRST_BYTES).replace(b"\0", b"")
    if file.suffix.lower() not in TABLE_SUFFIXES or not _MAY_LIST_PHOTOS.search(head):
        return []
    wanted = plain_columns(file) if file.suffix.lower() == ".parquet" else ()
    rows, problems = list[Cells](), []
    for grid in candidate_rows(file, wanted.__contains__):
        try:
            rows += _by_heading(grid)
        except InputError as problem:
            problems.append(problem)  # Perhaps only the wrong delimiter.
    if problems and not rows and file.suffix.lower() != ".txt":
        raise problems[0]
    return rows


def _rows_of_model_output(file: Path) -> list[Cells]:
    """Read a detector's or a classifier's output as rows. Any other JSON file gives none."""
    rows: list[Cells] = [{"file": path, "label": "human"} for path in photos_with_people(file)]
    if is_speciesnet(file):
        with suppress(InputError):  # It may have only detections.
            rows += [row.cells for row in read_speciesnet(file).records]
    return rows


def _by_heading(grid: CellRows) -> list[Cells]:
    """Read a grid that lists photos. Its header is the fullest row before the first photo."""
    first = [cells for _, cells in islice(grid, _FIRST_ROWS)]
    if max(map(len, first), default=0) < 2:
        return []
    start = next((at for at, cells in enumerate(first) if any(map(_is_path, cells))), None)
    header = max(first[:start], key=lambda cells: sum(map(bool, cells)), default=[])
    if start is None and not {*map(column_key, header)} & (_PHOTO_HEADINGS | _ID_HEADINGS):
        return []
    rows: list[Cells] = []
    for cells in chain(first[start:], (cells for _, cells in grid)):
        headings = [*header, *[""] * (len(cells) - len(header))]
        named = ((headings[at].strip() or f"column {at}", cell) for at, cell in enumerate(cells))
        if cells != header:
            rows.append(record(0, named).cells)
    return rows


def _is_path(cell: str) -> bool:
    return is_photo(cell.strip().partition("?")[0])


def _photos_in(row: Cells) -> list[str]:
    """List the photos that a row may name: its paths, or else its file-name and id cells."""
    paths = [cell for cell in row.values() if _is_path(cell) and "://" not in cell]
    listed = [part for cell in paths for part in {cell, *re.split(" ?[|;] ?", cell)}]
    others = [cell for h, cell in row.items() if column_key(h) in _PHOTO_HEADINGS | _ID_HEADINGS]
    return [path_in(one.removeprefix("'"))[0] for one in listed or others]


def _photos_referred_to(
    path: str, row: Cells, folder: Path, same_name: Mapping[str, Path]
) -> list[str]:
    """Choose which of the photos with this file name the row refers to.

    Cameras repeat file names, so a row that identifies one folder, by its path or by another cell,
    refers to no photo in any other folder.
    """
    real = {name: file.parent.resolve() / file.name for name, file in same_name.items()}
    within = [folder / portable_name(cell) / path for cell in row.values() if cell != path]
    for places in (within, [folder / path]):
        if folders := {
            place.parent.resolve() for place in places if _is_photo_at(place, real.values())
        }:
            return [name for name, file in real.items() if file.parent in folders]
    ending = reversed_path(path)
    is_absolute = re.match(r"(\w+:)?/", path)
    if is_absolute:  # The start of the path may be that of another machine.
        ending = ending[:2]
    alike = [
        n for n, file in real.items() if reversed_path(file.as_posix())[: len(ending)] == ending
    ]
    if alike or not is_absolute:
        return alike
    # The photos may have been copied out of their folders, to lie beside the table.
    return [name for name, file in real.items() if file.parent == folder.resolve()]


def _is_photo_at(path: Path, same_name: Iterable[Path]) -> bool:
    """Whether a photo lies at this path, though the path may lack its suffix."""
    try:
        return path.is_file() or any(file.parent == path.parent.resolve() for file in same_name)
    except (OSError, ValueError):  # The cell may be a remark that is not a valid folder name.
        return False
