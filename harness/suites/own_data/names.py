"""Read the names in a row of the common table, as people type them."""

import re
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from operator import itemgetter
from typing import Literal, NamedTuple

from ...core import ABSTAINED, INVALID
from ...exports.roles import LABEL_ROLES, NAME_ROLES
from ...files.tables import Row, is_ticked
from ...taxa.domestic import domestic_form
from ...taxa.frames import means_empty, means_vehicle, mentions_people
from ...taxa.lineage import read_lineage
from ...taxa.names import read_name, says_unknown
from ...taxa.ranks import ALL_RANKS, RANKS, exact_rank_of, rank_suggested_by, ranks_above
from ...taxa.spelling import HYBRID_SIGN
from ...taxa.vocabulary import BELOW_SPECIES

Organism = dict[str, str]
"""Its names at every rank, as they are written."""
Status = Literal["read", "doubtful", "unread", "blank", "empty", "people"]

_OF_NAMES = (*NAME_ROLES, "label", "vernacularName")
_ROLES = (*LABEL_ROLES, "people", "identificationQualifier")
_label_cells = itemgetter(*_ROLES)
BETWEEN_NAMES = re.compile(r" ?[;|] ?| \+ ")
_DOUBT = re.compile(
    r"\?|\b(?:[Cc]f|aggr?|aggregate|complex|group|Gruppe|s\. ?l(?:at)?|sensu lato)\b"
    r"|(?i:\b(?:possibl[ey]|probabl[ey]|poss?\.|prob\.|maybe|perhaps|likely|uncertain|unsure)(?!\w))"
)
_AGGREGATES = dict.fromkeys(
    [
        "complex",
        "species complex",
        "species group",
        "aggregate",
        "species aggregate",
        "species_aggregate",
    ],
    "complex",
)
"""Ranks whose names are binomials, and are no species."""
_TWO_NAMES = re.compile(r"[a-z] ?/ ?[A-Za-z]|[a-z] (?:or|[×x]) [A-Z]|[a-z] or [a-z]")


class Label(NamedTuple):
    """What one row says that its photo shows."""

    typed: str
    organisms: tuple[Organism, ...]
    status: Status
    unplaced: str = ""
    """A scientificName whose rank nothing tells."""


class LabelReader:
    """Reads the labels of one table, whose binomials show which of its bare names are genera."""

    def __init__(self, rows: Iterable[Row]) -> None:
        distinct = {
            (row.cells["genus"], row.cells["species"], row.cells["scientificName"]) for row in rows
        }
        binomials = (
            part for _, *cells in distinct for cell in cells for part in BETWEEN_NAMES.split(cell)
        )
        genera = {
            read_lineage({"species": name})["genus"].value for name in binomials if " " in name
        }
        self._genera = genera | {genus for genus, _, _ in distinct}
        self._read = lru_cache(maxsize=None)(self._read_cells)

    def __call__(self, row: Row) -> Label:
        return self._read(_label_cells(row.cells))

    def _read_cells(self, given: tuple[str, ...]) -> Label:
        cells = dict(zip(_ROLES, given, strict=True))
        typed, parts = _as_typed(cells), _parts(cells, _OF_NAMES)
        is_empty = is_ticked(cells["empty"]) or any(
            means_empty(p) or means_vehicle(p) for p in parts
        )
        qualifier = (
            f"{cells['identificationQualifier']} {_AGGREGATES.get(cells['taxonRank'].lower(), '')}"
        )
        below = cells["infraspecificEpithet"]
        read = [self._one(each, qualifier, below) for each in _each_organism(cells)]
        named = [one for one in read if one.organisms] or read[:1]
        organisms = tuple(organism for one in named for organism in one.organisms)
        if shows_people(cells) or any(read_lineage(o)["genus"].value == "Homo" for o in organisms):
            return Label(typed or "people", organisms or (_HUMAN,), "people")
        if is_empty and not organisms:
            return Label(typed or "empty", (), "empty")
        if len(read) > 1 and any(one.status == "unread" and not one.organisms for one in read):
            return Label(typed, (), "unread")  # The others are not all that is there.
        worst = min(named, key=lambda one: one.status == "read")
        return Label(typed, organisms, worst.status, worst.unplaced)

    def _one(self, cells: Mapping[str, str], qualifier: str, subspecies: str) -> Label:
        names = {rank: cells[rank] for rank in ALL_RANKS}
        if names["genus"] and not names["species"]:
            names["species"] = cells["specificEpithet"]
        name, unplaced = cells["scientificName"], ""
        names["species"] = _species_cell(names, name, subspecies)
        if not (name or names["genus"]) and self._is_above_species(names["species"]):
            name, names["species"] = names["species"], ""
        if name and name not in names.values() and not says_unknown(name):
            rank = self._rank_of(name, cells)
            unplaced = "" if rank else name
            if rank in names and not names[rank]:
                names[rank] = name if rank == "species" else _first_word(name) + "?" * ("?" in name)
        sure = _without_doubts(_qualified(names, qualifier))
        lineage = read_lineage(sure, ALL_RANKS)
        organisms = (sure,) if any(field.value for field in lineage.values()) else ()
        is_unread = any(sure[r] and lineage[r] == INVALID for r in ALL_RANKS if r != "class")
        if is_unread or (unplaced and not organisms):
            return Label("", organisms, "unread", unplaced)
        if sure != names:
            return Label("", organisms, "doubtful", unplaced)
        return Label("", organisms, "read" if organisms else "blank", unplaced)

    def _is_above_species(self, name: str) -> bool:
        """Whether what stands in the species column is a genus, or a rank that it cannot imply."""
        word = name.partition(" ")[0]
        is_bare = name == word or read_name(name, "species").field == ABSTAINED
        is_other = word.istitle() and exact_rank_of(word) not in (None, *RANKS)
        return (is_bare and is_other) or (bool(name) and name == word and name in self._genera)

    def _rank_of(self, name: str, cells: Mapping[str, str]) -> str | None:
        """The rank of a scientificName, from the row's taxonRank or else from its form."""
        stated, reading = cells["taxonRank"].lower().rstrip("."), read_name(name, "species")
        is_open = bool(reading.field == ABSTAINED and reading.coarser and " " in name)
        has_epithet = " " in (reading.field.value or "") or rank_suggested_by(name) == "species"
        if has_epithet and not is_open and stated not in ranks_above("species", ALL_RANKS):
            return "species"
        if stated and not (is_open and stated == "species"):
            return stated
        word = _first_word(name)
        if word in self._genera and not exact_rank_of(word):
            return "genus"
        suggested = exact_rank_of(word)
        if suggested and (suggested != "order" or not cells["family"]):
            return suggested
        return "genus" if word != cells["order"] and (is_open or cells["family"]) else None


