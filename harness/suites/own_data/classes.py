"""Photos labelled with classes such as common names, in a table or by their folders."""

import json
import re
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from ...core import TRAIN, Warn, Words, some_of, words
from ...datasets.classes import categories
from ...datasets.dataset import LabelReading, Listing, LoadContext, Loader, LoadReport
from ...exports.finding import find_labels
from ...files.tables import Row, is_ticked
from ...taxa.empty_photos import means_empty, means_unidentified, mentions_people
from ...taxa.lineage import EMPTY
from .class_folders import FOLDERS, folders_as_table
from .events import with_events
from .label_columns import role_of_classes
from .names import Status
from .photos import Photo
from .private import private_photos, without_private
from .records import ItemMaker, contradiction
from .truth import disagreeing_rows, listed_photos, report_unlabelled, with_reviewed_rows

_GUESS = re.compile(r"\?|^(?:probably|possibly|maybe|cf\.) ", re.IGNORECASE)
_SEPARATOR, _POSSIBLE_SEPARATOR = re.compile(r" ?[;|] ?"), re.compile(r", ?| (?:and|&|\+) ")


def load_classes(context: LoadContext, *, columns: dict[str, str] | None = None) -> Listing:
    """Load a user's photos with class labels, from a table or export, or else from the folders.

    Options:

    - `columns`: the heading to use for each role, as `--column` gives them. `--column` overrides
      it.
    """
    chosen = {**(columns or {}), **context.columns}
    table = find_labels(context.path, chosen, context.photo_cache) or folders_as_table(
        context, chosen
    )
    source, rows = table.export.source, list(table.rows())
    role = role_of_classes(table, rows)
    listed = listed_photos(table, rows, context)
    private = private_photos(listed, source, table.export.root, context)
    unlabelled = report_unlabelled(table, listed, context)
    has_labels = len(unlabelled) < len(listed)
    photos = [with_reviewed_rows(photo) for photo in listed]
    typed = {photo.name: [_cell(row, role) for row in photo.rows] for photo in photos}
    counts = Counter(cell for cells in typed.values() for cell in cells)
    classes_in = _classes_by_cell(counts, context.warn, may_be_lists=table.export.format != FOLDERS)
    labels = {photo.name: _label_of(source, photo, role, classes_in) for photo in photos}
    names = sorted({name for label in labels.values() for name in label})
    if not has_labels:  # `harness check` can show such a table, but no run can be scored on it.
        names = sorted({_cell(row, role) for row in rows} - {""})
    if photos and not names:
        raise table.no_labels()
    classes = categories(names, source if source.is_dir() else table.export.root, context)
    human = {one.id for one in classes if any(map(mentions_people, one.names))}
    private |= {name: str(source) for name, label in labels.items() if human.intersection(label)}
    readings = _readings(typed, labels, private)
    report = LoadReport(table.export.format, table.columns, readings, has_labels=has_labels)
    photos = without_private(photos, private, context)
    photos = [photo for photo in photos if photo.name not in unlabelled or not has_labels]
    make_item, items = ItemMaker(source, rows, context), []
    for photo in photos:
        label = labels[photo.name]
        target = {"class": label if len(label) > 1 else "".join(label)}
        items.append(
            make_item(photo, target, TRAIN if make_item.split_of(photo) == TRAIN else "test")
        )
    items = with_events(items, photos, context)
    # Photos that are left out count too, so that reviewing one later does not change the prompt.
    has_several = any(
        len({name for cell in cells for name in classes_in[cell]} - human) > 1
        for cells in typed.values()
    ) or any(len(labels[photo.name]) > 1 for photo in photos)
    return Listing(items, classes, {"several": "allowed"} if has_several else {}, report)


def _cell(row: Row, role: str) -> str:
    return row.cells[role] or (EMPTY if is_ticked(row.cells["empty"]) else "")


def _classes_by_cell(
    cells: Counter[str], warn: Warn, *, may_be_lists: bool
) -> dict[str, list[str]]:
    """Map each cell to the classes in it. A class's spellings are merged into the commonest."""
    alone = {words(cell) for cell in cells}
    parts = {cell: _parts(cell, alone) if may_be_lists else [cell] for cell in cells}
    if lists := [repr(cell) for cell in cells if len(parts[cell]) > 1]:
        warn(f"Reading as several classes in one photo: {some_of(lists)}.")
    counts: Counter[str] = Counter()
    for cell, count in cells.items():
        counts.update(dict.fromkeys(parts[cell], count))
    usual: dict[Words, str] = {}
    class_of = {}
    for part, _ in counts.most_common():
        key = (EMPTY,) if means_empty(part) else words(part)
        is_blank = means_unidentified(part) or (may_be_lists and _is_doubtful(part, alone))
        class_of[part] = "" if is_blank else usual.setdefault(key, part)
    if changed := [f"{old} as {new or 'blank'}" for old, new in class_of.items() if old != new]:
        warn(f"Reading the labels {some_of(changed)}.")
    return {cell: [class_of[part] for part in parts[cell] if class_of[part]] for cell in cells}


def _is_doubtful(label: str, alone: Collection[Words]) -> bool:
    """Whether a label only guesses at a class, as "fox?" and "fox or badger" do."""
    alternatives = label.split(" or ")
    is_of_two = len(alternatives) > 1 and any(words(one) in alone for one in alternatives)
    return is_of_two or bool(_GUESS.search(label))


def _parts(cell: str, alone: Collection[Words]) -> list[str]:
    """Split a cell into its classes.

    A comma or "and" may be part of one name, so it separates only classes that also appear alone.
    """
    if cell.startswith('["'):  # A list in Parquet or JSON.
        with suppress(ValueError):
            return [str(name) for name in json.loads(cell)]
    parts = _POSSIBLE_SEPARATOR.split(cell)
    if len(parts) > 1 and all(words(part) in alone for part in parts):
        return parts
    return _SEPARATOR.split(cell)


def _label_of(
    table: Path, photo: Photo, role: str, classes_in: Mapping[str, list[str]]
) -> list[str]:
    if disagreeing_rows(photo, lambda row: tuple(classes_in[_cell(row, role)])):
        return []
    rows = {name: row for row in photo.rows for name in classes_in[_cell(row, role)]}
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
