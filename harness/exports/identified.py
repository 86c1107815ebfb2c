"""The sheet that `harness identify` writes, after a person has corrected it.

A row gives its name twice, in scientificName and by rank, and people correct either. The row also
keeps what was first written, which shows the cells that are out of date.
"""

import re
from collections.abc import Iterator

from ..core import counted, warn_of_input
from ..files.tables import Row, as_boolean, column_key
from ..taxa.ranks import ALL_RANKS, exact_rank_of, ranks_above
from .export import Cells, Dialect, Export

AS_WRITTEN, PHOTO_FOLDER = "previousIdentifications", "photo_folder"
BETWEEN_RANKS, BETWEEN_NAMES = " > ", " | "
_MARKS = ("file", "scientificName", "taxonRank", "needs_review", "identifiedBy", AS_WRITTEN)
_CARRIED = dict.fromkeys(["folder", "label", "vernacularName", "specificEpithet", "empty"], "")
"""Roles that the user's own columns may have, and that say nothing of the sheet's rows."""


def _adapt(export: Export) -> Export:
    records = list(export.records)
    first = next((row for row in records if "file" in row.cells), Row(0, {}))
    named = export.root / first.cells.get(PHOTO_FOLDER, ".")
    of_classes = "genus" not in map(column_key, export.headings) and "label" in export.headings
    return export._replace(
        root=named if (named / _unescaped(first.cells.get("file", ""))).exists() else export.root,
        records=_counting_unreviewed(export, records),
        derive=_corrected_class if of_classes else _corrected_names,
    )


def _counting_unreviewed(export: Export, records: list[Row]) -> Iterator[Row]:
    untouched = 0
    for row in records:
        finest = row.cells.get(AS_WRITTEN, "").rpartition(BETWEEN_RANKS)[2]
        given = (row.cells.get(h) for h in ("scientificName", "label", *ALL_RANKS))
        is_as_written = finest and all(n in row.cells[AS_WRITTEN] for n in given if n)
        untouched += bool(is_as_written and as_boolean(row.cells.get("needs_review", "")))
        yield row
    if untouched:
        warn_of_input(
            f"{export.source}: {counted(untouched, 'row')} with needs_review true still hold the "
            "model's own name, which now counts as the label. Set it to false once you agree."
        )


def _corrected_class(cells: Cells) -> Cells:
    written, name = cells.get(AS_WRITTEN, ""), cells["scientificName"]
    label = name if name and cells["label"] == written else cells["label"]
    unnamed = dict.fromkeys(["scientificName", "taxonRank"], "")
    return _CARRIED | unnamed | {"file": _unescaped(cells["file"]), "label": _unescaped(label)}


def _corrected_names(cells: Cells) -> Cells:
    written, name = cells.get(AS_WRITTEN, "").split(BETWEEN_RANKS), cells["scientificName"]
    ranks = {rank: cells[rank] for rank in ALL_RANKS}
    typed = {rank: cell for rank, cell in ranks.items() if cell and cell not in written}
    is_ranks_changed = typed or written[-1] not in ranks.values()
    derived = _CARRIED | {"file": _unescaped(cells["file"])}
    if name != written[-1] and (not is_ranks_changed or (name and name not in ranks.values())):
        derived |= _from_name(name, ranks, typed, cells["taxonRank"])
    elif is_ranks_changed:
        derived |= {"scientificName": "", "taxonRank": "", **_from_ranks(ranks, typed)}
    is_named = any(derived.get(role, cells[role]) for role in ("scientificName", *ALL_RANKS))
    is_absent = cells.get("occurrenceStatus", "").lower() == "absent" and not is_named
    return derived | {"empty": "yes" * is_absent}


def _from_name(name: str, ranks: Cells, typed: Cells, stated: str) -> Cells:
    """The corrected name stands, with the ranks above it that it still bears out."""
    word = name.partition(" ")[0]
    shared = next((rank for rank, cell in ranks.items() if cell and cell == word), None)
    kept = (*ranks_above(shared, ALL_RANKS), shared) if shared else ()
    above = {r: cell if r in kept or r in typed else "" for r, cell in ranks.items()}
    finest = next((rank for rank in reversed(ALL_RANKS) if ranks[rank]), "")
    own = shared or (stated if stated != finest else "") or exact_rank_of(word) or "genus"
    return above | {"species": "", "taxonRank": "" if " " in name else own}


def _from_ranks(ranks: Cells, typed: Cells) -> Cells:
    """What lies below the finest correction goes, and so does the lineage of another genus."""
    if not typed:
        return {}
    finest, genus = list(typed)[-1], typed.get("species", "").partition(" ")[0]
    if "genus" not in typed and genus and not genus.islower() and genus != ranks["genus"]:
        return {rank: typed.get(rank, "") for rank in ranks}
    return {"species": ""} if finest == "genus" and " " in ranks["species"] else {}


def _unescaped(cell: str) -> str:
    """Without the apostrophe that kept a spreadsheet from taking it for a formula."""
    return re.sub("^'(?=[=+@-])", "", cell)


SHEET = Dialect(
    "a sheet of identifications", _MARKS, _adapt, (PHOTO_FOLDER, "label", "occurrenceStatus")
)
PARTS = [SHEET]
