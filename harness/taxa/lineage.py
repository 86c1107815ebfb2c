"""Combine the names at each rank into one organism's lineage."""

from collections.abc import Iterable, Mapping
from functools import lru_cache
from typing import Any

from ..core import ABSTAINED, INVALID, Field
from .names import read_name
from .ranks import (
    ALL_RANKS,
    RANKS,
    Ranks,
    is_coarser,
    rank_suggested_by,
    ranks_above,
    with_default_ranks,
)
from .species import UNREAD, Reading

Lineage = dict[str, Field]
Named = str | tuple[str, ...] | None
"""A label or an answer at one rank: a name, several sorted names, EMPTY, or None if unknown."""

EMPTY = "empty"
"""The value at every rank of a photo with no organism. No scientific name is in lower case."""


def read_lineage(cells: Mapping[str, Any], ranks: Ranks = RANKS) -> Lineage:
    """Read one organism's labels. A blank cell, like one that says Unknown, has no value."""
    given = (
        cell if isinstance(cell, str) else None
        for cell in map(cells.get, with_default_ranks(ranks))
    )
    return _read_cells(tuple(given), ranks)


def lineage_names(cells: Mapping[str, Any], ranks: Ranks = RANKS) -> tuple[str, ...]:
    """One organism's name at each rank, or an empty string where it has none."""
    return tuple(field.value or "" for field in read_lineage(cells, ranks).values())


def names_by_rank(cells: Mapping[str, Any]) -> dict[str, str]:
    """One organism's names by rank, coarsest first, without the ranks that have no name."""
    return {rank: f.value for rank, f in read_lineage(cells, ALL_RANKS).items() if f.value}


def read_labels(cells: Mapping[str, Any], ranks: Ranks = RANKS) -> dict[str, Named]:
    """Read a photo's labels. A cell that is a list holds several names, or none at all."""
    labels = {rank: field.value for rank, field in read_lineage(cells, ranks).items()}
    for rank in ranks:
        if isinstance(cell := cells.get(rank), list):
            labels[rank] = one_or_several(cell) or EMPTY
    return labels


def one_or_several(names: Iterable[str | None]) -> Named:
    """Give None for no name, a string for one distinct name, or a sorted tuple for several."""
    distinct = sorted({name for name in names if name})
    return tuple(distinct) if len(distinct) > 1 else next(iter(distinct), None)


def names_in(named: Named) -> tuple[str, ...]:
    """The names of a label or an answer, whether it has one, several or none."""
    return (named,) if isinstance(named, str) else tuple(named or ())


@lru_cache(maxsize=65_536)
def _read_cells(cells: tuple[str | None, ...], ranks: Ranks) -> Lineage:
    stated: dict[str, Reading] = {}
    for rank, cell in zip(with_default_ranks(ranks), cells, strict=True):
        if cell:
            genus = stated.get("genus", UNREAD).field.value
            stated[rank] = read_name(cell, rank, genus)
    return lineage_from(stated, ranks)


def lineage_from(stated: Mapping[str, Reading], ranks: Ranks = RANKS) -> Lineage:
    """Build a lineage from the stated ranks, and fill in the ranks that they imply.

    A rank that is neither stated nor implied is invalid.
    """
    fields = {rank: reading.field for rank, reading in stated.items()}
    for rank, reading in stated.items():
        if reading.coarser:
            fields = _implied_by(reading.coarser, rank) | fields
    if "species" in fields:
        fields["species"] = with_genus(fields["species"], fields.get("genus", INVALID))
        if binomial := fields["species"].value:
            fields.setdefault("genus", Field("answered", binomial.split()[0]))
    lineage, above = {}, INVALID
    for rank in with_default_ranks(ranks):
        # Stopping after an explicit Unknown leaves the ranks below it unknown too.
        lineage[rank] = fields.get(rank, ABSTAINED if above == ABSTAINED else INVALID)
        above = lineage[rank]
    return {rank: lineage[rank] for rank in ranks}


def _implied_by(name: str, written_at: str) -> Lineage:
    """The ranks implied by a name written at a finer rank than its own.

    "Geometridae" as the species gives the family, and Unknown for the genus.
    """
    own = rank_suggested_by(name) or "genus"
    between = (rank for rank in ranks_above(written_at) if is_coarser(own, rank))
    named = {own: Field("answered", name)} if own in RANKS else {}
    return dict.fromkeys(between, ABSTAINED) | named


def with_genus(species: Field, genus: Field) -> Field:
    """Expand "plexippus" or "D. plexippus" to a binomial.

    The species is invalid if the genus is missing or does not match.
    """
    if species.value is None:
        return species
    *written, epithet = species.value.split(" ", 1)
    written_genus = "".join(written)
    if written_genus and not written_genus.endswith("."):
        return species
    if genus.value is None or not genus.value.startswith(written_genus.rstrip(".")):
        return INVALID
    return Field("answered", f"{genus.value} {epithet}")
