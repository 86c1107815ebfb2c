"""Join the ranks of one organism. A species is its genus plus its epithet."""

from collections.abc import Mapping
from functools import lru_cache

from ..core import Field
from .names import ABSTAINED, INVALID, read_name
from .ranks import RANKS

Lineage = dict[str, Field]


def read_lineage(cells: Mapping[str, str]) -> Lineage:
    """Read a row of labels. A blank cell, like one that says Unknown, has no value."""
    return _read_cells(tuple(map(cells.get, RANKS)))


@lru_cache(maxsize=65_536)
def _read_cells(cells: tuple[str | None, ...]) -> Lineage:
    stated: Lineage = {}
    for rank, cell in zip(RANKS, cells, strict=True):
        if cell:
            stated[rank] = read_name(cell, rank, stated.get("genus", INVALID).value).field
    return joined(stated)


def joined(stated: Mapping[str, Field]) -> Lineage:
    """Fill in what the stated ranks imply. A rank that nothing speaks of is invalid."""
    ranks = dict(stated)
    if "species" in ranks:
        ranks["species"] = with_genus(ranks["species"], ranks.get("genus", INVALID))
        if binomial := ranks["species"].value:
            ranks.setdefault("genus", Field("answered", binomial.split()[0]))
    lineage, above = {}, INVALID
    for rank in RANKS:
        # Stopping after an explicit Unknown leaves the ranks below it unknown too.
        above = lineage[rank] = ranks.get(rank, ABSTAINED if above == ABSTAINED else INVALID)
    return lineage


def with_genus(species: Field, genus: Field) -> Field:
    """Expand "plexippus" and "D. plexippus". Without a genus that fits, they name nothing."""
    if species.value is None:
        return species
    written_genus, _, epithet = species.value.rpartition(" ")
    if written_genus and not written_genus.endswith("."):
        return species
    if genus.value is None or not genus.value.startswith(written_genus.rstrip(".")):
        return INVALID
    return Field("answered", f"{genus.value} {epithet}")
