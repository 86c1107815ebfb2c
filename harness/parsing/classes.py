"""Answer formats for benchmarks with a list of classes. A readout then finds the classes' ids."""

import dataclasses
import re
from collections.abc import Iterator

import msgspec

from ..core import (
    CLASS_SCORES,
    CLASS_SET,
    INVALID,
    ONE_CLASS,
    UNLISTED,
    Answer,
    Field,
    sorted_class_ids,
)
from ..prompting.switches import Switches
from ..taxa.empty_photos import means_empty
from ..taxa.lineage import one_or_several
from . import cues, schemas
from .class_index import ClassIndex
from .format import AnswerFormat, AsClasses
from .lineage import confidence_pattern, confidence_request, parse_lineage
from .organisms import parse_organisms
from .passage import Passage
from .prose import short_lines, unknowns
from .unwrapping import BETWEEN_ENTRIES
from .weighing import NOTHING_FOUND, Mention, Weight, select_answer, select_list

_BINOMIAL = "[A-Z][a-z]{2,24} [a-z]{3,24}"
_LONGEST_NAME = 500
_GIVEN_NAME = re.compile(r"\b(?:answer|identification)(?::| is:?)\s\"?([^\n.,;\"]{1,80})", re.I)
_HEADS_LINE = re.compile(r" ?[:(–—-]|[.,] ")
_BETWEEN_CLASSES = re.compile(r"(?:[^\w/?]|\d|\b(?:and|an?)\b)*", re.IGNORECASE)
_SCORED = re.compile(
    r"(?<![^\n\"{,;:])(?P<name>[^\n\"{},;:]{2,120}?)[\" :=|,–(-]{1,6}"
    r"(?:(?:score|confidence|probability)\W{1,3})?"
    r"(?P<number>\d{1,3}(?:\.\d{1,9})?) ?(?:(?P<percent>%)|/ ?100\b)?[ ).|]{0,4}"
    r"(?:[,;}]|(?:[-–(](?!\d)[^\n]*)?$)",
    re.MULTILINE,
)
_KEYED_SCORE = re.compile(
    r"^(?:species|(?:scientific )?name): (?P<name>.{2,120})\n(?:score|confidence|probability): "
    rf"(?P<number>\d{{1,3}}(?:\.\d{{1,9}})?)(?P<percent>%)?$(?=\n{BETWEEN_ENTRIES})",
    re.MULTILINE | re.IGNORECASE,
)
_NAME_AND_SCORE = {"name": schemas.text("A binomial"), "score": schemas.whole_number("0 to 100")}
_NOTHING = re.compile(r"(?:(?:scores: )?none|no birds?(?: \w+){0,6})\W*", re.IGNORECASE)


def _parse_name(passage: Passage, classes: ClassIndex) -> Answer:
    """The name of the class that a reply gives or, if it gives no class, what it says instead."""
    mentions = list(_classes_named(passage, classes))
    named = {place for mention in mentions for place in range(mention.start, mention.end)}
    others = [*unknowns(passage), *_given_names(passage, classes)]
    for mention in others:
        if named.isdisjoint(places := range(mention.start, mention.end)):
            mentions.append(mention)
            named.update(places)
    field, rule, _ = select_answer(passage, mentions)
    is_excuse = cues.DECLINES.search(passage.text) or cues.CANNOT_TELL.search(passage.text)
    if rule == NOTHING_FOUND and not (mentions or is_excuse or not passage.text):
        first = next((line for _, line in short_lines(passage)), passage.text[:_LONGEST_NAME])
        field, rule = Field("answered", first), "first line"
    return Answer({"name": field}, rule)


def _parse_names(passage: Passage, classes: ClassIndex) -> Answer:
    """Several classes where a reply lists them, and otherwise the one that it means."""
    kept, rule = select_list(passage, _classes_listed(passage, classes))
    named = one_or_several(m.field.value for m in kept if not means_empty(m.field.value))
    if isinstance(named, tuple):
        return Answer({"name": Field("answered", named)}, rule)
    return _parse_name(passage, classes)


