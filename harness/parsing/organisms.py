"""The answer format of a list of organisms."""

import json
import re
from collections.abc import Iterator, Mapping
from typing import Any

from ..core import Field
from ..prompting.switches import Switches
from ..taxa.lineage import read_lineage
from ..taxa.names import ABSTAINED, INVALID, is_latin, looks_like_binomial, read_name
from ..taxa.ranks import RANKS
from .format import AnswerFormat
from .layouts import from_labels, from_tables, json_objects, plain_lines
from .lineage import name_pattern, parse_lineage
from .prose import from_prose

Organism = dict[str, Field]

_MOST_LINES = 500
_NOTHING = re.compile(r"(?:none|\[\s*\]|no (?:organisms?|animals?)(?: \w+){0,5})\W*", re.IGNORECASE)
_BETWEEN_NAMES = re.compile(r"(?:[;,|]| (?:and|&|on) )(?![^(]*\))")
_QUOTED_LIST = re.compile(r"\[\s*((?:[\"'][^\"'\n]*[\"']\s*,?\s*)+)\]")


def parse_organisms(text: str) -> dict[str, Field]:
    """`organisms` holds each one's names by rank, and each rank's field the set of its names."""
    organisms = _listed(text)
    if not organisms:
        nothing = _NOTHING.fullmatch(" ".join(plain_lines(text)))
        unknown = parse_lineage(text)["species"] == ABSTAINED
        field = Field("answered", ()) if nothing else ABSTAINED if unknown else INVALID
        return dict.fromkeys(ORGANISMS.fields, field)
    named = [tuple(organism[rank].value or "" for rank in RANKS) for organism in organisms]
    # A species listed twice is one; two organisms that are not named to species may differ.
    distinct = [*{names for names in named if names[-1]}, *(n for n in named if not n[-1])]
    fields = {"organisms": Field("answered", tuple(sorted(distinct)))}
    for rank in RANKS:
        if names := {organism[rank].value for organism in organisms} - {None}:
            fields[rank] = Field("answered", tuple(sorted(names)))
        else:
            fields[rank] = ABSTAINED if any(o[rank] == ABSTAINED for o in organisms) else INVALID
    return fields


def _listed(text: str) -> list[Organism]:
    lines = plain_lines(text)[:_MOST_LINES]
    if found := _read_entries(_json_entries(text)):
        return found
    if found := _read_entries(_labelled_entries(lines)):
        lines = [line for line in lines if ":" not in line and "|" not in line]
    elif quoted := _QUOTED_LIST.search(text):
        lines = re.findall(r"[\"']([^\"']+)[\"']", quoted[1])
    mentioned = [] if found else [name for rank, name in from_prose(text) if rank == "species"]
    more = [organism for line in lines for organism in _from_line(line)]
    for organism in more + [parse_lineage(f"Species: {name}") for name in mentioned if " " in name]:
        name = organism["species"].value
        if name is None or all(name != other["species"].value for other in found):
            found.append(organism)
    return found


def _read_entries(entries: Iterator[str]) -> list[Organism]:
    """Beside named organisms, one that is Unknown at every rank still counts as an organism."""
    read = [o for o in map(parse_lineage, entries) if set(o.values()) != {INVALID}]
    return read if any(field.value for o in read for field in o.values()) else []


def _json_entries(text: str) -> Iterator[str]:
    for found in json_objects(text):
        for entry in next((value for value in found.values() if isinstance(value, list)), [found]):
            if isinstance(entry, dict):
                keyed = {re.sub("[ _]", "", key.lower()): value for key, value in entry.items()}
                name = keyed.get("scientificname") or keyed.get("name")
                yield json.dumps(({"species": name} if name else {}) | keyed)


def _labelled_entries(lines: list[str]) -> Iterator[str]:
    """A rank that is named again begins the next organism."""
    entry: dict[str, str] = {}
    for rank, phrase in list(from_tables(lines)) or from_labels(lines):
        if rank in entry and phrase:
            yield _as_lines(entry)
            entry = {}
        if phrase:  # Not the end of "Here are the species:".
            entry[rank] = phrase
    if len(entry) > 1 or not _BETWEEN_NAMES.search("".join(entry.values())):
        yield _as_lines(entry)


def _as_lines(entry: dict[str, str]) -> str:
    return "\n".join(f"{rank}: {phrase}" for rank, phrase in entry.items())


def _from_line(line: str) -> Iterator[Organism]:
    """A chain from order downwards, or bare scientific names."""
    if (chain := parse_lineage(line))["family"].value and chain["order"].value:
        yield chain
        return
    for phrase in _BETWEEN_NAMES.split(re.sub(r"^[\w ]{0,30}: (?=[A-Z])", "", line)):
        phrase = phrase.strip().removeprefix("and ")
        species = read_name(phrase, "species")
        name, word = species.field.value or "", phrase.split(" ")[0].rstrip(".")
        if species.exact and " " in name and _could_be_binomial(name, phrase):
            yield parse_lineage(f"Species: {name}")
        elif word.istitle() and (species.field == ABSTAINED or word == phrase.rstrip(".")):
            rank = next((r for r in ("family", "order", "genus") if is_latin(word, r)), None)
            if (
                rank
                and (organism := parse_lineage(f"{rank}: {word}\nSpecies: Unknown"))[rank].value
            ):
                yield organism


def _could_be_binomial(name: str, phrase: str) -> bool:
    genus, epithet = name.split()
    return name in phrase and looks_like_binomial(genus, epithet, italic=True)


def _pattern(switches: Switches) -> str:
    line = "; ".join(f"{rank.title()}: {name_pattern(rank)}" for rank in RANKS)
    return rf" ?{line}(\n{line}){{0,4}}"


def _expected(labels: Mapping[str, Any]) -> dict[str, Any]:
    lineages = [read_lineage(organism) for organism in labels.get("organisms", ())]
    return {rank: sorted({one[rank].value for one in lineages} - {None}) for rank in RANKS}


ORGANISMS = AnswerFormat(
    "organisms",
    "a list of organisms",
    (*RANKS, "organisms"),
    parse_organisms,
    _pattern,
    typical_tokens=lambda switches: 60,
    expected=_expected,
)
PARTS = [ORGANISMS]
