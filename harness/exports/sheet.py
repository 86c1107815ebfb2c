"""The sheet that `harness identify` writes: its own columns, and how to know it."""

import re
from collections.abc import Collection
from typing import NamedTuple

from ..core import InputError
from ..files.tables import column_key
from ..taxa.frames import means_empty
from ..taxa.lineage import EMPTY, read_lineage
from ..taxa.ranks import ALL_RANKS, ranks_above
from .export import Cells

SHEET, SHEET_FORMAT = "a sheet of identifications", 2
STATUS, VERBATIM = "identificationVerificationStatus", "verbatimIdentification"
PREVIOUS, REMARKS = "previousIdentifications", "identificationRemarks"
PHOTO_FOLDER, WRITTEN_AS = "photo_folder", "written_as"
OF_THE_IDENTIFICATION = (
    *("scientificName", "taxonRank", "confidence", "needs_review", STATUS, "occurrenceStatus"),
    *(VERBATIM, REMARKS, "identifiedBy", "dateIdentified", PREVIOUS),
)
OF_THE_FILE = ("eventDate", "eventID", "link", PHOTO_FOLDER, WRITTEN_AS)
HEADINGS = ("file", *ALL_RANKS, "label", *OF_THE_IDENTIFICATION, *OF_THE_FILE)
"""All that a sheet may have. It has either a task's ranks or `label`."""

VERIFIED, HELD_BACK = "verified", "held back"
UNREVIEWED_STATUSES = ("accepted", "below threshold", "no name", "unchecked", HELD_BACK)
BETWEEN_RANKS, BETWEEN_NAMES = " > ", " | "
BEFORE_TYPED = ">>"
"""In a stamp: before a name that no rank could hold as it was typed, such as one with cf."""
NOT_LISTED = " (not in the list)"


class Stamp(NamedTuple):
    """What a row held when it was last written, from which a person's changes can be told."""

    status: str
    photo: str
    """The start of the photo's SHA-256, if it was read."""
    names: str
    """From the coarsest rank; or the class; or EMPTY."""

    def as_cell(self) -> str:
        return f"format {SHEET_FORMAT}; {self.status}; {self.photo}; {self.names}".strip()


def is_sheet(headings: Collection[str]) -> bool:
    """Whether a table is such a sheet, though some of its columns may have been deleted."""
    keys = {*map(column_key, headings)}
    only_ours = keys & {*map(column_key, ("needs_review", PHOTO_FOLDER, WRITTEN_AS))}
    standard = keys & {*map(column_key, (STATUS, VERBATIM, PREVIOUS, "identifiedBy"))}
    return "file" in keys and bool(only_ours) and len(only_ours | standard) >= 3


def stamp_of(cells: Cells, headings: Collection[str], where: str) -> Stamp:
    """A row's stamp. Format 1 had none, and nor has a row from which it has been deleted."""
    if found := re.fullmatch(r"format (\d+);([^;]*);([^;]*);(.*)", cells.get(WRITTEN_AS, "")):
        if int(found[1]) > SHEET_FORMAT:
            raise InputError(f"{where}: a newer vlm-harness wrote this sheet. Upgrade to open it.")
        return Stamp(*(part.strip() for part in found.groups()[1:]))
    status = cells.get(STATUS, "").lower()
    if status not in UNREVIEWED_STATUSES:
        status = "unchecked" if STATUS in headings else "accepted"
    if PREVIOUS in headings:
        return Stamp(status, "", unescaped(cells.get(PREVIOUS, "")))
    return Stamp(status, "", _likely_names(cells, headings, status))


def _likely_names(cells: Cells, headings: Collection[str], status: str) -> str:
    """The names that a row was written with, as far as the model's own words still show them."""
    said = cells.get(VERBATIM, "").removesuffix(NOT_LISTED)
    if has_classes(headings):
        return said or cells.get("label", "")
    if means_empty(said):
        return EMPTY
    names = [cells.get(rank, "") for rank in ranks_above("genus", ALL_RANKS)]
    if BETWEEN_NAMES in said or VERBATIM not in headings:
        finest = [cells.get("genus", ""), cells.get("species", "")]
    elif species := read_lineage({"species": said})["species"].value:
        finest = [species.split()[0], species]
    else:
        finest = said.split()[:1]
    if status == "accepted":  # It may have been accepted only at a coarser rank.
        finest = {"family": [], "genus": finest[:1]}.get(cells.get("taxonRank", ""), finest)
    return BETWEEN_RANKS.join(dict.fromkeys(filter(None, names + finest)))


def has_classes(headings: Collection[str]) -> bool:
    """Whether a sheet gives the user's own classes, and not lineages."""
    return "label" in headings and "genus" not in headings


def unescaped(cell: str) -> str:
    """A cell without the apostrophe that kept a spreadsheet from taking it for a formula."""
    return re.sub("^'(?=[=+@-])", "", cell)
