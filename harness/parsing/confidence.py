"""The confidence of each rank: the number that the model states, or its tokens' probability."""

import math
import re
from functools import cache
from itertools import accumulate

from msgspec.structs import replace

from ..core import Answer, Field, Reply
from ..taxa.ranks import ALL_RANKS
from . import cues
from .unwrapping import spans_outside_thoughts, without_thoughts

# An answer ends with its line, unless the next is its confidence, or where another rank begins.
_END_OF_ANSWER = re.compile(rf"\n(?!\W*confidence)|(?:{'|'.join(ALL_RANKS)})\W{{0,6}}[:=|]", re.I)
_CONFIDENCE = re.compile(
    r"(?<![\d.,–-])(\d{1,3}(?:[.,]\d+)?) ?%"
    r"|(?:confidence\W{1,6}|[(\[])(\d{1,3}(?:\.\d+)?)(?![\d.,]*\d| ?[-–%])",
    re.IGNORECASE,
)


def with_stated_confidence(answer: Answer, reply: Reply) -> Answer:
    """The answer, with the first number that follows each name as that name's confidence."""
    text = without_thoughts(reply.text)
    starts = _search_starts(text)

    def stated(rank: str, field: Field) -> float | None:
        span = _span_of(rank, field, text, starts)
        rest = _END_OF_ANSWER.split(text[span[1] : span[1] + 120], maxsplit=1)[0] if span else ""
        if not (found := _CONFIDENCE.search(rest)):
            return None
        number = float((found[1] or found[2]).replace(",", "."))
        confidence = number / 100 if found[1] or number > 1 else number
        return confidence if confidence <= 1 else None

    fields = {rank: replace(f, confidence=stated(rank, f)) for rank, f in answer.fields.items()}
    return replace(answer, fields=fields)


def with_token_confidence(answer: Answer, reply: Reply) -> Answer:
    """The answer, with the probability of the tokens that spell each name as its confidence."""
    tokens = reply.tokens or ()
    text = "".join(token for token, _ in tokens)
    starts = _search_starts(text)
    ends = list(accumulate(len(token) for token, _ in tokens))

    def probability(rank: str, field: Field) -> float | None:
        if not (span := _span_of(rank, field, text, starts)):
            return None
        start, stop = span
        placed = zip(tokens, ends, strict=True)
        within = (p for (token, p), end in placed if end > start and end - len(token) < stop)
        return min(1.0, math.exp(sum(within)))

    fields = {r: replace(f, confidence=probability(r, f)) for r, f in answer.fields.items()}
    return replace(answer, fields=fields)


def _span_of(rank: str, field: Field, text: str, starts: list[int]) -> tuple[int, int] | None:
    """The start and end of a field's name in the text, after its rank's label if there is one."""
    if not (field.value and isinstance(field.value, str)):
        return None
    if span := _span_as_asked(rank, field.value, text, starts[0]):
        return span
    *genus, last = map(re.escape, field.value.split())
    last = re.sub("^domestic(?:us|a)$", "domestic(?:us|a)", last)  # Both are read as one name.
    name = rf"(?:{genus[0]}\W+)?{last}" if genus else last
    for label in (rf"\b{rank}\W{{0,4}}[:=|–-][^:]{{0,30}}?(?:name\W+)?", ""):
        pattern = re.compile(rf"{label}\b({name})\b", re.IGNORECASE)
        for start in starts:
            # The first, since an explanation that repeats the name is sure of it by then.
            if found := pattern.search(text, start):
                return found.span(1)
    return None


def _span_as_asked(rank: str, name: str, text: str, start: int) -> tuple[int, int] | None:
    """A fast path for most replies, in which the name follows the first mention of its rank.

    It finds the same span as a pattern made for the name, which is slow to compile.
    """
    if not (found := _first_label(rank).search(text, start)):
        return None
    genus, _, epithet = name.partition(" ")
    is_named = found[1] == name or (found[1] == epithet and epithet != genus.lower())
    return found.span(1) if is_named else None


@cache
def _first_label(rank: str) -> re.Pattern[str]:
    """A pattern for a rank, with the word or two after it if the rank is a label."""
    return re.compile(rf'\b(?i:{rank})(?:[*"]{{0,2}}:[ *"]{{1,4}}(\w+(?: [a-z]+)?)\b)?')


def _search_starts(text: str) -> list[int]:
    """List where to search from, in the order to try.

    The last correction or final heading comes first, and then the end of the thinking.
    """
    start = next(
        (start for start, end in spans_outside_thoughts(text) if text[start:end].strip()), 0
    )
    folded = text.casefold()
    if "final" not in folded and not cues.MAY_CORRECT.search(folded):
        return [start]
    finals = (found for found in cues.HEADING.finditer(text, start) if found["final"])
    turns = [found.start() for found in (*finals, *cues.CORRECTS.finditer(text, start))]
    return [max(turns), start] if turns else [start]
