"""What a person has made of each row of a sheet of identifications.

A row gives its name twice, in scientificName and by rank, and people correct either. The row's
stamp shows which cells they changed, and so which others are out of date.
"""

import re
from collections.abc import Collection
from pathlib import Path
from typing import NamedTuple

from ..core import InputError, warn_of_input
from ..files.tables import Row, as_boolean
from ..images.finding import is_other_media
from ..taxa.english import is_common_name, is_everyday_word, is_surely_genus
from ..taxa.frames import means_empty, means_unidentified, means_vehicle, mentions_people
from ..taxa.lineage import EMPTY, read_lineage
from ..taxa.ranks import ALL_RANKS, exact_rank_of, ranks_above
from .export import Cells, Export, respelt
from .reviews import says_verified
from .roles import LABEL_ROLES, ROLES
from .sheet import (
    BEFORE_TYPED,
    BETWEEN_RANKS,
    HEADINGS,
    HELD_BACK,
    NOT_LISTED,
    PHOTO_FOLDER,
    SHEET,
    STATUS,
    UNREVIEWED_STATUSES,
    VERBATIM,
    WRITTEN_AS,
    Stamp,
    has_classes,
    stamp_of,
    unescaped,
)

_NO_LABEL = dict.fromkeys(LABEL_ROLES, "")
_ROLES = dict.fromkeys(
    ("folder", "link", "identificationQualifier", "occurrenceStatus", "identifiedBy", "verified"),
    "",
)
"""Columns with the usual headings of these roles have no say in what a sheet's row means."""
_PASSED_OVER = (WRITTEN_AS, *ROLES["empty"].headings)


class Review(NamedTuple):
    """One row, as a person has left it."""

    label: Cells
    """What it now says that its photo shows, by role."""
    stamp: Stamp
    is_corrected: bool
    """Its name has been changed since it was last written."""
    is_verified: bool
    """A person has given its name, or has agreed with it."""
    is_edited: bool
    """A person has changed its name or its status, now or before."""


def review_of(row: Row, headings: Collection[str], sheet: Path) -> Review:
    """Read one row. A correction that is no scientific name is refused."""
    cells, where = row.cells, f"{sheet}, row {row.number}"
    stamp = stamp_of(cells, headings, where)
    status = cells.get(STATUS, "").lower() or stamp.status
    is_to_review = as_boolean(cells.get("needs_review", ""))
    if has_classes(headings):
        label, is_corrected = _class_in(cells, stamp.names)
    else:
        label, is_corrected = _names_in(cells, stamp.names, headings, where)
    if stamp.status == "accepted":
        is_changed = status != stamp.status or bool(is_to_review)
        agrees = says_verified(status)
    else:
        is_ticked_off = is_to_review is False and status == stamp.status in UNREVIEWED_STATUSES
        is_changed = status != stamp.status or is_ticked_off
        agrees = says_verified(status) or status == "accepted" or is_ticked_off
    if agrees and not (is_corrected or stamp.names or WRITTEN_AS in cells):
        label = _as_the_model_said(cells.get(VERBATIM, ""), headings)
    is_edited = is_corrected or is_changed or status not in UNREVIEWED_STATUSES
    return Review({**_NO_LABEL, **label}, stamp, is_corrected, is_corrected or agrees, is_edited)


def as_sheet(table: Export) -> Export:
    """A sheet as an export of its photos. Its rows are read only once they are asked for."""
    headings, rows = respelt(table.headings, table.records, HEADINGS)
    records = [row for row in rows if row.cells and not is_other_media(row.cells.get("file", ""))]
    root = photo_folder_of(table.source, records)
    if not root.is_dir():
        warn_of_input(
            f"{table.source}: there is no folder {root}, so photos are looked for beside the "
            f"sheet. If they are elsewhere, correct its column {PHOTO_FOLDER}."
        )
        root = table.root
    reviewed = (_reviewed(row, headings, table.source) for row in records)
    every_heading = list(dict.fromkeys([*headings, *LABEL_ROLES, "classificationMethod", "people"]))
    return Export(SHEET, table.source, root, every_heading, reviewed, _ROLES, _derive)


def photo_folder_of(sheet: Path, rows: Collection[Row]) -> Path:
    """The folder that a sheet names. It may have moved."""
    named = next((row.cells[PHOTO_FOLDER] for row in rows if PHOTO_FOLDER in row.cells), ".")
    return sheet.parent / unescaped(named)


def _reviewed(row: Row, headings: Collection[str], sheet: Path) -> Row:
    """The row with its label in the cells of names, and without the sheet's notes for itself."""
    review = review_of(row, headings, sheet)
    method = "human" if review.is_verified else "machine"
    cells = {**row.cells, **review.label, "classificationMethod": method}
    if cells.get(STATUS) == HELD_BACK and not review.is_corrected:
        cells["people"] = "yes"
    return Row(row.number, {h: cell for h, cell in cells.items() if cell and h not in _PASSED_OVER})


def _derive(cells: Cells) -> Cells:
    return {"file": unescaped(cells["file"])}


