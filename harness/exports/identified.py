"""The sheet that `harness identify` writes, after a person has corrected it.

A row gives its name twice, in scientificName and by rank, and people correct either. The row also
keeps what was first written, which shows the cells that are out of date.
"""

import re
from collections.abc import Sequence
from pathlib import Path

from ..core import counted, some_of, warn_of_input
from ..files.tables import Row, as_boolean
from ..taxa.frames import means_empty
from ..taxa.ranks import ALL_RANKS, exact_rank_of, ranks_above
from .export import Cells, Dialect, Export

AS_WRITTEN, PHOTO_FOLDER = "previousIdentifications", "photo_folder"
STANDING, FROM_A_MODEL = "identificationVerificationStatus", "LABELS FROM A MODEL:"
BETWEEN_RANKS, BETWEEN_NAMES = " > ", " | "
_MARKS = ("file", "scientificName", "taxonRank", "needs_review", "identifiedBy", AS_WRITTEN)
_UNNAMED = {"scientificName": "", "taxonRank": ""}
_CARRIED = dict.fromkeys(["folder", "label", "vernacularName", "specificEpithet", "empty"], "")
"""Roles that the user's own columns may have, and that say nothing of the sheet's rows."""


def _adapt(export: Export) -> Export:
    records = list(export.records)
    _warn_of_unchecked(export.source, records)
    _warn_of_half_corrected(export.source, records)
    of_classes = "genus" not in export.headings and "label" in export.headings
    derive = _corrected_class if of_classes else _corrected_names
    return export._replace(root=_root(export, records), records=records, derive=derive)


def _root(export: Export, records: Sequence[Row]) -> Path:
    """The folder that the sheet names or, if one of them has moved, the sheet's own."""
    first = next((row.cells for row in records if "file" in row.cells), {})
    named = export.root / first.get(PHOTO_FOLDER, ".")
    if named.is_dir():
        return named
    warn_of_input(
        f"{export.source}: there is no folder {named}, so photos are looked for beside the sheet. "
        f"If they are elsewhere, correct its column {PHOTO_FOLDER}."
    )
    return export.root


def _warn_of_unchecked(sheet: Path, records: Sequence[Row]) -> None:
    unchecked = 0
    for _, cells, _ in records:
        written = cells.get(AS_WRITTEN, "")
        given = filter(None, map(cells.get, ("scientificName", "label", *ALL_RANKS)))
        is_as_written = written and all(name in written for name in given)
        is_on_trust = cells.get(STANDING, "").lower() == "accepted"
        unchecked += bool(
            is_as_written and (is_on_trust or as_boolean(cells.get("needs_review", "")))
        )
    if unchecked:
        warn_of_input(
            f"{FROM_A_MODEL} in {counted(unchecked, 'row')} of {sheet}, nobody has checked the "
            "model's own name, which flatters it and its like. Once you agree with one, set "
            f"needs_review to false and {STANDING} to verified."
        )


def _warn_of_half_corrected(sheet: Path, records: Sequence[Row]) -> None:
    """A model may give the right species a wrong family, so correcting that leaves the species."""
    doubtful = []
    for number, cells, _ in records:
        written = cells.get(AS_WRITTEN, "").split(BETWEEN_RANKS)
        above = filter(None, map(cells.get, ranks_above("genus", ALL_RANKS)))
        is_kept = (
            written[-1] == cells.get("scientificName") in (cells.get("genus"), cells.get("species"))
        )
        if is_kept and any(name not in written for name in above):
            doubtful.append(f"{written[-1]} (row {number})")
    if doubtful:
        warn_of_input(
            f"{sheet}: a higher rank was corrected, and the name below it still counts: "
            f"{some_of(doubtful)}. If that is wrong too, correct scientificName."
        )


def _corrected_class(cells: Cells) -> Cells:
    written, name = cells.get(AS_WRITTEN, ""), cells["scientificName"]
    label = name if name and cells["label"] == written else cells["label"]
    return _CARRIED | _UNNAMED | {"file": _unescaped(cells["file"]), "label": _unescaped(label)}


def _corrected_names(cells: Cells) -> Cells:
    written, name = cells.get(AS_WRITTEN, "").split(BETWEEN_RANKS), cells["scientificName"]
    ranks = {rank: cells[rank] for rank in ALL_RANKS}
    typed = {rank: cell for rank, cell in ranks.items() if cell and cell not in written}
    is_ranks_changed = typed or written[-1] not in ranks.values()
    derived = _CARRIED | {"file": _unescaped(cells["file"])}
    is_renamed = name not in ("", *written) or typed
    is_absent = cells.get("occurrenceStatus", "").lower() == "absent" and not is_renamed
    if is_absent or any(map(means_empty, [name, *typed.values()])):
        return derived | _UNNAMED | dict.fromkeys(ranks, "") | {"empty": "yes"}
    if name != written[-1] and (not is_ranks_changed or (name and name not in ranks.values())):
        return {**derived, **_from_name(name, ranks, typed, cells["taxonRank"])}
    if is_ranks_changed:
        return {**derived, **_UNNAMED, **_from_ranks(ranks, typed, written[-1])}
    return derived


def _from_name(name: str, ranks: Cells, typed: Cells, stated: str) -> Cells:
    """The corrected name stands, with the ranks above it that it still bears out."""
    if re.search("[;|]", name):
        return dict.fromkeys([*ranks, "taxonRank"], "")
    word = name.partition(" ")[0]
    shared = next((rank for rank, cell in ranks.items() if cell and cell == word), None)
    kept = (*ranks_above(shared, ALL_RANKS), shared) if shared else ()
    above = {r: cell if r in kept or r in typed else "" for r, cell in ranks.items()}
    finest = next((rank for rank in reversed(ALL_RANKS) if ranks[rank]), "")
    own = shared or (stated if stated != finest else "") or exact_rank_of(word) or "genus"
    return above | {"species": "", "taxonRank": "" if " " in name else own}


def _from_ranks(ranks: Cells, typed: Cells, finest_written: str) -> Cells:
    """Where the genus has been replaced, only what was typed is left of the lineage."""
    genus = typed.get("genus") or typed.get("species", "").partition(" ")[0]
    old_genus = finest_written.partition(" ")[0]
    was_named = (
        " " in finest_written or old_genus not in ranks.values() or old_genus == ranks["genus"]
    )
    if genus and not genus.islower() and genus != old_genus and was_named:
        return {rank: typed.get(rank, "") for rank in ranks}
    return {}


def _unescaped(cell: str) -> str:
    """Without the apostrophe that kept a spreadsheet from taking it for a formula."""
    return re.sub("^'(?=[=+@-])", "", cell)


SHEET = Dialect(
    "a sheet of identifications",
    _MARKS,
    _adapt,
    (PHOTO_FOLDER, STANDING, "label", "occurrenceStatus", *ALL_RANKS),
)
PARTS = [SHEET]
