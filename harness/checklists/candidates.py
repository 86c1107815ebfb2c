"""A list of the taxa that a photo may show, such as a region's."""

from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

from msgspec import Struct

from ..core import InputError, Warn, counted, some_of
from ..files.cells import candidate_rows
from ..files.tables import column_key, read_table
from ..taxa.lineage import read_lineage
from ..taxa.names import read_name
from ..taxa.ranks import RANKS, rank_suggested_by
from .index import Checklist
from .synonyms import resolve

MOST_CANDIDATES = 50_000
_MOST_TITLE_ROWS = 100
_HIGHER = ("kingdom", "phylum", "class")
_ALIASES = dict.fromkeys(
    ["name", "taxon", "binomial", "latin name", "species name"], "scientificName"
)
_ALIASES |= {"common_name": "vernacularName", "epithet": "specificEpithet"}
_COLUMNS = (*_HIGHER, *RANKS, "scientificName", "specificEpithet", "vernacularName")


class Candidate(Struct, frozen=True, array_like=True):
    lineage: tuple[str, ...]
    """Its name at each rank, or a blank."""
    text: str
    """What an encoder compares a photo with."""


class Candidates(Struct, frozen=True):
    """The candidates of a run, as run.json keeps them."""

    taxa: tuple[Candidate, ...]
    from_labels: bool = False

    @property
    def species(self) -> list[str]:
        return sorted({one.lineage[-1] for one in self.taxa} - {""})


def read_candidates(path: Path, checklist: Checklist | None, warn: Warn) -> Candidates:
    """A table with any of the ranks or scientificName, or one name to a line with no header.

    A checklist gives each name its accepted form, and the order and family that it lacks.
    """
    taxa: dict[tuple[str, ...], Candidate] = {}
    unread = []
    for cells in _rows(path):
        if not any(names := _names_in(cells)):
            unread.append(" ".join(filter(None, cells.values())))
            continue
        names = _completed(names, checklist) if checklist else names
        taxa.setdefault(names, _candidate(names, cells))
        if len(taxa) > MOST_CANDIDATES:
            raise InputError(
                f"--candidates {path}: the limit is {MOST_CANDIDATES:,} names. Cut it."
            )
    if not taxa:
        raise InputError(
            f"--candidates {path}: it holds no scientific name. Write one to a line, or head a "
            f"column scientificName or one of {', '.join(RANKS)}."
        )
    if unread:
        warn(f"{path}: left out {counted(len(unread), 'row')} with no name: {some_of(unread)}.")
    return Candidates(tuple(taxa[names] for names in sorted(taxa)))


def candidates_among(labels: Iterable[Mapping[str, str]]) -> Candidates:
    """The lineages of a test set itself."""
    lineages = sorted({names for one in labels if any(names := _lineage(one))})
    return Candidates(tuple(_candidate(names, {}) for names in lineages), from_labels=True)


def _rows(path: Path) -> Iterator[Mapping[str, str]]:
    spellings = {column_key(name): _ALIASES.get(name, name) for name in [*_COLUMNS, *_ALIASES]}
    grids = [list(grid) for grid in candidate_rows(path, lambda cell: False)]
    for grid in grids:
        for at, (_, row) in enumerate(grid[:_MOST_TITLE_ROWS]):
            headings = [spellings.get(column_key(cell), "") for cell in row if cell.strip()]
            if not (named := [name for name in headings if name in (*RANKS, "scientificName")]):
                continue
            if len(headings) == 1:
                return _one_column(grid[at + 1 :], named[0])
            return (row.cells for row in read_table(path, named[:1], _COLUMNS, _ALIASES))
    return _one_column(grids[0] if grids else [], "scientificName")


def _one_column(rows: list[tuple[int, list[str]]], heading: str) -> Iterator[Mapping[str, str]]:
    """The first cell of each row, so that an author's comma does no harm."""
    for _, row in rows:
        if cells := [cell for cell in row if cell.strip()]:
            yield {heading: " ".join(cells[0].split())}


def _names_in(cells: Mapping[str, str]) -> tuple[str, ...]:
    labels = {rank: cells.get(rank, "") for rank in RANKS}
    labels["species"] = labels["species"] or cells.get("specificEpithet", "")
    if (name := cells.get("scientificName", "").replace("_", " ")) and name not in labels.values():
        is_species = " " in (read_name(name, "species").field.value or "")
        rank = "species" if is_species or " " in name else rank_suggested_by(name) or "genus"
        if rank in labels:
            labels[rank] = labels[rank] or name
    return _lineage(labels)


def _lineage(labels: Mapping[str, str]) -> tuple[str, ...]:
    return tuple(field.value or "" for field in read_lineage(labels).values())


def _completed(names: tuple[str, ...], checklist: Checklist) -> tuple[str, ...]:
    given = {rank: name or None for rank, name in zip(RANKS, names, strict=True)}
    found = resolve(given, checklist.look_up, lists_valid_names=bool(checklist.lists_valid_names))
    accepted = dict(found.names)
    for rank, name in reversed(found.names.items()):
        if name and len(usages := checklist.look_up(rank, name)) == 1:
            accepted["order"] = accepted["order"] or usages[0].order
            accepted["family"] = accepted["family"] or usages[0].family
    return tuple(name or "" for name in accepted.values())


def _candidate(names: tuple[str, ...], cells: Mapping[str, str]) -> Candidate:
    """The text is the whole lineage, as BioCLIP was trained on it."""
    *above, genus, species = names
    words = [*(cells.get(rank, "") for rank in _HIGHER), *above, species or genus]
    common = f" with common name {name}" if (name := cells.get("vernacularName")) else ""
    return Candidate(names, f"a photo of {' '.join(filter(None, words))}{common}.")
