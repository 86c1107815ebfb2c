"""Find the names on which an answer and its label disagree, and that may be sent to a service."""

import json
import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from functools import lru_cache
from typing import Any

from ..core import Answer, Sample, canonical_json
from ..taxa.english import has_latin_ending
from ..taxa.lineage import EMPTY, Named, names_in, read_labels
from ..taxa.ranks import HIGHER_RANKS, RANKS, ranks_among
from ..taxa.vocabulary import AGGREGATE, AUTHOR_PARTICLES, BELOW_SPECIES
from .gbif import Query

Names = dict[str, dict[str, Query | None]]
"""The names in a label or an answer, by rank. Each maps to its Query, or None if never sent."""

_RANKS_SENT = (*HIGHER_RANKS, *RANKS)
_BARE_NAME = re.compile(r"[A-Z][a-z-]+( [a-z-]+)?")
_MARK_OF_DOUBT = re.compile(
    r"""\? | (?<!\w)["'“‘] | [A-Za-z]\d | \b\d{1,3}\b | \ [A-Z]$ | \bMS\b | [a-z]/[a-z]
    | \b(?i:cfr?|conf|vic|aff|nr|near|sp+|nov|ined|nomen|tentative|provisional|doubtful
        |un(?:certain|confirmed|described|published|sure)|prob\w*ly|poss\w*ly|likely|maybe)\b""",
    re.VERBOSE,
)
_LOWER_CASE_WORD = re.compile(r"(?<![\w'’-])[a-z][\w-]*")


def labelled_names(sample: Sample) -> Names:
    """The names of a sample's labels. A novel species may be unpublished, so it is never sent."""
    return _labelled_names(canonical_json(sample.target), sample.split)


@lru_cache(maxsize=65_536)  # Many photos have one label.
def _labelled_names(target_json: bytes, split: str) -> Names:
    lineages, target = [], json.loads(target_json)
    for cells in target.get("organisms") or [target]:
        labels = read_labels(cells, _RANKS_SENT)
        lineages.append((labels, _doubtful_ranks(cells, labels, split)))
    return _names_of(lineages)


def answered_names(answer: Answer) -> Names:
    """The names that an answer gives."""
    ranks = ranks_among(answer.fields)
    if listed := answer.fields.get("organisms"):
        return _names_of((dict(zip(ranks, one, strict=True)), ()) for one in listed.value or ())
    return _names_of([({rank: answer.fields[rank].value for rank in ranks}, ())])


def disputed(labels: Names, said: Names) -> Iterator[Query]:
    """Yield the queries for each rank where label and answer each have a name of their own."""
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


def _doubtful_ranks(
    cells: Mapping[str, Any], labels: Mapping[str, Named], split: str
) -> tuple[str, ...]:
    """The first rank whose label is in doubt, and all ranks below. `labels` are parsed `cells`."""
    name_words = (
        " ".join(name for named in labels.values() for name in names_in(named)).lower().split()
    )
    for at, rank in enumerate(_RANKS_SENT):
        cell = cells.get(rank) or (cells.get("species") if rank == "genus" else None)
        is_plain = all(_is_plain_name(one, name_words) for one in names_in(cell))
        if not is_plain or (rank == "species" and split == "novel"):
            return _RANKS_SENT[at:]
    return ()


def _is_plain_name(cell: str, name_words: Collection[str]) -> bool:
    """Whether a label holds only a name, with any subspecies and authors.

    Any other word may mark it as uncertain, interim or unpublished.
    """
    if _MARK_OF_DOUBT.search(cell):
        return False
    words = _LOWER_CASE_WORD.findall(cell)
    remarks = [word for word in words if word not in name_words and word != "x"]
    if any(map(AGGREGATE.fullmatch, remarks)):
        return False
    return all(
        word in AUTHOR_PARTICLES or BELOW_SPECIES.fullmatch(word) or has_latin_ending(word)
        for word in remarks
    )


def _names_of(lineages: Iterable[tuple[Mapping[str, Named], tuple[str, ...]]]) -> Names:
    """Collect the names of several lineages, each paired with the ranks that must not be sent."""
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
