"""Read a person's corrections to the rows of an identification sheet.

A row gives its name twice, in scientificName and in the rank columns, and people may correct
either. Comparing the row with its stamp shows which cells they changed, and therefore which other
cells are out of date.
"""

import re
import unicodedata
from collections.abc import Collection
from pathlib import Path
from typing import NamedTuple

from ..core import InputError
from ..files.tables import Row, as_boolean
from ..taxa.empty_photos import means_empty, means_unidentified, means_vehicle, mentions_people
from ..taxa.english import has_latin_ending, is_english_name, is_surely_genus, latin_score
from ..taxa.lineage import EMPTY, read_lineage
from ..taxa.ranks import ALL_RANKS, exact_rank_of, is_coarser, ranks_above
from .export import Cells
from .identification_sheet import (
    NOT_LISTED,
    STATUS,
    UNREVIEWED_STATUSES,
    VERBATIM,
    VERIFIED,
    has_classes,
    unescaped,
)
from .reviews import says_absent, says_verified
from .stamps import Stamp, stamp_of

_TENTATIVE = re.compile(r"unverified|unsure|uncertain|tentative|doubt|to check|\?")
_OPEN_NOMENCLATURE = re.compile(r"(?:spp?|cf|aff|indet)\b")
_GENUS_ENDINGS = ("a", "s", "x", "on", "um", "or", "er")
"""The endings of most genera. A genus with another ending needs a more clearly Latin epithet."""
_EMPTY_PHOTO = {"empty": "yes"}


class Review(NamedTuple):
    """One row of the sheet, after any edits by a person."""

    label: Cells
    """The row's current label, by role."""
    stamp: Stamp
    added: Cells
    """Higher ranks that a person has filled in or respelt without changing the identification."""
    is_corrected: bool
    """True if the name has been changed since the harness last wrote the row."""
    is_verified: bool
    """True if a person has given the name, or has agreed with it."""
    is_edited: bool
    """True if a person has ever changed the name or the status."""


def review_of(row: Row, headings: Collection[str], sheet: Path) -> Review:
    """Read one row. A correction that is not a scientific name is refused."""
    cells, where = row.cells, f"{sheet}, row {row.number}"
    stamp = stamp_of(cells, headings, where)
    if has_classes(headings):
        added: Cells = {}
        as_written: Cells = {"label": stamp.names.get("label", "")}
        correction = _new_class(cells, stamp)
    else:
        changes = _changes(cells, stamp, headings)
        added = _additions(changes, stamp)
        typed = {heading: cell for heading, cell in changes.items() if heading not in added}
        as_written = _label_of({**stamp.names, **added})
        correction = _new_names({**stamp.names, **added}, typed, cells, where)
    status = cells.get(STATUS, "").lower() or stamp.status
    is_corrected = correction is not None
    needs_review = as_boolean(cells.get("needs_review", ""))
    agrees = _agrees(status, stamp.status, needs_review)
    if agrees and not stamp.names and stamp.status != VERIFIED:
        as_written = _verbatim_label(cells.get(VERBATIM, ""), headings)
    is_reopened = stamp.status == "accepted" and bool(needs_review)
    is_verified = (is_corrected and not _TENTATIVE.search(status)) or agrees
    is_edited = is_corrected or agrees or is_reopened or status != stamp.status
    label = as_written if correction is None else correction
    return Review(
        label,
        stamp,
        added,
        is_corrected,
        is_verified,
        is_edited or status not in UNREVIEWED_STATUSES,
    )


def _agrees(status: str, first_status: str, needs_review: bool | None) -> bool:
    """Whether a person has confirmed the row, by changing its status or its needs_review."""
    if says_verified(status):
        return True
    if first_status == "accepted":
        return False
    return status == "accepted" or (status == first_status and needs_review is False)


def _verbatim_label(said: str, headings: Collection[str]) -> Cells:
    """Take the label from the model's verbatim answer.

    In a sheet of format 1, a row below the threshold has the model's name in no other cell.
    """
    if has_classes(headings):
        return {"label": unescaped(said).removesuffix(NOT_LISTED).strip()}
    if means_empty(said):
        return _EMPTY_PHOTO
    rank = exact_rank_of(said) or "genus"
    return {"scientificName": said, "taxonRank": rank if said and " " not in said else ""}


