"""Answer formats for benchmarks with a list of classes. A readout then finds the classes' ids."""

import re

import msgspec

from ..core import CLASS_SCORES, CLASS_SET, ONE_CLASS, UNLISTED, Field, in_order
from ..taxa.names import ABSTAINED, INVALID
from ..taxa.vocabulary import WHOLE_REPLY_UNKNOWN
from .class_index import ClassIndex
from .format import DECLINES, AnswerFormat, AsClasses
from .layouts import plain_lines
from .lineage import parse_lineage
from .organisms import parse_organisms

_BINOMIAL = "[A-Z][a-z]{2,24} [a-z]{3,24}"
_LONGEST_NAME = 500
_SCORED = re.compile(r"(.{2,120}?)[ :=|,–(-]+(\d{1,3}(?:\.\d+)?) ?(%?)[ ).,|]*(?:[-–(].*)?")
_NOTHING = re.compile(r"(?:none|no birds?(?: \w+){0,6})\W*", re.IGNORECASE)


def _parse_name(text: str) -> dict[str, Field]:
    lines = plain_lines(text)
    if not lines or DECLINES.search(text):
        return {"name": INVALID}
    if WHOLE_REPLY_UNKNOWN.fullmatch(lines[0]):
        return {"name": ABSTAINED}
    return {"name": Field("answered", "\n".join(lines)[:_LONGEST_NAME])}


def _parse_species_list(text: str) -> dict[str, Field]:
    found = parse_organisms(text)
    named_none = found["organisms"].value and not found["species"].value
    return {"species": Field("answered", ()) if named_none else found["species"]}


def _parse_scores(text: str) -> dict[str, Field]:
    """Lines of a name and a figure up to 100. Fractions alone are taken to run up to 1."""
    bare = re.sub(r'[{}"]|(?<=\d) ?/ ?100\b', "", text)
    lines = plain_lines(re.sub(r"(?<=[\d%)])[,;] ", "\n", bare))
    found = [m for line in lines if (m := _SCORED.fullmatch(line)) and float(m[2]) <= 100]
    if not found:
        is_empty = any(map(_NOTHING.fullmatch, lines))
        return {"scores": Field("answered", ()) if is_empty else INVALID}
    are_small = all(float(m[2]) <= 1 and not m[3] for m in found)
    scale = 1 if are_small and any("." in m[2] for m in found) else 100
    scores = tuple((m[1].strip("| "), float(m[2]) / scale) for m in found)
    return {"scores": Field("answered", scores)}


def _parse_submitted(text: str) -> dict[str, Field]:
    value = msgspec.json.decode(text, type=str | tuple[str | tuple[str, float], ...])
    return {"class": Field("answered", value)}


def _match_name(said: Field, index: ClassIndex) -> Field:
    """By the first line that names a class, since an explanation may follow."""
    if said.status == "abstained" and (unknown := index.named("Unknown")) != UNLISTED:
        return Field("answered", unknown)
    if said.value is None:
        return said
    in_lines = map(index.within, said.value.splitlines())
    found = next((id for id in in_lines if id != UNLISTED), UNLISTED)
    return Field("answered", found) if found else INVALID


def _match_species(said: Field, index: ClassIndex) -> Field:
    return said if said.value is None else Field("answered", index.named(said.value))


def _match_list(said: Field, index: ClassIndex) -> Field:
    if said.value is None:
        return said
    return Field("answered", in_order({*map(index.named, said.value)} - {UNLISTED}))


def _match_scores(said: Field, index: ClassIndex) -> Field:
    if said.value is None:
        return said
    scored = sorted((id, p) for name, p in said.value if (id := index.within(name)) and p)
    return Field("answered", tuple({id: p for id, p in scored if id != UNLISTED}.items()))


NAME = AnswerFormat(
    "name",
    "a name",
    ("name",),
    _parse_name,
    pattern=lambda switches: r" ?[A-Za-z0-9][A-Za-z0-9 .,'()-]{0,80}",
    typical_tokens=lambda switches: 6,
    voting="nested",
    as_classes=AsClasses(ONE_CLASS, _match_name),
)
SPECIES = AnswerFormat(
    "species",
    "a species",
    ("species",),
    lambda text: {"species": parse_lineage(text)["species"]},
    pattern=lambda switches: f" ?Species: (Unknown|{_BINOMIAL})",
    typical_tokens=lambda switches: 10,
    voting="nested",
    as_classes=AsClasses(ONE_CLASS, _match_species),
)
SPECIES_LIST = AnswerFormat(
    "species-list",
    "a list of species",
    ("species",),
    _parse_species_list,
    pattern=lambda switches: rf" ?(None|Species: {_BINOMIAL}(\nSpecies: {_BINOMIAL}){{0,29}})",
    typical_tokens=lambda switches: 150,
    as_classes=AsClasses(CLASS_SET, _match_list),
)
SCORES = AnswerFormat(
    "scores",
    "names with scores",
    ("scores",),
    _parse_scores,
    pattern=lambda switches: rf" ?(None|({_BINOMIAL}: (100|[1-9]?[0-9])\n){{1,10}})",
    typical_tokens=lambda switches: 40,
    as_classes=AsClasses(CLASS_SCORES, _match_scores),
)
SUBMITTED = AnswerFormat(
    "submitted",
    "a row of a file",
    ("class",),
    _parse_submitted,
    pattern=NAME.pattern,
    typical_tokens=NAME.typical_tokens,
    from_file=True,
)
"""A row of a submission file, as the JSON that a run's journal keeps of it."""
PARTS = [NAME, SPECIES, SPECIES_LIST, SCORES, SUBMITTED]
