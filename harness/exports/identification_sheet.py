"""The identification sheet that `harness identify` writes: its columns, and how to spot it."""

import re
from collections.abc import Collection, Iterable
from pathlib import Path

from ..files.tables import Row, column_key
from ..taxa.ranks import ALL_RANKS

SHEET = "a sheet of identifications"
STATUS, VERBATIM = "identificationVerificationStatus", "verbatimIdentification"
PREVIOUS, REMARKS = "previousIdentifications", "identificationRemarks"
PHOTO_FOLDER, WRITTEN_AS = "photo_folder", "written_as"
NAME_COLUMNS = (*ALL_RANKS, "label", "scientificName", "taxonRank")
"""The columns that name the taxon. A sheet has either its task's ranks or `label`."""
ANSWER_COLUMNS = (
    *("scientificName", "taxonRank", "confidence", "needs_review", STATUS, "occurrenceStatus"),
    *(VERBATIM, REMARKS, "identifiedBy", "dateIdentified", PREVIOUS),
)
FILE_COLUMNS = ("eventDate", "eventID", "link", PHOTO_FOLDER, WRITTEN_AS)
HEADINGS = ("file", *ALL_RANKS, "label", *ANSWER_COLUMNS, *FILE_COLUMNS)

VERIFIED, HELD_BACK = "verified", "held back"
UNREVIEWED_STATUSES = ("accepted", "below threshold", "no name", "unchecked", HELD_BACK)
BETWEEN_RANKS, BETWEEN_NAMES = " > ", " | "
NOT_LISTED = "(not in the list)"
"""The suffix of an answer that is not one of the task's classes."""


def is_sheet(headings: Collection[str]) -> bool:
    """Whether a table is an identification sheet, even one with some columns deleted."""
    keys = {*map(column_key, headings)}
    ours = keys & {*map(column_key, ("needs_review", PHOTO_FOLDER, WRITTEN_AS, "confidence"))}
    standard = keys & {*map(column_key, (STATUS, VERBATIM, PREVIOUS))}
    return "file" in keys and bool(ours) and len(ours | standard) >= 3


def has_classes(headings: Collection[str]) -> bool:
    """Whether a sheet gives the user's own classes, and not lineages."""
    return "label" in headings and "genus" not in headings


def photo_folder_of(sheet: Path, rows: Iterable[Row]) -> Path | None:
    """The photo folder that a sheet names, if any. The folder may no longer exist."""
    named = next((row.cells[PHOTO_FOLDER] for row in rows if PHOTO_FOLDER in row.cells), None)
    return sheet.parent / unescaped(named) if named else None


def unescaped(cell: str) -> str:
    """A cell without the apostrophe that kept a spreadsheet from taking it for a formula."""
    return re.sub("^'(?=[=+@-])", "", cell)