def _label_of(names: Cells) -> Cells:
    """The label of a row whose names nobody has changed."""
    if says_absent(names.get("occurrenceStatus", "")):
        return _EMPTY_PHOTO
    name = names.get("scientificName", "")
    ranks = {rank: names[rank] for rank in ALL_RANKS if rank in names}
    if name not in ranks.values() and re.search("[;|]", name):  # Several names at different ranks.
        return _from_name(name, {}, {}, "", "")
    return ranks | {"scientificName": name, "taxonRank": names.get("taxonRank", "")}


def _new_class(cells: Cells, stamp: Stamp) -> Cells | None:
    """The class that a person has written in a sheet of classes, or None if it is unchanged."""
    written, label = stamp.names.get("label", ""), unescaped(cells.get("label", ""))
    if _is_same(label, written):
        label = cells.get("scientificName") or written
    if (
        label == written
        and not means_empty(label)
        and says_absent(cells.get("occurrenceStatus", ""))
    ):
        label = EMPTY
    return None if label == written else {"label": label}


def _changes(cells: Cells, stamp: Stamp, headings: Collection[str]) -> dict[str, str]:
    """Find the name cells that differ from the stamp. A deleted column counts as unchanged."""
    present = (h for h in (*ALL_RANKS, "scientificName") if h in headings)
    return {
        h: cells.get(h, "")
        for h in present
        if not _is_same(cells.get(h, ""), stamp.names.get(h, ""))
    }


def _is_same(cell: str, written: str) -> bool:
    first, second = (
        unicodedata.normalize("NFKC", one).casefold().rstrip(".") for one in (cell, written)
    )
    return first == second


def _additions(changes: Cells, stamp: Stamp) -> dict[str, str]:
    """Pick out the changes to higher ranks that do not dispute the row's identification.

    Such a change fills in a blank, respells a rank above the family, or completes a name that a
    person has already verified.
    """
    finest = next((rank for rank in reversed(ALL_RANKS) if rank in stamp.names), None)
    if changes.keys() & {"genus", "species", "scientificName"}:
        return {}
    if not finest:  # A new column may have been filled down through the rows with no name.
        return {rank: cell for rank, cell in changes.items() if is_coarser(rank, "order")}
    is_family_kept = "family" in stamp.names and "family" not in changes
    return {
        rank: cell
        for rank, cell in changes.items()
        if is_coarser(rank, finest)
        and (
            rank not in stamp.names
            or stamp.status == VERIFIED
            or (is_family_kept and is_coarser(rank, "family"))
        )
    }


def _new_names(written: Cells, changes: Cells, cells: Cells, where: str) -> Cells | None:
    """The label that a person's changes amount to, or None if they have made none."""
    is_absent = says_absent(cells.get("occurrenceStatus", ""))
    was_absent = says_absent(written.get("occurrenceStatus", ""))
    if any(means_empty(cell) or means_vehicle(cell) for cell in changes.values()):
        return _EMPTY_PHOTO
    if not any(changes.values()) and is_absent:
        return None if was_absent else _EMPTY_PHOTO
    if not changes:
        return {} if was_absent and cells.get("occurrenceStatus") else None
    if any(map(mentions_people, changes.values())):
        return {"scientificName": "human"}
    ranks = {rank: _capitalised(changes.get(rank, written.get(rank, ""))) for rank in ALL_RANKS}
    typed = {rank: ranks[rank] for rank in ALL_RANKS if changes.get(rank)}
    name = _capitalised(changes.get("scientificName", ""))
    is_by_rank = changes.keys() != {"scientificName"}
    if is_by_rank and (not name or name in ranks.values()):
        return _from_ranks(ranks, typed, written.get("genus", ""), where)
    _require_one_name(name, typed, where)
    stated = cells.get("taxonRank", "").lower()
    return _from_name(
        name, ranks, typed, "" if stated == written.get("taxonRank") else stated, where
    )


def _capitalised(name: str) -> str:
    """Capitalise a binomial that was typed in lower case."""
    return name.capitalize() if name.islower() and " " in name else name


