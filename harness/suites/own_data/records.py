"""What a row says besides its label: its specimen, event, split and place."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from ...core import TRAIN, InputError, counted, some_of
from ...datasets.dataset import Item, LoadContext
from ...files.tables import Row, as_boolean
from .photos import Photo

TRAINING, TESTED = (TRAIN, "training"), ("test", "testing", "val", "valid", "validation")
_MAY_TELL_PLACE = re.compile(
    r"loca|place|site|station|lat(?!in)|lon|lng|coord|geo(?!privacy)|utm|grid|easting|northing|wkt"
    r"|county|municip|state|province|region|district|sector|town|city|island|water|park|reserve"
    r"|elev|altit|level\d|address|remark|note|comment|descr|habitat|dynamic|verbatim|^[xy]$|gps",
    re.IGNORECASE,
)


class ItemMaker:
    """Makes the items of one table's photos."""

    def __init__(self, table: Path, rows: Iterable[Row], context: LoadContext) -> None:
        self._table, self._context = table, context
        self._owners: defaultdict[str, set[str]] = defaultdict(set)
        files = defaultdict(set)
        for row in rows:
            self._owners[row.cells["specimen"]].add(_owner(row))
            files[row.cells["event"]].add((row.cells["folder"], row.cells["file"]))
        # A column in which every photo is an event of its own says nothing of clusters.
        self._has_bursts = any(event and len(own) > 1 for event, own in files.items())

    def __call__(self, photo: Photo, target: dict[str, Any], split: str, cluster: str = "") -> Item:
        """An event is a cluster. Without one, `cluster` is, and without that the specimen."""
        row, context = photo.rows[0], self._context
        specimen = self._specimen(row) or photo.name
        event = row.cells["event"] if self._has_bursts else ""
        is_hidden = any(r.cells["withheld"] for r in photo.rows) and not context.exact_places
        told = {"place": _place(row, is_hidden=is_hidden), "date": row.cells["date"]}
        return Item(
            photo.name,
            (photo.source,),
            target,
            split,
            specimen,
            f"event {event}" if event else cluster or specimen,
            told if context.switches.tells_context else {},
            columns=_without_places(row) if is_hidden else row.others,
            event=event and f"event {event}",
        )

    def split_of(self, photo: Photo) -> str:
        """Known, novel, train, or a blank if the table does not say."""
        splits = {self._split(row): row for row in photo.rows if row.cells["split"]}
        if len(splits) > 1:
            first, second, *_ = splits.values()
            raise contradiction(self._table, photo, first, second, "its split")
        return next(iter(splits), "")

    def _split(self, row: Row) -> str:
        split = row.cells["split"].lower()
        if split not in ("known", "novel", *TRAINING, *TESTED):
            raise InputError(
                f"{self._table}, row {row.number}: split is {split!r}. Write known, novel, train "
                "or test."
            )
        if split in TRAINING:
            return TRAIN
        return "" if split in TESTED else split

    def _specimen(self, row: Row) -> str:
        """Two museums may have the same catalogue number."""
        number = row.cells["specimen"]
        is_shared = number and len(self._owners[number] - {""}) > 1
        return f"{_owner(row)} {number}".strip() if is_shared else number


def contradiction(table: Path, photo: Photo, first: Row, second: Row, about: str) -> InputError:
    """The error for two rows that cannot both be true of one photo."""
    return InputError(
        f"{table}: rows {first.number} and {second.number} contradict each other about "
        f"{photo.name}, in {about}. Correct or delete one of them."
    )


def warn_of_people(table: Path, names: Sequence[str], context: LoadContext) -> None:
    """Say which photos are held back, and note them for `harness check`."""
    context.left_out.setdefault("people", []).extend(names)
    if names:
        context.warn(
            f"{table}: left out {counted(len(names), 'photo')} labelled as people: "
            f"{some_of(names)}. Pass --include-people to send them."
        )


def warn_of_unused_marks(table: Path, photos: Sequence[Photo], context: LoadContext) -> None:
    """A column of the user's own naming may mark people. Only the user knows."""
    headings = {heading for photo in photos for row in photo.rows for heading in row.others}
    for heading in sorted(
        h for h in headings if re.search("people|person|human", h, re.IGNORECASE)
    ):
        marked = [p for p in photos if any(as_boolean(r.others.get(heading, "")) for r in p.rows)]
        if marked and not context.include_people:
            context.warn(
                f"{table}: {heading} is true for {counted(len(marked), 'photo')}. If that marks "
                f"people, hold them back with --column people={heading}."
            )


def _owner(row: Row) -> str:
    return f"{row.cells['institution']} {row.cells['collection']}".strip()


def _place(row: Row, *, is_hidden: bool) -> str:
    """Some tools' location is the address of the photo's file."""
    is_address = "://" in row.cells["place"]
    return row.cells["country"] if is_hidden or is_address else row.cells["place"]


def _without_places(row: Row) -> dict[str, str]:
    """The user's columns, but for those that may say where a withheld record was made."""
    country, place = row.cells["country"], row.cells["place"]
    return {
        heading: cell
        for heading, cell in row.others.items()
        if cell == country or not (cell == place or _MAY_TELL_PLACE.search(heading))
    }