def _classes_listed(passage: Passage, classes: ClassIndex) -> Iterator[Mention]:
    """The classes on each line that holds nothing else. "Fox or deer" is not a list."""
    for start, line in short_lines(passage):
        found = list(classes.find(line))
        edges = [0, *(edge for one in found for edge in (one.start, one.end)), len(line)]
        gaps = (line[left:right] for left, right in zip(edges[::2], edges[1::2], strict=True))
        if all(map(_BETWEEN_CLASSES.fullmatch, gaps)):
            for id, first, last in found:
                field = Field("answered", classes.name_of(id))
                yield Mention(field, start + first, start + last, Weight.ALONE)


def _classes_named(passage: Passage, classes: ClassIndex) -> Iterator[Mention]:
    for id, start, end in classes.find(passage.text):
        weight = Weight.MENTIONED
        if passage.is_whole_line(start, end):
            weight = Weight.ALONE
        elif passage.starts_line(start) and _HEADS_LINE.match(passage.text, end):
            weight = Weight.LEADING
        yield Mention(Field("answered", classes.name_of(id)), start, end, weight)


def _given_names(passage: Passage, classes: ClassIndex) -> Iterator[Mention]:
    """The text that a reply marks as its answer, where that text is not one of the classes."""
    for found in _GIVEN_NAME.finditer(passage.text):
        sentence = re.split(r"\. |\(not ", passage.after(found.start(1)))[0]
        if len(found[1].split()) <= 4 and not any(classes.find(sentence)):
            yield Mention(Field("answered", found[1].strip()), *found.span(1), needs_marking=True)


def _parse_species(passage: Passage, classes: ClassIndex) -> Answer:
    lineage = parse_lineage(passage, classes)
    return Answer({"species": lineage.fields["species"]}, lineage.rule)


def _parse_species_list(passage: Passage, classes: ClassIndex) -> Answer:
    found = parse_organisms(passage, classes)
    species = found.fields["species"]
    named_none = found.fields["organisms"].value and not species.value
    return Answer({"species": Field("answered", ()) if named_none else species}, found.rule)


def _parse_scores(passage: Passage, classes: ClassIndex) -> Answer:
    """Read names with scores from 0 to 100. If all the scores are fractions, the scale
    is 0 to 1.
    """
    found = list(_KEYED_SCORE.finditer(passage.text)) or list(_SCORED.finditer(passage.text))
    by_place = {one.start("number"): one for one in found if float(one["number"]) <= 100}
    entries = (Mention(Field("answered", at), at, at, Weight.LABELLED) for at in by_place)
    kept, rule = select_list(passage, entries)
    if not (scored := [by_place[mention.start] for mention in kept]):
        if any(_NOTHING.fullmatch(line) for _, line in short_lines(passage)):
            return Answer({"scores": Field("answered", ())}, "empty list")
        return Answer({"scores": INVALID}, rule)
    scored = [one for one in scored if any(classes.find(one["name"]))] or scored
    are_small = all(float(one["number"]) <= 1 and not one["percent"] for one in scored)
    scale = 1 if are_small and any("." in one["number"] for one in scored) else 100
    latest = {_scored_name(one["name"], classes): float(one["number"]) / scale for one in scored}
    return Answer({"scores": Field("answered", tuple(latest.items()))}, rule)


def _scored_name(words: str, classes: ClassIndex) -> str:
    """The one class that the words before a score name, or else the words themselves."""
    ids = {found.id for found in classes.find(words)}
    return classes.name_of(ids.pop()) if len(ids) == 1 else words.strip("| ")


def _parse_submitted(passage: Passage, classes: ClassIndex) -> Answer:
    value = msgspec.json.decode(passage.reply, type=str | tuple[str | tuple[str, float], ...])
    return Answer({"class": Field("answered", value)}, "submitted")


