"""Find names in running text, from a model that reasons aloud or ignores the requested format."""

import re
from collections.abc import Iterator
from functools import cache

from ..core import ABSTAINED, Field
from ..taxa.domestic import domestic_form
from ..taxa.english import (
    could_be_genus,
    has_latin_ending,
    is_common_name,
    latin_score,
    word_latin_score,
)
from ..taxa.names import is_latin, read_name, scientific_forms
from ..taxa.ranks import ANY_RANK, Ranks, ending_pattern, ranks_above
from ..taxa.vocabulary import WHOLE_REPLY_UNKNOWN
from . import cues
from .class_index import ClassIndex
from .passage import Passage
from .weighing import Mention, Weight

_SOME_RANKS = rf"((?:{ANY_RANK})(?:(?:,| or| and) (?:{ANY_RANK})){{0,3}})"
_LEFT_OPEN = re.compile(
    r"(?:cannot|can't|unable to|not possible to) (?:\w+ly )?(?:determine|identify|tell|name)"
    rf" (?:its |the )?(?:exact |specific )?{_SOME_RANKS}"
    rf"|\b{_SOME_RANKS} (?:(?:is|are|remains?) (?:unknown|uncertain|unclear|undetermined)"
    r"|(?:cannot|can't) be (?:\w+ly )?(?:determined|identified))",
    re.IGNORECASE,
)
_PAIR = re.compile(
    r"(?<![\w'-])(?=((?:[A-ZÆŒ][a-zæœë]{1,30}|[A-Z]\.)(?: \([A-Z][a-z]{2,30}\))?(?: cf\.)?"
    r" (?:× ?|x )?(?:[dlmo]')?[a-zæœë][a-zæœë-]{1,40})(?![\w'\ufffd]))"
)
_THIRD_EPITHET = re.compile(r" (?:(?:subsp|ssp|var|f|forma)\.? )?([a-z]+)")
_OPENS_UNKNOWN = re.compile(r"Unknown(?=(?:\.| [-–—]) \w)")
_SHORT_LINE = 120
_HOST = re.compile(
    r"\b(?:(?:host|prey|predator|food)(?: plant| species)?(?: is|:)?"
    r"|visit\w*|pollinat\w*|eating|feed\w*|prey\w*|on)(?: [\w-]+){0,4} [(\"]?\Z",
    re.IGNORECASE,
)
_TURN = re.compile(r",|\b(?:but|so|because|it is|this is)\b", re.IGNORECASE)
_GIVEN = re.compile(
    r"^(?:[\w ,]{0,30}(?:answer|identification)(?: is)?:? )?(.+)", re.IGNORECASE | re.MULTILINE
)


def short_lines(passage: Passage) -> Iterator[tuple[int, str]]:
    """The start and the text of each short line, without a label such as "Answer:"."""
    lines = _GIVEN.finditer(passage.text)
    return ((line.start(1), line[1]) for line in lines if len(line[1]) <= _SHORT_LINE)


def unknowns(passage: Passage) -> Iterator[Mention]:
    """Mentions of the lines that say only Unknown. "Unknown error" is not one."""
    if opening := _OPENS_UNKNOWN.match(passage.text):
        yield Mention(ABSTAINED, *opening.span(), Weight.ALONE)
    for start, line in short_lines(passage):
        if WHOLE_REPLY_UNKNOWN.fullmatch(line.strip('"')):
            is_bare = len(line.split()) == 1 or len(passage.lines) == 1
            weight = Weight.ALONE if is_bare else Weight.MENTIONED
            yield Mention(ABSTAINED, start, start + len(line), weight, needs_marking=not is_bare)


@cache
def _rank_in_prose(ranks: Ranks) -> re.Pattern[str]:
    return re.compile(
        rf"\b(?i:({'|'.join(ranks_above('species', ranks))}))"
        r"(?: is| should be| must be)?(?: most)?(?: likely| probably| actually)? "
        rf"([A-Z][a-z]{{1,30}})\b|\b([A-Z][a-z]{{1,30}}{ending_pattern('family')}) (family)\b"
    )


def ranks_in_prose(passage: Passage, ranks: Ranks) -> Iterator[tuple[str, Mention]]:
    """Find phrases such as "in the family Apidae" and "the genus is unknown"."""
    for found in _rank_in_prose(ranks).finditer(passage.text):
        rank, name = (found[1] or found[4]).casefold(), found[2] or found[3]
        field = read_name(name, rank).field
        if field == ABSTAINED or (field.value and _is_believable(field.value, rank)):
            yield rank, Mention(field, found.start(), found.end())


def ranks_left_open(passage: Passage) -> set[str]:
    """The ranks that the reply says it cannot determine."""
    said = " ".join(found[0].lower() for found in _LEFT_OPEN.finditer(passage.text))
    return set(re.findall(ANY_RANK, said))


def species_in_prose(passage: Passage, classes: ClassIndex) -> list[Mention]:
    """Find binomials and class names. The less Latin two words look, the more context they need."""
    found = {
        start: Mention(Field("answered", name_among(classes, id)), start, end)
        for id, start, end in classes.find(passage.text)
    }
    genera: dict[str, str] = {}
    for pair in _PAIR.finditer(passage.text):
        start, end = pair.span(1)
        genus, *_, epithet = pair[1].split()
        written = f"{genera.get(genus, genus)}{pair[1][len(genus) :]}"
        if start in found or (genus.endswith(".") and genus not in genera):
            continue
        third = _THIRD_EPITHET.match(passage.text, end)
        if third and domestic_form(f"{written} {third[1]}"):
            written, end = f"{written} {third[1]}", third.end()
        elif not _is_binomial(passage, written.split()[0], epithet.lstrip("×"), start, end):
            continue
        if " " in ((field := read_name(written, "species").field).value or ""):
            genera[f"{genus[0]}."] = field.value.split()[0]
            found[start] = Mention(field, start, end)
    return list(found.values())


def name_among(classes: ClassIndex, id: str) -> str:
    """The shortest form of a class's name that still identifies the class."""
    name = classes.name_of(id)
    return next((form for form in scientific_forms(name) if classes.named(form) == id), name)


def is_host(passage: Passage, mention: Mention) -> bool:
    """Whether a mention names what the subject sits or feeds on, and not the subject."""
    return bool(_HOST.search(_TURN.split(passage.before(mention.start))[-1]))


def _is_believable(name: str, rank: str) -> bool:
    return is_latin(name, rank) or (could_be_genus(name) and not is_common_name(name))


def _is_binomial(passage: Passage, genus: str, epithet: str, start: int, end: int) -> bool:
    if (score := latin_score(genus, epithet)) < -1:
        return False
    if f"{genus} {epithet}" in passage.italics:
        return True
    opening, closing = passage.text[max(0, start - 2) : start].strip(), passage.text[end : end + 1]
    if opening.endswith("(") and closing in (")", ","):
        return score >= 0 or could_be_genus(genus)
    before = passage.before(start)
    if any(cue.search(before) for cue in (cues.FINAL, cues.MARKED, cues.FAVOURED)):
        return score >= 0 or could_be_genus(genus)
    if cues.ASSERTED.search(before) and has_latin_ending(epithet):
        return score >= 1
    return could_be_genus(genus) and word_latin_score(epithet) >= 1
