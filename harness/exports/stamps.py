"""The stamp in each row of an identification sheet: a record of what the harness wrote there.

A cell that differs from the stamp has been changed by a person.
"""

from collections.abc import Collection, Iterator
from typing import NamedTuple, Self
from urllib.parse import parse_qsl, urlencode

from ..core import InputError, digest
from ..files.resaving import possible_values
from ..files.tables import column_key
from ..taxa.empty_photos import means_empty
from ..taxa.lineage import EMPTY, read_lineage
from ..taxa.ranks import ALL_RANKS, exact_rank_of, ranks_above
from .export import Cells
from .identification_sheet import (
    BETWEEN_NAMES,
    BETWEEN_RANKS,
    HELD_BACK,
    NAME_COLUMNS,
    NOT_LISTED,
    PREVIOUS,
    STATUS,
    UNREVIEWED_STATUSES,
    VERBATIM,
    WRITTEN_AS,
    has_classes,
    unescaped,
)

SHEET_FORMAT = 2
PHOTO_HASH_LENGTH, _DIGEST_LENGTH = 12, 8
_STAMPED = (*NAME_COLUMNS, "occurrenceStatus")


class Stamp(NamedTuple):
    """One row as the harness last wrote it."""

    status: str
    names: Cells
    """The row's name cells and occurrenceStatus, without the blank ones."""
    photo: str = ""
    """The start of the photo's SHA-256, if it was read."""
    is_private: bool = False
    digests: frozenset[str] | None = None
    """A digest of each cell that came from the photo or the user's table. None in format 1."""

    @classmethod
    def of(cls, row: Cells, photo: str, others: Cells) -> Self:
        """Stamp a row that is being written. `others` are the cells to keep digests of."""
        digests = frozenset(next(_digests_of(h, cell)) for h, cell in others.items() if cell)
        status = row[STATUS]
        return cls(status, names_of(row), photo[:PHOTO_HASH_LENGTH], status == HELD_BACK, digests)

    def as_cell(self) -> str:
        fields = {"format": SHEET_FORMAT, "status": self.status, **self.names, "photo": self.photo}
        fields |= {"private": "yes" if self.is_private else ""}
        fields |= {"cells": "".join(sorted(self.digests or ()))}
        return urlencode({key: value for key, value in fields.items() if value})

    def has(self, heading: str, cell: str) -> bool:
        """Whether the cell still has the written value, even if a spreadsheet resaved it."""
        return not (self.digests or frozenset()).isdisjoint(_digests_of(heading, cell))


def names_of(row: Cells) -> dict[str, str]:
    return {heading: row[heading] for heading in _STAMPED if row.get(heading)}


def stamp_of(cells: Cells, headings: Collection[str], where: str) -> Stamp:
    """Read a row's stamp, or infer one if the row is of format 1 or has lost its stamp."""
    fields = dict(parse_qsl(cells.get(WRITTEN_AS, "")))
    if not (fields.get("format", "").isdecimal() and "status" in fields):
        return _inferred_stamp(cells, headings)
    if int(fields["format"]) > SHEET_FORMAT:
        raise InputError(f"{where}: a newer vlm-harness wrote this sheet. Upgrade to open it.")
    joined = fields.get("cells", "")
    digests = (joined[at : at + _DIGEST_LENGTH] for at in range(0, len(joined), _DIGEST_LENGTH))
    photo, is_private = fields.get("photo", ""), "private" in fields
    return Stamp(fields["status"], names_of(fields), photo, is_private, frozenset(digests))


def _digests_of(heading: str, cell: str) -> Iterator[str]:
    return (
        digest([column_key(heading), value])[:_DIGEST_LENGTH] for value in possible_values(cell)
    )


def _inferred_stamp(cells: Cells, headings: Collection[str]) -> Stamp:
    status = cells.get(STATUS, "").lower()
    if status not in UNREVIEWED_STATUSES:
        status = "unchecked" if STATUS in headings else "accepted"
    if PREVIOUS in headings:
        written = unescaped(cells.get(PREVIOUS, ""))
    else:
        written = _from_verbatim(cells, headings, status)
    if has_classes(headings):
        names = {"label": written, "occurrenceStatus": "absent" if means_empty(written) else ""}
    elif written == EMPTY:
        names = {"occurrenceStatus": "absent"}
    else:
        names = _by_rank(written, cells)
    return Stamp(status, names_of(names), is_private=status == HELD_BACK)


def _from_verbatim(cells: Cells, headings: Collection[str], status: str) -> str:
    """Infer the names that a row was written with from the model's verbatim answer.

    If that column has been deleted too, the row is assumed to be unedited.
    """
    said = cells.get(VERBATIM, "").removesuffix(NOT_LISTED).strip()
    if has_classes(headings):
        return said or cells.get("label", "")
    if means_empty(said) or (
        VERBATIM not in headings and cells.get("occurrenceStatus") == "absent"
    ):
        return EMPTY
    names = [cells.get(rank, "") for rank in ranks_above("genus", ALL_RANKS)]
    if BETWEEN_NAMES in said or VERBATIM not in headings:
        finest = [cells.get("genus", ""), cells.get("species", "")]
        if not any(names + finest):
            finest.append(cells.get("scientificName", ""))
    elif species := read_lineage({"species": said})["species"].value:
        finest = [species.split()[0], species]
    else:
        finest = said.split()[:1]
    if status == "accepted" and said:  # It may have been accepted only at a coarser rank.
        finest = {"family": [], "genus": finest[:1]}.get(cells.get("taxonRank", ""), finest)
    return BETWEEN_RANKS.join(dict.fromkeys(filter(None, names + finest)))


def _by_rank(lineage: str, cells: Cells) -> dict[str, str]:
    """Assign a rank to each name in a lineage such as "Carnivora > Canidae > Vulpes"."""
    names: dict[str, str] = {}
    for name in filter(None, lineage.split(BETWEEN_RANKS)):
        first = name.partition(BETWEEN_NAMES)[0]
        by_form = "species" if " " in first else exact_rank_of(first) or "genus"
        rank = next((rank for rank in ALL_RANKS if cells.get(rank) == name), by_form)
        names[rank] = name
    if not names:
        return {}
    finest = list(names)[-1]
    return names | {"scientificName": names[finest], "taxonRank": finest}
