"""A list of the taxa that a photo may show, such as a region's."""

from collections.abc import Iterable, Mapping
from pathlib import Path

from msgspec import Struct

from ..core import InputError, Warn, counted, some_of
from ..taxa.lineage import lineage_names
from ..taxa.ranks import HIGHER_RANKS, RANKS
from .index import Checklist
from .lists import lineage_in, listed_rows
from .synonyms import resolve

MAX_CANDIDATES = 50_000


class Candidate(Struct, frozen=True, array_like=True):
    lineage: tuple[str, ...]
    """The taxon's name at each rank, or "" where it has none."""
    text: str
    """The text that an encoder compares photos with."""


class Candidates(Struct, frozen=True):
    """The candidates of a run, as run.json keeps them."""

    taxa: tuple[Candidate, ...]
    from_labels: bool = False

    @property
    def species(self) -> list[str]:
        return sorted({one.lineage[-1] for one in self.taxa} - {""})


def read_candidates(path: Path, checklist: Checklist | None, warn: Warn) -> Candidates:
    """Read a table with rank columns or scientificName, or a list with one name to a line.

    With a checklist, each name is replaced by its accepted name, and a missing order or family is
    filled in.
    """
    taxa: dict[tuple[str, ...], Candidate] = {}
    unread = []
    for cells in listed_rows(path):
        if not any(names := lineage_in(cells)):
            unread.append(" ".join(filter(None, cells.values())))
            continue
        names = _accepted_lineage(names, checklist) if checklist else names
        taxa.setdefault(names, _candidate(names, cells))
        if len(taxa) > MAX_CANDIDATES:
            raise InputError(f"--candidates {path}: the limit is {MAX_CANDIDATES:,} names. Cut it.")
    if not taxa:
        raise InputError(
            f"--candidates {path}: it holds no scientific name. Write one to a line, or head a "
            f"column scientificName or one of {', '.join(RANKS)}."
        )
    if unread:
        warn(f"{path}: left out {counted(len(unread), 'row')} with no name: {some_of(unread)}.")
    return Candidates(tuple(taxa[names] for names in sorted(taxa)))


def candidates_among(labels: Iterable[Mapping[str, str]]) -> Candidates:
    """Use the lineages in a test set's own labels as its candidates."""
    lineages = sorted({names for one in labels if any(names := lineage_names(one))})
    return Candidates(tuple(_candidate(names, {}) for names in lineages), from_labels=True)


def _accepted_lineage(names: tuple[str, ...], checklist: Checklist) -> tuple[str, ...]:
    given = {rank: name or None for rank, name in zip(RANKS, names, strict=True)}
    found = resolve(given, checklist.look_up, lists_valid_names=bool(checklist.lists_valid_names))
    accepted = dict(found.names)
    for rank, name in reversed(found.names.items()):
        if name and len(usages := checklist.look_up(rank, name)) == 1:
            accepted["order"] = accepted["order"] or usages[0].order
            accepted["family"] = accepted["family"] or usages[0].family
    return tuple(name or "" for name in accepted.values())


def _candidate(names: tuple[str, ...], cells: Mapping[str, str]) -> Candidate:
    """Make a candidate whose text is its whole lineage, the form that BioCLIP was trained on."""
    *above, genus, species = names
    words = [*(cells.get(rank, "") for rank in HIGHER_RANKS), *above, species or genus]
    common = f" with common name {name}" if (name := cells.get("vernacularName")) else ""
    return Candidate(names, f"a photo of {' '.join(filter(None, words))}{common}.")