_HUMAN = dict.fromkeys(ALL_RANKS, "") | dict(
    zip(RANKS, ("Primates", "Hominidae", "Homo", "Homo sapiens"), strict=True)
)


def shows_people(cells: Mapping[str, str]) -> bool:
    """Whether a row marks its photo as of people, or has them among its labels."""
    roles = ("label", "vernacularName", "scientificName", "genus", "species", "class")
    return bool(cells["people"]) or any(mentions_people(cells[r]) for r in roles if cells[r])


def _parts(cells: Mapping[str, str], roles: Sequence[str]) -> list[str]:
    return [part for role in roles if cells[role] for part in BETWEEN_NAMES.split(cells[role])]


def _as_typed(cells: Mapping[str, str]) -> str:
    """The finest thing that a row says, with the genus where that is an epithet."""
    genus, species = cells["genus"], cells["species"] or cells["specificEpithet"]
    if species:
        return species if species.startswith(genus) else f"{genus} {species}"
    given = [cells["scientificName"], *map(cells.get, reversed(ALL_RANKS)), cells["vernacularName"]]
    return next(filter(None, given), "")


def _each_organism(cells: Mapping[str, str]) -> list[dict[str, str]]:
    """A row's cells for each organism that it lists. A column with one name holds for them all."""
    lists = {role: BETWEEN_NAMES.split(cells[role]) for role in NAME_ROLES}
    lists = {
        r: ["" if means_empty(n) or means_vehicle(n) else n for n in ns] for r, ns in lists.items()
    }
    count = max(map(len, lists.values()))
    return [
        {
            role: names[at] if len(names) == count else names[0] if len(names) == 1 else ""
            for role, names in lists.items()
        }
        for at in range(count)
    ]


def _species_cell(names: Organism, name: str, subspecies: str) -> str:
    """The species column, unless it has a common name or the wild form beside a better name."""
    if not (subspecies or (name and names["species"])):
        return names["species"]
    species = read_lineage(names)["species"]
    named = read_lineage({"species": name})["species"].value
    below = subspecies.rpartition(" ")[2]
    if form := domestic_form(f"{species.value or named} {below}"):
        return form
    is_common = (
        species == INVALID
        and not _DOUBT.search(names["species"])
        and not _TWO_NAMES.search(names["species"])
    )
    if named and (is_common or (domestic_form(named) and named != species.value)):
        return name
    return names["species"]


def _qualified(names: Organism, qualifier: str) -> Organism:
    """Move a doubt from Darwin Core's identificationQualifier into the finest name.

    One about a subspecies or a variety leaves the species sure.
    """
    is_doubt = _DOUBT.search(qualifier) or re.search(r"\b(?:aff|nr|near)\b", qualifier)
    finest = next((rank for rank in reversed(ALL_RANKS) if names[rank]), None)
    if not (is_doubt and finest) or any(map(BELOW_SPECIES.fullmatch, qualifier.split())):
        return names
    return {**names, finest: f"{names[finest]}?"}


def _without_doubts(names: Organism) -> Organism:
    """A name with cf., agg., a question mark or an alternative counts only at the rank above."""
    species = names["species"]
    lineage = read_lineage(names)
    for rank in ALL_RANKS:
        cell = names[rank]
        if rank == "species" and lineage[rank].value:  # Lasconotus complex is a species.
            cell = cell.replace(lineage[rank].value.partition(" ")[2], "", 1)
        is_of_two = rank == "species" and not lineage[rank].value and _TWO_NAMES.search(cell)
        if (_DOUBT.search(cell) and any(map(str.isalpha, names[rank]))) or is_of_two:
            kept = {other: names[other] for other in ranks_above(rank, ALL_RANKS)}
            genera = set(re.findall(r"\b[A-Z][a-z]{2,}(?= [a-z]{3}| cf)", species))
            if rank == "species" and not kept["genus"] and len(genera) == 1:
                kept["genus"] = genera.pop()
            return dict.fromkeys(ALL_RANKS, "") | kept
    return names


def _first_word(name: str) -> str:
    words = (word.strip("?") for word in name.split() if word not in (HYBRID_SIGN, "x"))
    return next(words, name)
