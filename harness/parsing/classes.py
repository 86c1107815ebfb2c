"""Answer formats for benchmarks with a list of classes. A readout then finds the classes' ids."""

import re
from collections.abc import Mapping

import msgspec

from ..core import Field
from ..taxa import ABSTAINED, INVALID, WHOLE_REPLY_UNKNOWN
from .format import DECLINES, AnswerFormat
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
    are_fractions = any("." in m[2] for m in found) and all(
        float(m[2]) <= 1 and not m[3] for m in found
    )
    scale = 1 if are_fractions else 100
    return {
        "scores": Field("answered", tuple((m[1].strip("| "), float(m[2]) / scale) for m in found))
    }


def _parse_submitted(text: str) -> dict[str, Field]:
    value = msgspec.json.decode(text, type=str | tuple[str | tuple[str, float], ...])
    return {"class": Field("answered", value)}


def _any_line(levels: Mapping[str, str]) -> str:
    return r" ?[A-Za-z0-9][A-Za-z0-9 .,'()-]{0,80}"


NAME = AnswerFormat(("name",), _parse_name, _any_line, lambda levels: 6)
SPECIES = AnswerFormat(
    ("species",),
    lambda text: {"species": parse_lineage(text)["species"]},
    lambda levels: f" ?Species: (Unknown|{_BINOMIAL})",
    lambda levels: 10,
)
SPECIES_LIST = AnswerFormat(
    ("species",),
    _parse_species_list,
    lambda levels: rf" ?(None|Species: {_BINOMIAL}(\nSpecies: {_BINOMIAL}){{0,29}})",
    lambda levels: 150,
)
SCORES = AnswerFormat(
    ("scores",),
    _parse_scores,
    lambda levels: rf" ?(None|({_BINOMIAL}: (100|[1-9]?[0-9])\n){{1,10}})",
    lambda levels: 40,
)
SUBMITTED = AnswerFormat(("class",), _parse_submitted, _any_line, lambda levels: 0)
"""A row of a submission file, as the JSON that a run's journal keeps of it."""
