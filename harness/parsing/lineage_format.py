"""The lineage answer format: one organism or, where the prompt allows, none or several."""

import re
from functools import cache, partial

from ..core import Answer, Field
from ..prompting.switches import Switches
from ..taxa.empty_photos import means_empty
from ..taxa.lineage import EMPTY, one_or_several, read_labels
from ..taxa.ranks import RANKS, Ranks
from . import schemas
from .class_index import ClassIndex
from .format import AnswerFormat
from .lineage import claims_in, lineage_pattern, lineage_schema, parse_lineage
from .organisms import parse_organisms
from .passage import Passage
from .prose import short_lines

_NO_ORGANISM = re.compile(
    r"\b(?:no|not (?:see|show|contain|detect|find) an?y?|n't (?:see|show|contain|find) an?y?)"
    r" (?:visible |living |wild )?(?:animal|organism|wildlife|creature)s?\b"
    r"(?![^.\n]{0,30}\b(?:identif|determin|classif|nam(?:e|ing)|made out|discern|distinguish))"
    r"|\b(?:frame|image|photo\w*|picture|scene) (?:is|appears|looks|seems)(?: to be)?"
    r" (?:empty|blank)",
    re.IGNORECASE,
)
_ENDS_ON_EMPTY = re.compile(
    r"(?:^|\n|\banswer\W+)\W*empty[^\w\n]*(?:(?:[5-9]\d|100)(?:\.\d+)? ?%)?\W*$", re.IGNORECASE
)
"""A final "Empty" overrules earlier names, unless its confidence is under 50%."""
_END_OF_ANSWER = re.compile(r" ?[(\[,.;:–—-]| \d")


def _parse_photo(
    passage: Passage, classes: ClassIndex, ranks: Ranks, *, empty: bool, several: bool
) -> Answer:
    answer = parse_lineage(passage, classes, ranks)
    if empty and _says_empty(passage, answer, ranks):
        return Answer(dict.fromkeys(ranks, Field("answered", EMPTY)), "empty frame")
    listed = parse_organisms(passage, classes, ranks) if several else None
    if listed and len(listed.fields["organisms"].value or ()) > 1:
        fields = {rank: listed.fields[rank] for rank in ranks}
        named = {r: Field(f.status, one_or_several(f.value or ())) for r, f in fields.items()}
        return Answer(named, listed.rule)
    return answer


def _says_empty(passage: Passage, answer: Answer, ranks: Ranks) -> bool:
    """Whether a reply ends on Empty, or names nothing and says that nothing is there."""
    if _ENDS_ON_EMPTY.search(passage.text[-200:]):
        return True
    phrases = [claim.phrase for claim in claims_in(passage, ranks)]
    if phrases and all(map(_is_empty, phrases)):
        return True
    if any(field.value and not means_empty(field.value) for field in answer.fields.values()):
        return False
    lines = [line for _, line in short_lines(passage)]
    if any(map(_is_empty, lines[:1] + lines[-1:])) or any(map(means_empty, phrases)):
        return True
    return bool(_NO_ORGANISM.search(passage.text))


def mentions_empty(reply: str) -> bool:
    """Whether a reply says anywhere that nothing is there, even if it then gives a name."""
    passage = Passage(reply)
    lines = (line for _, line in short_lines(passage))
    answers = (_END_OF_ANSWER.split(line.strip("\"' "))[0] for line in lines)
    return any(map(means_empty, answers)) or bool(_NO_ORGANISM.search(passage.text))


def _is_empty(phrase: str) -> bool:
    answer = _END_OF_ANSWER.split(phrase.strip("\"' "))[0]
    return means_empty(answer) or answer.lower() == "none"


def _schema(ranks: Ranks, switches: Switches) -> dict[str, schemas.Schema]:
    one = lineage_schema(ranks, switches)
    if switches.allows_several:
        return {"organisms": schemas.list_of(schemas.object_of(one))}
    return one


def _typical_tokens(ranks: Ranks, switches: Switches) -> int:
    each = 7 + 3 * switches.stated_confidence + 3 * switches.as_json
    return each * len(ranks) + 60 * switches.explains


@cache
def _lineage_format(ranks: Ranks, *, empty: bool, several: bool) -> AnswerFormat:
    return AnswerFormat(
        "lineage",
        "a lineage",
        ranks,
        partial(_parse_photo, ranks=ranks, empty=empty, several=several),
        pattern=partial(lineage_pattern, ranks),
        schema=partial(_schema, ranks),
        typical_tokens=partial(_typical_tokens, ranks),
        expected=partial(read_labels, ranks=ranks),
        voting="nested",
        holds_lineage=True,
        ranks=ranks,
        for_task=_for_task,
    )


def _for_task(ranks: Ranks, switches: Switches) -> AnswerFormat:
    return _lineage_format(ranks, empty=switches.allows_empty, several=switches.allows_several)


LINEAGE = _for_task(RANKS, Switches())
PARTS = [LINEAGE]
