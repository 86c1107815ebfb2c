"""Find the names on which an answer and its label disagree, and that may be sent to a service."""

import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from ..core import Answer, Sample
from ..taxa.lineage import EMPTY, Named, names_in, read_labels
from ..taxa.ranks import HIGHER_RANKS, RANKS, ranks_among
from .gbif import Query

Names = dict[str, dict[str, Query | None]]
"""By rank, the names of a label or an answer, each with its Query. None if it is never sent."""

_RANKS_SENT = (*HIGHER_RANKS, *RANKS)
_BARE_NAME = re.compile(r"[A-Z][a-z-]+( [a-z-]+)?")
_IN_DOUBT = re.compile(
    r"""[?/] | (?<!\w)["'“‘] | [A-Za-z]\d | \b\d{1,3}\b | \ [A-Z]$
    | \b(?i:cf|aff|nr|near|sp+|spec|nov|ined|agg\w*|complex|group|gr|sensu|prob\w*ly|poss\w*ly
        |likely|maybe|or)\b | \b(?:ms|MS|s\.\ ?l(?:at)?)\b""",
    re.VERBOSE,
)
"""The marks of a label that is uncertain, or of an interim or unpublished name."""


def labelled_names(sample: Sample) -> Names:
    """The names of a sample's labels. A novel species may be unpublished, so it is never sent."""
    lineages = []
    for cells in sample.target.get("organisms") or [sample.target]:
        lineages.append((read_labels(cells, _RANKS_SENT), _doubtful_ranks(cells, sample.split)))
    return _names_of(lineages)


def answered_names(answer: Answer) -> Names:
    """The names that an answer gives."""
    ranks = ranks_among(answer.fields)
    if listed := answer.fields.get("organisms"):
        return _names_of((dict(zip(ranks, one, strict=True)), ()) for one in listed.value or ())
    return _names_of([({rank: answer.fields[rank].value for rank in ranks}, ())])


def disputed(labels: Names, said: Names) -> Iterator[Query]:
    """The queries for the ranks at which both have a name that the other lacks."""
    for rank in RANKS:
        missed = [query for name, query in labels[rank].items() if query and name not in said[rank]]
        others = [query for name, query in said[rank].items() if query and name not in labels[rank]]
        if not (missed and others):
            continue
        yield from (*missed, *others)
        if rank == "genus":  # The species may have moved from one genus to the other.
            genera = {query.name for query in (*missed, *others)}
            species = (*labels["species"].values(), *said["species"].values())
            yield from (query for query in species if query and query.name.split()[0] in genera)


def _doubtful_ranks(cells: Mapping[str, Any], split: str) -> tuple[str, ...]:
    """The first rank whose label is in doubt, and all below it."""
    for at, rank in enumerate(_RANKS_SENT):
        cell = cells.get(rank) or (cells.get("species") if rank == "genus" else None)
        if any(map(_IN_DOUBT.search, names_in(cell))) or (rank == "species" and split == "novel"):
            return _RANKS_SENT[at:]
    return ()


def _names_of(lineages: Iterable[tuple[Mapping[str, Named], tuple[str, ...]]]) -> Names:
    """From each lineage, given with the ranks that are not to be sent."""
    found: Names = {rank: {} for rank in _RANKS_SENT}
    for lineage, withheld in lineages:
        above: tuple[tuple[str, str], ...] = ()
        for rank in _RANKS_SENT:
            names = [name for name in names_in(lineage.get(rank)) if name and name != EMPTY]
            sendable = [
                name for name in names if rank not in withheld and _BARE_NAME.fullmatch(name)
            ]
            for name in names:
                found[rank].setdefault(name, Query(rank, name, above) if name in sendable else None)
            if len(names) == 1 and sendable:
                above += ((rank, names[0]),)
    return found
