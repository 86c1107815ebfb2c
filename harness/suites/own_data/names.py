"""Read the names in a row of the common table, as people type them."""

import re
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from itertools import cycle
from operator import itemgetter
from typing import Literal, NamedTuple

from ...core import ABSTAINED, INVALID
from ...exports.roles import LABEL_ROLES, NAME_ROLES
from ...files.tables import Row, is_ticked
from ...taxa.domestic import domestic_form
from ...taxa.empty_photos import means_empty, means_vehicle, mentions_people
from ...taxa.lineage import read_lineage
from ...taxa.names import read_name, says_unknown
from ...taxa.ranks import ALL_RANKS, RANKS, exact_rank_of, rank_suggested_by, ranks_above
from ...taxa.spelling import HYBRID_SIGN
from ...taxa.vocabulary import BELOW_SPECIES

Organism = dict[str, str]
"""One organism's name at every rank, as written."""
Status = Literal["read", "doubtful", "unread", "blank", "empty", "people"]

_ROLES_WITH_NAMES = (*NAME_ROLES, "label", "vernacularName")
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
"""Ranks that are named by a binomial, but are not species."""
_TWO_NAMES = re.compile(r"[a-z] ?/ ?[A-Za-z]|[a-z] (?:or|[×x]) [A-Z]|[a-z] or [a-z]")


class Label(NamedTuple):
    """What one row says that its photo shows."""

    typed: str
    organisms: tuple[Organism, ...]
    status: Status
    unplaced: str = ""
    """A scientificName whose rank could not be determined."""


class LabelReader:
    """Reads one table's labels. A lone word is a genus if any binomial there begins with it."""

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
        typed, parts = _as_typed(cells), _parts(cells, _ROLES_WITH_NAMES)
        is_empty = is_ticked(cells["empty"]) or any(
            means_empty(p) or means_vehicle(p) for p in parts
        )
        qualifier = (
            f"{cells['identificationQualifier']} {_AGGREGATES.get(cells['taxonRank'].lower(), '')}"
        )
        below = cells["infraspecificEpithet"]
        read = [self._read_organism(each, qualifier, below) for each in _each_organism(cells)]
        named = [one for one in read if one.organisms] or read[:1]
        organisms = tuple(organism for one in named for organism in one.organisms)
        if shows_people(cells) or any(read_lineage(o)["genus"].value == "Homo" for o in organisms):
            return Label(typed or "people", organisms or (_HUMAN,), "people")
        if is_empty and not organisms:
            return Label(typed or "empty", (), "empty")
        if len(read) > 1 and any(one.status == "unread" and not one.organisms for one in read):
            return Label(typed, (), "unread")  # The readable names alone would be incomplete.
        worst = min(named, key=lambda one: one.status == "read")
        return Label(typed, organisms, worst.status, worst.unplaced)

    def _read_organism(self, cells: Mapping[str, str], qualifier: str, subspecies: str) -> Label:
        """Read the label of one organism."""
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
                doubt = "?" if "?" in name else ""
                names[rank] = name if rank == "species" else _first_word(name) + doubt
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
        """Whether the species column holds a bare genus, or a name such as a tribe's."""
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
    """The finest name in a row as it was typed, with the genus before a bare epithet."""
    genus, species = cells["genus"], cells["species"] or cells["specificEpithet"]
    if species:
        return species if species.startswith(genus) else f"{genus} {species}"
    given = [cells["scientificName"], *map(cells.get, reversed(ALL_RANKS)), cells["vernacularName"]]
    return next(filter(None, given), "")


def _each_organism(cells: Mapping[str, str]) -> list[dict[str, str]]:
    """Split a row's cells by organism. A column with a single name applies to every organism."""
    lists = {role: BETWEEN_NAMES.split(cells[role]) for role in NAME_ROLES}
    count = max(map(len, lists.values()))
    organisms = [dict.fromkeys(NAME_ROLES, "") for _ in range(count)]
    for role, names in lists.items():
        if len(names) not in (1, count):
            continue
        for organism, name in zip(organisms, cycle(names)):
            if not (means_empty(name) or means_vehicle(name)):
                organism[role] = name
    return organisms


def _species_cell(names: Organism, name: str, subspecies: str) -> str:
    """Choose the species from the species column or from `name`, the row's scientificName.

    The species column wins, unless it holds a common name, or the wild form of a domestic animal
    that the scientificName or the subspecies identifies.
    """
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

    A doubt about a subspecies or a variety does not affect the species.
    """
    is_doubt = _DOUBT.search(qualifier) or re.search(r"\b(?:aff|nr|near)\b", qualifier)
    finest = next((rank for rank in reversed(ALL_RANKS) if names[rank]), None)
    if not (is_doubt and finest) or any(map(BELOW_SPECIES.fullmatch, qualifier.split())):
        return names
    return {**names, finest: f"{names[finest]}?"}


def _without_doubts(names: Organism) -> Organism:
    """Cut the lineage above the first name with cf., agg., a question mark or an alternative."""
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