def _match_name(said: Field, index: ClassIndex) -> Field:
    if said.status == "abstained" and (unknown := index.named("Unknown")) != UNLISTED:
        return Field("answered", unknown)
    if isinstance(said.value, tuple):
        return Field("answered", one_or_several(map(index.named, said.value)))
    return _match_species(said, index)


def _match_species(said: Field, index: ClassIndex) -> Field:
    return said if said.value is None else Field("answered", index.named(said.value))


def _match_list(said: Field, index: ClassIndex) -> Field:
    if said.value is None:
        return said
    return Field("answered", sorted_class_ids({*map(index.named, said.value)} - {UNLISTED}))


def _match_scores(said: Field, index: ClassIndex) -> Field:
    if said.value is None:
        return said
    scored = ((index.named(name), score) for name, score in said.value if score)
    return Field("answered", tuple(sorted(pair for pair in scored if pair[0] != UNLISTED)))


def _name_pattern(switches: Switches) -> str:
    if not (switches.stated_confidence or switches.allows_several):
        return r" ?[A-Za-z0-9][A-Za-z0-9 .,'()-]{0,80}"
    one = "[A-Za-z0-9][A-Za-z0-9 .,'-]{0,80}" + confidence_pattern(switches)
    return rf" ?{one}(\n{one}){{0,3}}" if switches.allows_several else f" ?{one}"


def _name_schema(switches: Switches) -> dict[str, schemas.Schema]:
    names = "one class, or of several with ; between" if switches.allows_several else "one class"
    confidence = confidence_request(switches)
    return {"answer": schemas.text(f"The name of {names}, or Unknown{confidence}")}


NAME: AnswerFormat = AnswerFormat(
    "name",
    "a name",
    ("name",),
    _parse_name,
    pattern=_name_pattern,
    schema=_name_schema,
    typical_tokens=lambda switches: 6,
    voting="nested",
    as_classes=AsClasses(ONE_CLASS, _match_name, "{}"),
    for_task=lambda ranks, switches: _NAMES if switches.allows_several else NAME,
)
_NAMES: AnswerFormat = dataclasses.replace(NAME, parse=_parse_names)
SPECIES = AnswerFormat(
    "species",
    "a species",
    ("species",),
    _parse_species,
    pattern=lambda switches: f" ?Species: (Unknown|{_BINOMIAL})",
    schema=lambda switches: {"species": schemas.text("The binomial, or Unknown")},
    typical_tokens=lambda switches: 10,
    voting="nested",
    as_classes=AsClasses(ONE_CLASS, _match_species, "Species: {}"),
)
SPECIES_LIST = AnswerFormat(
    "species-list",
    "a list of species",
    ("species",),
    _parse_species_list,
    pattern=lambda switches: rf" ?(None|Species: {_BINOMIAL}(\nSpecies: {_BINOMIAL}){{0,29}})",
    schema=lambda switches: {"species": schemas.list_of(schemas.text("A binomial"))},
    typical_tokens=lambda switches: 150,
    as_classes=AsClasses(CLASS_SET, _match_list, "Species: {}"),
)
SCORES = AnswerFormat(
    "scores",
    "names with scores",
    ("scores",),
    _parse_scores,
    pattern=lambda switches: rf" ?(None|({_BINOMIAL}: (100|[1-9]?[0-9])\n){{1,10}})",
    schema=lambda switches: {"scores": schemas.list_of(schemas.object_of(_NAME_AND_SCORE))},
    typical_tokens=lambda switches: 40,
    as_classes=AsClasses(CLASS_SCORES, _match_scores, "{}: 100"),
)
SUBMITTED = AnswerFormat(
    "submitted",
    "a row of a file",
    ("class",),
    _parse_submitted,
    pattern=NAME.pattern,
    schema=NAME.schema,
    typical_tokens=NAME.typical_tokens,
    from_file=True,
)
"""A row of a submission file, as the JSON that a run's journal keeps of it."""
PARTS = [NAME, SPECIES, SPECIES_LIST, SCORES, SUBMITTED]