def _require_one_name(name: str, typed: Cells, where: str) -> None:
    """Refuse a row whose corrected scientificName and corrected rank columns disagree."""
    meant = read_lineage({"species": name})
    for rank, other in read_lineage({"genus": meant["genus"].value, **typed}).items():
        if rank in typed and meant[rank].value and other.value not in (None, meant[rank].value):
            raise InputError(
                f"{where}: scientificName is now {name!r}, and {rank} is now {typed[rank]!r}. "
                "Clear one. For two species, put ; between their names."
            )


def _from_name(name: str, ranks: Cells, typed: Cells, stated: str, where: str) -> Cells:
    """Build a label from a corrected scientificName, keeping the higher ranks that still fit it."""
    if means_unidentified(name):
        return {}
    if len(names := re.split(" ?[;|] ?", name)) > 1:
        own = [_rank_of(_capitalised(one), "", (), where) for one in names]
        return {"scientificName": "; ".join(map(_capitalised, names)), "taxonRank": "|".join(own)}
    word = name.partition(" ")[0].capitalize()
    shared = next((rank for rank, cell in ranks.items() if cell == word), None)
    kept = (*ranks_above(shared, ALL_RANKS), shared) if shared else ()
    above = {r: cell for r, cell in ranks.items() if r != "species" and (r in kept or r in typed)}
    rank = _rank_of(name, shared or stated, ranks.values(), where)
    return above | {"scientificName": name, "taxonRank": rank}


def _from_ranks(ranks: Cells, typed: Cells, old_genus: str, where: str) -> Cells:
    """Build a label from corrected rank columns.

    The ranks below the lowest corrected one are dropped. If the genus has changed, so are the
    uncorrected ranks above it.
    """
    if not typed:
        return ranks
    species = typed.get("species", "")
    for rank, name in typed.items():
        if means_unidentified(name) or (rank == "genus" and species.startswith(f"{name} ")):
            continue
        if " " in name or (rank == "species" and not name.islower()):
            _rank_of(name, "", [ranks["genus"]], where)
        elif not is_surely_genus(name) and (is_english_name(name) or not has_latin_ending(name)):
            raise _no_scientific_name(name, where)
    genus = typed.get("genus", "").capitalize() or species.partition(" ")[0]
    if (
        genus.istitle()
        and not genus.endswith(".")
        and genus != old_genus
        and not means_unidentified(genus)
    ):
        return typed
    lowest = list(typed)[-1]
    return {rank: ranks[rank] for rank in (*ranks_above(lowest, ALL_RANKS), lowest)}


def _rank_of(name: str, stated: str, known_names: Collection[str], where: str) -> str:
    """Check that a typed name is scientific, and return its rank if it is a single word.

    A single word has the `stated` rank, or else the rank that its form shows. A longer name shows
    its own rank, so "" is returned. It must look Latin, unless its genus is among `known_names`.
    """
    word, _, rest = name.partition(" ")
    word = word.rstrip("?").capitalize()
    if not rest:
        if rank := stated or exact_rank_of(word) or ("genus" if is_surely_genus(word) else ""):
            return rank
        raise _no_scientific_name(name, where)
    lineage = read_lineage(
        {"species": name, "genus": next((v for v in known_names if v == word), "")}
    )
    genus, species = lineage["genus"].value, lineage["species"].value
    if species:
        is_latin = word in known_names or latin_score(*species.split()[:2]) >= _latin_score_needed(
            word
        )
    else:
        is_latin = (
            word in known_names or is_surely_genus(word) or bool(_OPEN_NOMENCLATURE.match(rest))
        )
    if exact_rank_of(word) or word.endswith(".") or (genus and is_latin):
        return ""
    raise _no_scientific_name(name, where)


def _latin_score_needed(genus: str) -> int:
    """The less a word looks like a genus, the more clearly Latin its binomial must be."""
    if is_surely_genus(genus):
        return 0
    return 1 if genus.endswith(_GENUS_ENDINGS) else 2


def _no_scientific_name(name: str, where: str) -> InputError:
    return InputError(
        f"{where}: {name!r} does not read as a scientific name. Write one, such as Meles meles, "
        "or empty, or unknown. If it is one, write its genus in the genus column too, or sp. "
        "after a genus."
    )
