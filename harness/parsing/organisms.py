"""The answer format of a list of organisms."""

import re
from collections.abc import Iterator, Mapping
from functools import cache, partial
from typing import Any

from ..core import ABSTAINED, INVALID, Answer, Field
from ..prompting.switches import Switches
from ..taxa.english import latin_score
from ..taxa.lineage import Lineage, lineage_from, read_lineage
from ..taxa.names import is_latin, read_name
from ..taxa.ranks import RANKS, Ranks, ranks_above, with_default_ranks
from ..taxa.species import Reading
from . import schemas
from .class_index import ClassIndex
from .format import AnswerFormat
from .layouts import Claim, from_bare_names, from_labels, from_tables
from .lineage import lineage_schema, name_pattern
from .passage import Passage
from .prose import species_in_prose, unknowns
from .species import listed_species, read_bare_species, read_species_among
from .unwrapping import BETWEEN_ENTRIES
from .weighing import NOTHING_FOUND, Mention, Weight, select_list

_NOTHING = re.compile(
    r"(?:[\w ]{0,20}: )?(?:none|\[\s*\]|no (?:organism|animal|plant|specie)s?(?: \w+){0,5})\W*",
    re.IGNORECASE,
)
_FRAGMENT = re.compile(r"(?:\((?:[^()]|\([^()]{0,100}\)){0,200}+\)|(?! (?:and|&|on) )[^;,|\[\]])+")
_LEADING = re.compile(r"(?:[\w ]{0,30}: (?=[\"'\[A-Z×])|(?:and|&|on) |[ \"']+)*")


def parse_organisms(passage: Passage, classes: ClassIndex, ranks: Ranks = RANKS) -> Answer:
    """Parse a list of organisms.

    The field `organisms` holds each organism's names by rank, and each rank's field holds all the
    names at that rank.
    """
    read = with_default_ranks(ranks)
    kept, rule = select_list(passage, _mentions(passage, classes, read))
    organisms: list[tuple[Field, ...]] = [mention.field.value for mention in kept]
    # Beside named organisms, one that is Unknown at every rank still counts as an organism.
    if not any(field.value for organism in organisms for field in organism):
        return _without_names(passage, ranks, abstains=bool(organisms))
    named = [tuple(field.value or "" for field in organism) for organism in organisms]
    # A species listed twice is one; two organisms that are not named to species may differ.
    by_species = {names[-1]: names for names in sorted(named) if names[-1]}
    distinct = [*by_species.values(), *(names for names in named if not names[-1])]
    as_asked = (tuple(names[read.index(rank)] for rank in ranks) for names in distinct)
    fields = {"organisms": Field("answered", tuple(sorted(as_asked)))}
    for rank in ranks:
        at_rank = [organism[read.index(rank)] for organism in organisms]
        if names := {field.value for field in at_rank} - {None}:
            fields[rank] = Field("answered", tuple(sorted(names)))
        else:
            fields[rank] = ABSTAINED if ABSTAINED in at_rank else INVALID
    return Answer(fields, rule)


def _without_names(passage: Passage, ranks: Ranks, *, abstains: bool) -> Answer:
    field, rule = INVALID, NOTHING_FOUND
    if any(_NOTHING.fullmatch(line) for _, line in passage.lines[:1] + passage.lines[-1:]):
        field, rule = Field("answered", ()), "empty list"
    elif abstains or any(unknowns(passage)):
        field, rule = ABSTAINED, "cannot tell"
    return Answer(dict.fromkeys((*ranks, "organisms"), field), rule)


def _mentions(passage: Passage, classes: ClassIndex, ranks: Ranks) -> list[Mention]:
    """Each organism's fields by rank, from labels, bare lines and prose."""
    claims = list(from_tables(passage.lines, ranks)) or list(from_labels(passage.lines, ranks))
    found = list(_from_claims(passage, claims, classes, ranks))
    taken = {claim.start for claim in claims}
    covered: set[int] = set()
    for start, line in passage.lines:
        places = range(start, start + len(line))
        if taken.isdisjoint(places):
            listed = list(_from_line(start, line, classes, ranks))
            found += listed
            covered.update(place for one in listed for place in range(one.start, one.end))
        else:
            covered.update(places)
    in_prose = (m for m in species_in_prose(passage, classes) if m.start not in covered)
    return found + [_as_organism(mention, ranks) for mention in in_prose]


def _as_organism(species: Mention, ranks: Ranks) -> Mention:
    return species._replace(field=_organism({"species": Reading(species.field)}, ranks))


def _organism(stated: Mapping[str, Reading], ranks: Ranks) -> Field:
    lineage: Lineage = lineage_from(stated, ranks)
    return Field("answered", tuple(lineage.values()))