def _as_the_model_said(said: str, headings: Collection[str]) -> Cells:
    """In format 1, a row below the threshold has the model's name in no other cell."""
    if has_classes(headings):
        return {"label": unescaped(said).removesuffix(NOT_LISTED)}
    if means_empty(said):
        return {"empty": "yes"}
    rank = exact_rank_of(said) or "genus"
    return {"scientificName": said, "taxonRank": rank if said and " " not in said else ""}


def _class_in(cells: Cells, written: str) -> tuple[Cells, bool]:
    """A row's class, and whether that is a correction."""
    label = unescaped(cells.get("label", ""))
    if label == written:
        label = cells.get("scientificName") or label
    if label == written and not means_empty(label) and _is_absent(cells):
        label = EMPTY
    return {"label": label}, label != written


def _names_in(
    cells: Cells, as_written: str, headings: Collection[str], where: str
) -> tuple[Cells, bool]:
    """A row's names, and whether they are a correction."""
    by_rank, _, as_typed = as_written.partition(BEFORE_TYPED)
    written, stated = by_rank.split(BETWEEN_RANKS), cells.get("taxonRank", "").lower()
    finest = "" if as_written == EMPTY else as_typed or written[-1]
    name = cells.get("scientificName", "") if "scientificName" in headings else finest
    ranks = {rank: cells.get(rank, "") for rank in ALL_RANKS}
    typed = {rank: cell for rank, cell in ranks.items() if cell and cell not in written}
    is_cleared = finest not in ranks.values() and not as_typed
    is_ranks_changed = bool(typed) or (is_cleared and (stated or "species") in headings)
    is_renamed = name not in ("", finest, *written) or bool(typed)
    if (_is_absent(cells) and not is_renamed) or any(map(_is_no_organism, [name, *typed.values()])):
        return {"empty": "yes"}, as_written != EMPTY
    if name != finest and (not is_ranks_changed or (name and name not in ranks.values())):
        names = _from_name(name, ranks, typed, stated, where)
    elif is_ranks_changed:
        names = _from_ranks(ranks, typed, finest, where)
    elif as_written == EMPTY and "occurrenceStatus" not in headings:
        return {"empty": "yes"}, False
    else:
        if as_typed:
            return _from_name(name, ranks, typed, stated, where), False
        return ranks | {"scientificName": name, "taxonRank": stated}, as_written == EMPTY
    return names, True


def _is_absent(cells: Cells) -> bool:
    return cells.get("occurrenceStatus", "").lower() in ("absent", "notdetected")


def _is_no_organism(name: str) -> bool:
    return means_empty(name) or means_vehicle(name)


def _from_name(name: str, ranks: Cells, typed: Cells, stated: str, where: str) -> Cells:
    """The corrected name stands, with the ranks above it that it still bears out."""
    if means_unidentified(name):
        return {}
    if mentions_people(name):
        return {"scientificName": name}
    if len(names := re.split(" ?[;|] ?", name)) > 1:
        own = [_rank_of(one, "", where) for one in names]
        return {"scientificName": name, "taxonRank": "|".join(own)}
    word = name.partition(" ")[0].capitalize()
    shared = next((rank for rank, cell in ranks.items() if cell and cell == word), None)
    kept = (*ranks_above(shared, ALL_RANKS), shared) if shared else ()
    above = {r: cell for r, cell in ranks.items() if r != "species" and (r in kept or r in typed)}
    finest = next((rank for rank in reversed(ALL_RANKS) if ranks[rank]), "")
    rank = _rank_of(name, shared or (stated if stated != finest else ""), where)
    return above | {"scientificName": name, "taxonRank": rank}


def _from_ranks(ranks: Cells, typed: Cells, finest_written: str, where: str) -> Cells:
    """What was typed stands. The names below it go, and so do those above a new genus."""
    if not typed:
        return ranks
    if mentions_people(" ; ".join(typed.values())):
        return {"scientificName": "human"}
    species = typed.get("species", "")
    if species and not means_unidentified(species):
        is_epithet = species.islower() and " " not in species
        _rank_of(f"{ranks['genus']} {species}" if is_epithet else species, "", where)
    for name in (name for rank, name in typed.items() if rank != "species"):
        is_english = is_common_name(name) or is_everyday_word(name)
        if is_english and not (is_surely_genus(name) or means_unidentified(name)):
            raise _no_scientific_name(name, where)
    genus = typed.get("genus") or species.partition(" ")[0]
    if genus.istitle() and not genus.endswith(".") and genus != finest_written.partition(" ")[0]:
        return typed
    lowest = list(typed)[-1]
    return {rank: ranks[rank] for rank in (*ranks_above(lowest, ALL_RANKS), lowest)}


def _rank_of(name: str, stated: str, where: str) -> str:
    """The rank of a name that a person has typed: as they state it, or else by its form."""
    word = name.partition(" ")[0].rstrip("?").capitalize()
    if " " in name:
        if read_lineage({"species": name})["genus"].value or exact_rank_of(word):
            return ""
    elif rank := stated or exact_rank_of(word):
        return rank
    elif is_surely_genus(word):
        return "genus"
    raise _no_scientific_name(name, where)


def _no_scientific_name(name: str, where: str) -> InputError:
    return InputError(
        f"{where}: {name!r} does not read as a scientific name. Write one, such as Meles meles, "
        "or empty, or unknown. If it is a genus, write sp. after it."
    )
