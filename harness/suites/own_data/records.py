"""Read what a row says besides its label: its specimen, split and place."""

from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from ...core import TRAIN, InputError
from ...datasets.dataset import Item, LoadContext
from ...exports.roles import LABEL_ROLES
from ...files.tables import Row, column_key
from .photos import Photo

TRAINING, TESTED = (TRAIN, "training"), ("test", "testing", "val", "valid", "validation")
_SAFE_ROLES = (
    *LABEL_ROLES,
    "identificationQualifier",
    "occurrenceStatus",
    "country",
    "date",
    "time",
)
_SAFE_HEADINGS = {
    column_key(heading)
    for heading in (
        *(*_SAFE_ROLES, "common_name", "scientific_name", "count", "individualCount", "sex"),
        *("lifeStage", "age", "license", "basisOfRecord", "quality_grade", "DateTime", "timestamp"),
        *("observed_on", "eventDate", "countryCode", "place_country_name", "split"),
        *("sensitive", "is_sensitive", "obscured", "coordinates_obscured", "geoprivacy"),
    )
}
"""The only columns that are written anywhere for a record whose place is withheld."""


class ItemMaker:
    """Makes the items of one table's photos."""

    def __init__(self, table: Path, rows: Iterable[Row], context: LoadContext) -> None:
        self._table, self._context = table, context
        self._owners: defaultdict[str, set[str]] = defaultdict(set)
        for row in rows:
            self._owners[row.cells["specimen"]].add(_owner(row))

    def __call__(self, photo: Photo, target: dict[str, Any], split: str, cluster: str = "") -> Item:
        """Make a photo's item. The cluster defaults to the specimen."""
        row, context = photo.rows[0], self._context
        specimen = self._specimen(row) or photo.name
        is_hidden = is_withheld(photo, context)
        place_and_date = {"place": _place(row, is_hidden=is_hidden), "date": row.cells["date"]}
        return Item(
            photo.name,
            (photo.source,),
            target,
            split,
            specimen,
            cluster or specimen,
            place_and_date if context.switches.tells_context else {},
            columns=_safe_columns(row) if is_hidden else row.others,
        )

    def split_of(self, photo: Photo) -> str:
        """A photo's split: "known", "novel", "train", or "" if it is blank or says test."""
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
        """A row's specimen id, prefixed by its collection if several collections use the id."""
        number = row.cells["specimen"]
        is_shared = number and len(self._owners[number] - {""}) > 1
        return f"{_owner(row)} {number}".strip() if is_shared else number


def contradiction(table: Path, photo: Photo, first: Row, second: Row, about: str) -> InputError:
    """The error for two rows that cannot both be true of one photo."""
    return InputError(
        f"{table}: rows {first.number} and {second.number} contradict each other about "
        f"{photo.name}, in {about}. Correct or delete one of them."
    )


def is_withheld(photo: Photo, context: LoadContext) -> bool:
    """Whether a photo's place is marked as withheld, and so is not to be told or written."""
    return any(row.cells["withheld"] for row in photo.rows) and not context.exact_places


def is_safe(heading: str) -> bool:
    """Whether a column is known to say nothing of a place or a person."""
    return column_key(heading.removeprefix("dwc:")) in _SAFE_HEADINGS


def _owner(row: Row) -> str:
    return f"{row.cells['institution']} {row.cells['collection']}".strip()


def _place(row: Row, *, is_hidden: bool) -> str:
    """A row's place, or only its country if the place is withheld or is the photo's URL."""
    is_address = "://" in row.cells["place"]
    return row.cells["country"] if is_hidden or is_address else row.cells["place"]


def _safe_columns(row: Row) -> dict[str, str]:
    return {heading: cell for heading, cell in row.others.items() if is_safe(heading)}