def _from_claims(
    passage: Passage, claims: list[Claim], classes: ClassIndex, ranks: Ranks
) -> Iterator[Mention]:
    for entry in _entries(passage, claims):
        first, last = entry[0], entry[-1]
        if len(entry) == 1 and first.rank == "species":
            several = list(_from_line(first.start, first.phrase, classes, ranks))
            if len(several) > 1:
                yield from (one._replace(weight=Weight.LABELLED) for one in several)
                continue
        stated = {c.rank: read_name(c.phrase, c.rank) for c in entry if c.rank != "species"}
        for claim in (claim for claim in entry if claim.rank == "species"):
            genus = stated["genus"].field.value if "genus" in stated else None
            stated["species"] = read_species_among(claim.phrase, genus, classes)
        if set((organism := _organism(stated, ranks)).value) != {INVALID}:
            yield Mention(organism, first.start, last.start + len(last.phrase), Weight.LABELLED)


def _entries(passage: Passage, claims: list[Claim]) -> Iterator[list[Claim]]:
    """Group claims by organism. A repeated rank or a dividing line begins the next organism."""
    entry: list[Claim] = []
    for claim in (claim for claim in claims if claim.phrase):  # Not "Here are the species:".
        is_parted = entry and BETWEEN_ENTRIES in passage.text[entry[-1].start : claim.start].split()
        if is_parted or any(claim.rank == other.rank for other in entry):
            yield entry
            entry = []
        entry.append(claim)
    if entry:
        yield entry


def _from_line(start: int, line: str, classes: ClassIndex, ranks: Ranks) -> Iterator[Mention]:
    """The organisms on one line: a chain from order downwards, or bare scientific names."""
    chain = {c.rank: read_name(c.phrase, c.rank) for c in from_bare_names([(start, line)], ranks)}
    if len(chain) > 1:
        yield Mention(_organism(chain, ranks), start, start + len(line), Weight.ALONE)
        return
    for first, last in _name_spans(line, classes):
        phrase = line[first:last].strip("\"' ")
        if species := listed_species(start + first, phrase, classes):
            yield _as_organism(species, ranks)
        elif stated := _read_higher(phrase, classes):
            yield Mention(_organism(stated, ranks), start + first, start + last, Weight.ALONE)


def _name_spans(line: str, classes: ClassIndex) -> list[tuple[int, int]]:
    """Split a line into names, keeping authors with a name although commas and & join them."""
    spans: list[tuple[int, int]] = []
    is_cited = False
    for fragment in _FRAGMENT.finditer(line):
        leading = _LEADING.match(line, fragment.start(), fragment.end())
        start, end = leading.end() if leading else fragment.start(), fragment.end()
        species = read_bare_species(line[start:end].strip("\"' "), classes)
        is_author = is_cited and line[start : start + 1].isupper() and line[start - 2] in ",&"
        is_year = line[start:end].strip(" .)").isdecimal()
        if spans and (is_year or (is_author and not _is_surely_species(species))):
            spans[-1] = spans[-1][0], end
        else:
            spans.append((start, end))
            is_cited = bool(species and re.search(r" [^ ]*[A-Z][^()]*$", line[start:end][-80:]))
    return spans


def _is_surely_species(species: Field | None) -> bool:
    if species is None:
        return False
    genus, _, epithet = species.value.partition(" ")
    return len(epithet) > 3 or latin_score(genus, epithet) >= 3


def _read_higher(phrase: str, classes: ClassIndex) -> dict[str, Reading]:
    """Read a name above species, such as "Aphididae" or "Bellis sp."."""
    if any(classes.find(phrase)):
        return {}
    word = phrase.partition(" ")[0].rstrip(".")
    is_open = read_name(phrase, "species").field == ABSTAINED
    if not word.istitle() or not (is_open or word == phrase.rstrip(".")):
        return {}
    fitting = [rank for rank in ranks_above("species") if is_latin(word, rank)]
    if not fitting:
        return {}
    return {fitting[0]: read_name(word, fitting[0]), "species": Reading(ABSTAINED)}


def _pattern(ranks: Ranks, switches: Switches) -> str:
    line = "; ".join(f"{rank.title()}: {name_pattern(rank)}" for rank in ranks)
    return rf" ?{line}(\n{line}){{0,4}}"


def _expected(ranks: Ranks, labels: Mapping[str, Any]) -> dict[str, Any]:
    lineages = [read_lineage(organism, ranks) for organism in labels.get("organisms", ())]
    return {rank: sorted({one[rank].value for one in lineages} - {None}) for rank in ranks}


@cache
def _organisms_format(ranks: Ranks) -> AnswerFormat:
    return AnswerFormat(
        "organisms",
        "a list of organisms",
        (*ranks, "organisms"),
        partial(parse_organisms, ranks=ranks),
        partial(_pattern, ranks),
        schema=lambda switches: {
            "organisms": schemas.list_of(schemas.object_of(lineage_schema(ranks, Switches())))
        },
        typical_tokens=lambda switches: 15 * len(ranks),
        expected=partial(_expected, ranks),
        ranks=ranks,
        for_task=lambda others, switches: _organisms_format(others),
    )


ORGANISMS = _organisms_format(RANKS)
PARTS = [ORGANISMS]
