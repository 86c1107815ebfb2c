"""The answer formats of yes or no, and of how likely yes is."""

import math
import re
from collections.abc import Iterable

from ..core import Answer, Field, Reply
from ..prompting.switches import Switches
from ..taxa.names import INVALID
from .format import AnswerFormat
from .layouts import plain_lines

# A Yes or No that stands by itself, unlike the one in "no insect is visible".
_VERDICT = re.compile(
    r"(?<![\w-])(yes|no)(?=\s*(?:$|[^\w\s-]|-\s)"
    r"| (?:it|this|the|there|that|they|i|because|since)\b)",
    re.IGNORECASE | re.MULTILINE,
)
_BOTH_WAYS = re.compile(r"\b(?:yes\W+(?:and|or)\W+no|no\W+(?:and|or)\W+yes)\b", re.IGNORECASE)
_WITHHELD = re.compile(
    r"(?:\bnot|n't|\bcannot|\bimpossible|\bunable|\bhard|\bdifficult)(?: \w+){0,4} [\"“]?$",
    re.IGNORECASE,
)
_JSON_BOOLEAN = re.compile(r'("(?:answer|verdict)": ?)(true|false)', re.IGNORECASE)

_SCALE = re.compile(r"\b0 ?(?:-|–|,|to|and) ?100\b|\b(?:0|100) (?:is|means|being) certainly")
_NUMBER = re.compile(
    r"(?<![\w.])(-?(?:\d{1,9}(?:\.\d{1,9})?|\.\d{1,9}))(?!\w)"
    r"(?: ?(%|percent)| ?(?:/|out of) ?(100|10)\b)?"
    r"( (?!the\b|likely|confiden|because|chance)[a-z])?"
)
_RANGE = re.compile(r"\d%? ?(?:-|–|to|or) ?\d")


def parse_verdict(text: str) -> dict[str, Field]:
    """Read a yes or a no.

    Every free-standing Yes or No must agree, and none may be one that the reply will not say.
    """
    text = _JSON_BOOLEAN.sub(lambda found: "yes" if found[2].lower() == "true" else "no", text)
    plain = "\n".join(plain_lines(text))
    found = list(_VERDICT.finditer(plain))
    said = {verdict[1].casefold() for verdict in found}
    withheld = (_WITHHELD.search(plain[max(0, v.start() - 80) : v.start()]) for v in found)
    is_clear = len(said) == 1 and not _BOTH_WAYS.search(plain) and not any(withheld)
    return {"verdict": Field("answered", said.pop()) if is_clear else INVALID}


VERDICT = AnswerFormat(
    "verdict",
    "a yes or no",
    ("verdict",),
    parse_verdict,
    pattern=lambda switches: " ?(Yes|No)",
    typical_tokens=lambda switches: 2,
    voting="apart",
)


def parse_likelihood(text: str) -> dict[str, Field]:
    """One figure from 0 to 100, or with no digits at all a plain Yes or No."""
    plain = _SCALE.sub("", text.replace("*", ""))
    verdict = parse_verdict(text)["verdict"].value
    # A bare number that counts something, as in "2 bees", is no rating.
    figures = {
        float(number) / (int(out_of) if out_of else _scale(number, percent))
        for number, percent, out_of, counts in _NUMBER.findall(plain)
        if percent or out_of or not counts
    }
    if verdict and not re.search(r"\d", plain):
        figures = {float(verdict == "yes")}
    if len(figures) != 1 or _RANGE.search(plain) or not 0 <= (figure := figures.pop()) <= 1:
        return {"verdict": INVALID}
    # "No, 90% confident" gives the chance of No.
    return {"verdict": _likely(1 - figure if verdict == "no" and figure > 0.5 else figure)}


def _scale(number: str, percent: str) -> int:
    return 1 if "." in number and not percent and float(number) <= 1 else 100


def yes_probability(alternatives: Iterable[tuple[str, float]]) -> float | None:
    """P(Yes) / (P(Yes) + P(No)) at the first token. None without either."""
    listed = list(alternatives)
    if not any(token in ("Yes", "No") for token, _ in listed):
        listed = [(token.strip(), logprob) for token, logprob in listed]
    yes, no = (sum(math.exp(p) for token, p in listed if token == word) for word in ("Yes", "No"))
    return yes / (yes + no) if yes + no else None


def read_logprobs(reply: Reply) -> Answer:
    """Read how likely yes is from a reply's first token.

    One token is all that was asked for, so reaching the cap is no truncation.
    """
    chance = yes_probability(reply.logprobs or ())
    if reply.stop == "refusal":
        return Answer({"verdict": Field("refused")})
    return Answer({"verdict": INVALID if chance is None else _likely(chance)})


def _likely(chance: float) -> Field:
    return Field("answered", "yes" if chance > 0.5 else "no", chance)


def _pattern(switches: Switches) -> str:
    return " ?(Yes|No)" if switches.by_first_token else " ?(100|[1-9]?[0-9])"


LIKELIHOOD = AnswerFormat(
    "likelihood", "a likelihood", ("verdict",), parse_likelihood, _pattern, lambda switches: 2
)


PARTS = [VERDICT, LIKELIHOOD]
