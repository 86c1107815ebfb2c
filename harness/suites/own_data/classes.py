"""Photographs of any other kind of class, such as common names, from a table or from folders."""

import json
import re
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from ...core import TRAIN, Warn, Words, some_of, words
from ...datasets.classes import categories
from ...datasets.dataset import Account, LabelReading, Listing, LoadContext, Loader
from ...exports.finding import find_labels
from ...exports.roles import CLASS_ROLES
from ...files.tables import Row
from ...taxa.frames import means_empty, means_people
from ...taxa.lineage import EMPTY
from .class_folders import FOLDERS, folders_as_table
from .names import Status, is_ticked, shows_people
from .photo_table import labelled_photos
from .photos import Photo
from .records import ItemMaker, contradiction, warn_of_people, warn_of_unused_marks

_BLANKS: list[Words] = [("na",), ("n", "a"), ("nan",), ("null",), ("no", "id"), ()]
_SURELY_BETWEEN, _PERHAPS_BETWEEN = re.compile(r" ?[;|] ?"), re.compile(r", ?| (?:and|&|\+) ")


def load_classes(context: LoadContext, *, columns: dict[str, str] | None = None) -> Listing:
    """From an export if there is one, and else from the folders. `columns` is as --column."""
    chosen = {**(columns or {}), **context.columns}
    table = find_labels(context.path, chosen, context.photo_cache) or folders_as_table(
        context, chosen
    )
    source, rows = table.export.source, list(table.rows())
    role = next((role for role in CLASS_ROLES if any(row.cells[role] for row in rows)), "label")
    photos = labelled_photos(table, rows, context)
    typed = {photo.name: [_cell(row, role) for row in photo.rows] for photo in photos}
    counts = Counter(cell for cells in typed.values() for cell in cells)
    meant = _classes_meant(counts, context.warn, may_be_lists=table.export.format != FOLDERS)
    labels = {photo.name: _label_of(source, photo, role, meant) for photo in photos}
    if not (names := sorted({name for label in labels.values() for name in label})) and photos:
        raise table.no_labels()
    classes = categories(names, source if source.is_dir() else table.export.root, context)
    human = {one.id for one in classes if any(map(means_people, one.names))}
    people = {
        p.name
        for p in photos
        if human & {*labels[p.name]} or any(shows_people(r.cells) for r in p.rows)
    }
    account = Account(table.export.format, table.columns, _readings(typed, labels, people))
    if not context.include_people:
        warn_of_people(source, [photo.name for photo in photos if photo.name in people], context)
        photos = [photo for photo in photos if photo.name not in people]
    warn_of_unused_marks(source, photos, context)
    make, items = ItemMaker(source, rows, context), []
    for photo in photos:
        label = labels[photo.name]
        target = {"class": label if len(label) > 1 else "".join(label)}
        items.append(make(photo, target, TRAIN if make.split_of(photo) == TRAIN else "test"))
    has_several = any(len(labels[photo.name]) > 1 for photo in photos)
    return Listing(items, classes, {"several": "allowed"} if has_several else {}, account)


def _cell(row: Row, role: str) -> str:
    return row.cells[role] or (EMPTY if is_ticked(row.cells["empty"]) else "")


def _classes_meant(cells: Counter[str], warn: Warn, *, may_be_lists: bool) -> dict[str, list[str]]:
    """The classes in each cell. Spellings of one class are read as the commonest of them."""
    alone = {words(cell) for cell in cells}
    parts = {cell: _parts(cell, alone) if may_be_lists else [cell] for cell in cells}
    if lists := [repr(cell) for cell in cells if len(parts[cell]) > 1]:
        warn(f"Reading as several classes in one photo: {some_of(lists)}.")
    counts: Counter[str] = Counter()
    for cell, count in cells.items():
        counts.update(dict.fromkeys(parts[cell], count))
    usual = dict.fromkeys(_BLANKS, "")
    class_of = {
        part: usual.setdefault((EMPTY,) if means_empty(part) else words(part), part)
        for part, _ in counts.most_common()
    }
    if changed := [f"{old} as {new or 'blank'}" for old, new in class_of.items() if old != new]:
        warn(f"Reading the labels {some_of(changed)}.")
    return {cell: [class_of[part] for part in parts[cell] if class_of[part]] for cell in cells}


def _parts(cell: str, alone: Collection[Words]) -> list[str]:
    """A comma or "and" may be part of one name, so it parts only classes that also stand alone."""
    if cell.startswith('["'):  # A list in Parquet or JSON.
        with suppress(ValueError):
            return [str(name) for name in json.loads(cell)]
    parts = _PERHAPS_BETWEEN.split(cell)
    if len(parts) > 1 and all(words(part) in alone for part in parts):
        return parts
    return _SURELY_BETWEEN.split(cell)


def _label_of(table: Path, photo: Photo, role: str, meant: Mapping[str, list[str]]) -> list[str]:
    rows = {name: row for row in photo.rows for name in meant[_cell(row, role)]}
    if len(rows) > 1 and (empty := next(filter(means_empty, rows), None)):
        other = next(row for name, row in rows.items() if name != empty)
        raise contradiction(table, photo, rows[empty], other, "whether it is empty")
    return sorted(rows)


def _readings(
    typed: Mapping[str, Sequence[str]], labels: Mapping[str, list[str]], people: Collection[str]
) -> list[LabelReading]:
    counts = Counter(
        ("; ".join(dict.fromkeys(cells)), "; ".join(labels[name]), name in people)
        for name, cells in typed.items()
    )
    return [
        LabelReading(
            typed=cell,
            read=read,
            rank="class" if read else None,
            status="people" if is_people else _status_of(read),
            photos=count,
        )
        for (cell, read, is_people), count in sorted(counts.items())
    ]


def _status_of(read: str) -> Status:
    if means_empty(read):
        return "empty"
    return "read" if read else "blank"


PARTS = [Loader("classes", load_classes, is_for_own_data=True)]
