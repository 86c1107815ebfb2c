"""A confidence for each rank: the figure that the model states, or its tokens' probability."""

import math
import re
from itertools import accumulate

from msgspec.structs import replace

from ..core import Answer, Field, Reply
from ..taxa.ranks import ANY_RANK
from .format import without_thoughts

# An answer ends with its line, unless the next is its confidence, or where another rank begins.
_END_OF_ANSWER = re.compile(rf"\n(?!\W*confidence)|(?:{ANY_RANK})\W{{0,6}}[:=|]", re.I)
_FIGURE = re.compile(
    r"(?<![\d.,–-])(\d{1,3}(?:[.,]\d+)?) ?%"
    r"|(?:confidence\W{1,6}|[(\[])(\d{1,3}(?:\.\d+)?)(?![\d.,]*\d| ?[-–%])",
    re.IGNORECASE,
)


def with_stated_confidence(answer: Answer, reply: Reply) -> Answer:
    """The answer, with the first figure that follows each name as its confidence."""
    text = without_thoughts(reply.text)

    def stated(rank: str, field: Field) -> float | None:
        span = _span_of(rank, field, text)
        rest = _END_OF_ANSWER.split(text[span[1] : span[1] + 120])[0] if span else ""
        if not (found := _FIGURE.search(rest)):
            return None
        number = float((found[1] or found[2]).replace(",", "."))
        figure = number / 100 if found[1] or number > 1 else number
        return figure if figure <= 1 else None

    return Answer({r: replace(f, confidence=stated(r, f)) for r, f in answer.fields.items()})


def with_token_confidence(answer: Answer, reply: Reply) -> Answer:
    """The answer, with the probability of the tokens that spell each name as its confidence."""
    tokens = reply.tokens or ()
    text = "".join(token for token, _ in tokens)
    ends = list(accumulate(len(token) for token, _ in tokens))

    def probability(rank: str, field: Field) -> float | None:
        if not (span := _span_of(rank, field, text)):
            return None
        start, stop = span
        placed = zip(tokens, ends, strict=True)
        within = (p for (token, p), end in placed if end > start and end - len(token) < stop)
        return min(1.0, math.exp(sum(within)))

    return Answer({r: replace(f, confidence=probability(r, f)) for r, f in answer.fields.items()})


def _span_of(rank: str, field: Field, text: str) -> tuple[int, int] | None:
    """Where the name stands, after its rank's label if there is one."""
    if not (field.value and isinstance(field.value, str)):
        return None
    *genus, last = map(re.escape, field.value.split())
    name = rf"(?:{genus[0]}\W+)?{last}" if genus else last
    # The first, since an explanation that repeats the name is sure of it by then.
    labelled = re.search(
        rf"\b{rank}\W{{0,4}}[:=|–-][^:]{{0,30}}?(?:name\W+)?\b({name})\b", text, re.I
    )
    found = labelled or re.search(rf"\b({name})\b", text, re.IGNORECASE)
    return found.span(1) if found else None
