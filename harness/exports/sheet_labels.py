"""Read an identification sheet as a table of labels."""

from collections.abc import Collection
from pathlib import Path

from ..core import warn_of_input
from ..files.tables import Row
from ..images.finding import is_other_media
from .corrections import review_of
from .export import Cells, Export, with_usual_headings
from .identification_sheet import (
    HEADINGS,
    PHOTO_FOLDER,
    SHEET,
    WRITTEN_AS,
    has_classes,
    photo_folder_of,
    unescaped,
)
from .roles import NO_LABEL, ROLES

_UNUSED_ROLES = (
    *("folder", "link", "vernacularName", "specificEpithet", "infraspecificEpithet"),
    *("occurrenceStatus", "identifiedBy", "verified"),
)
"""Roles that are disabled in a sheet, even if it has a column with their usual heading."""
_DERIVED = ("scientificName", "taxonRank", "empty", "classificationMethod", "people")
_DROPPED = (WRITTEN_AS, *ROLES["empty"].headings)


def as_labels(table: Export) -> Export:
    """Turn a sheet into an export of labels. Each row is read, or refused, only when iterated."""
    headings, rows = with_usual_headings(table.headings, table.records, HEADINGS)
    records = [row for row in rows if row.cells and not is_other_media(row.cells.get("file", ""))]
    root = photo_folder_of(table.source, records) or table.root
    if not root.is_dir():
        warn_of_input(
            f"{table.source}: there is no folder {root}, so photos are looked for beside the "
            f"sheet. If they are elsewhere, correct its column {PHOTO_FOLDER}."
        )
        root = table.root
    roles = dict.fromkeys(_UNUSED_ROLES if has_classes(headings) else (*_UNUSED_ROLES, "label"), "")
    reviewed = (_reviewed(row, headings, table.source) for row in records)
    with_derived = list(dict.fromkeys([*headings, *_DERIVED]))
    return Export(SHEET, table.source, root, with_derived, reviewed, roles, _derive)


def _reviewed(row: Row, headings: Collection[str], sheet: Path) -> Row:
    """Put the row's current label in its name cells, and record whether a person verified it."""
    review = review_of(row, headings, sheet)
    method = "human" if review.is_verified else "machine"
    cells = {**row.cells, **NO_LABEL, **review.label, "classificationMethod": method}
    if review.stamp.is_private:
        cells["people"] = "yes"
    return Row(row.number, {h: cell for h, cell in cells.items() if cell and h not in _DROPPED})


def _derive(cells: Cells) -> Cells:
    return {"file": unescaped(cells["file"])}
