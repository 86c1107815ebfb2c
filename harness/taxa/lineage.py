"""Join the ranks of one organism. A species is its genus plus its epithet."""

from collections.abc import Mapping
from functools import lru_cache

from ..core import ABSTAINED, INVALID, Field
from .names import read_name
from .ranks import RANKS, is_coarser, rank_suggested_by, ranks_above
from .species import UNREAD, Reading

Lineage = dict[str, Field]


def read_lineage(cells: Mapping[str, str]) -> Lineage:
    """Read a row of labels. A blank cell, like one that says Unknown, has no value."""
    return _read_cells(tuple(map(cells.get, RANKS)))


@lru_cache(maxsize=65_536)
def _read_cells(cells: tuple[str | None, ...]) -> Lineage:
    stated: dict[str, Reading] = {}
    for rank, cell in zip(RANKS, cells, strict=True):
        if cell:
            stated[rank] = read_name(cell, rank, stated.get("genus", UNREAD).field.value)
    return joined(stated)


def joined(stated: Mapping[str, Reading]) -> Lineage:
    """Fill in what the stated ranks imply. A rank that nothing speaks of is invalid."""
    ranks = {rank: reading.field for rank, reading in stated.items()}
    for rank, reading in stated.items():
        if reading.coarser:
            ranks = _implied_by(reading.coarser, rank) | ranks
    if "species" in ranks:
        ranks["species"] = with_genus(ranks["species"], ranks.get("genus", INVALID))
        if binomial := ranks["species"].value:
            ranks.setdefault("genus", Field("answered", binomial.split()[0]))
    lineage, above = {}, INVALID
    for rank in RANKS:
        # Stopping after an explicit Unknown leaves the ranks below it unknown too.
        above = lineage[rank] = ranks.get(rank, ABSTAINED if above == ABSTAINED else INVALID)
    return lineage


def _implied_by(name: str, written_at: str) -> Lineage:
    """What a name says where it stands below its own rank: Unknown at each rank in between."""
    own = rank_suggested_by(name) or "genus"
    between = (rank for rank in ranks_above(written_at) if is_coarser(own, rank))
    named = {own: Field("answered", name)} if own in RANKS else {}
    return dict.fromkeys(between, ABSTAINED) | named


def with_genus(species: Field, genus: Field) -> Field:
    """Expand "plexippus" and "D. plexippus". Without a genus that fits, they name nothing."""
    if species.value is None:
        return species
    *written, epithet = species.value.split(" ", 1)
    written_genus = "".join(written)
    if written_genus and not written_genus.endswith("."):
        return species
    if genus.value is None or not genus.value.startswith(written_genus.rstrip(".")):
        return INVALID
    return Field("answered", f"{genus.value} {epithet}")
