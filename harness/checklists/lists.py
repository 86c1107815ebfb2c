"""Read a list of taxa as people keep one: a table, or one name to a line."""

from collections.abc import Iterator, Mapping
from pathlib import Path

from ..files.cells import candidate_rows
from ..files.tables import column_key, read_table
from ..taxa.lineage import lineage_names
from ..taxa.names import read_name
from ..taxa.ranks import HIGHER_RANKS, RANKS, rank_suggested_by

_MAX_TITLE_ROWS = 100
_ALIASES = dict.fromkeys(
    ["name", "taxon", "binomial", "latin name", "species name"], "scientificName"
)
_ALIASES |= {"common_name": "vernacularName", "epithet": "specificEpithet"}
_COLUMNS = (*HIGHER_RANKS, *RANKS, "scientificName", "specificEpithet", "vernacularName")


def listed_rows(path: Path) -> Iterator[Mapping[str, str]]:
    """Read the rows of a table with rank columns or scientificName, or of a list with no header."""
    spellings = {column_key(name): _ALIASES.get(name, name) for name in [*_COLUMNS, *_ALIASES]}
    grids = [list(grid) for grid in candidate_rows(path, lambda cell: False)]
    for grid in grids:
        for at, (_, row) in enumerate(grid[:_MAX_TITLE_ROWS]):
            headings = [spellings.get(column_key(cell), "") for cell in row if cell.strip()]
            if not (named := [name for name in headings if name in (*RANKS, "scientificName")]):
                continue
            if len(headings) == 1:
                return _one_column(grid[at + 1 :], named[0])
            return (row.cells for row in read_table(path, named[:1], _COLUMNS, _ALIASES))
    return _one_column(grids[0] if grids else [], "scientificName")


def _one_column(rows: list[tuple[int, list[str]]], heading: str) -> Iterator[Mapping[str, str]]:
    """Take the first cell of each row, so that the comma in "Linnaeus, 1758" does no harm."""
    for _, row in rows:
        if cells := [cell for cell in row if cell.strip()]:
            yield {heading: " ".join(cells[0].split())}


def lineage_in(cells: Mapping[str, str]) -> tuple[str, ...]:
    """The name that a row gives at each rank, or "" where it gives none."""
    labels = {rank: cells.get(rank, "") for rank in RANKS}
    labels["species"] = labels["species"] or cells.get("specificEpithet", "")
    if (name := cells.get("scientificName", "").replace("_", " ")) and name not in labels.values():
        is_species = " " in (read_name(name, "species").field.value or "")
        rank = "species" if is_species or " " in name else rank_suggested_by(name) or "genus"
        if rank in labels:
            labels[rank] = labels[rank] or name
    return lineage_names(labels)
