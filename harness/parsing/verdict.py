"""The answer formats of yes or no, and of how likely yes is."""

import math
import re
from collections.abc import Iterable

from ..core import Answer, Field, Reply
from ..taxa import INVALID
from .embedded_json import json_objects
from .format import AnswerFormat
from .layouts import plain_lines

# A Yes or No that stands by itself. "No insect is visible" and "yes or no" do not.
_VERDICT = re.compile(
    r"(?:^|[.!?]\s|\b(?:answer|verdict|conclusion|say)(?: is| would be)?\W{1,3}"
    r"|\b(?:so|then|therefore|thus|hence|overall|photo\w*|image),? )"
    r"[\"'“(\[<]*(yes|no)(?=\s*(?:$|[,.;:!\"'”)\]>(]|[-–—]\s|[–—]))",
    re.IGNORECASE | re.MULTILINE,
)
_OPENING = re.compile(r"(yes|no)(?= (?:it|this|the|there|that|they|i|because)\b)", re.IGNORECASE)
_BOTH_WAYS = re.compile(
    r"\b(yes|no)\W{1,3}(?:and |or |but (?:also )?)?(?!\1)(?:yes|no)(?=\W*$|[,.:])", re.I | re.M
)
_STATED = re.compile(
    r"(?:^|\b(?:confidence|probability|likelihood|score|chance|answer)\b[^\d\n]{0,40}|(?:yes|no)\W+)"
    r"(?<![\d.-])(\d{1,3}(?:\.\d+)?|\.\d+) ?(%|percent|/ ?100|out of 100)?"
    r"(?= ?(?:$|[,;)]|\.(?!\d)| [-–—(]| conf| like))",
    re.IGNORECASE | re.MULTILINE,
)


def parse_verdict(text: str) -> dict[str, Field]:
    for found in json_objects(text):
        value = {k.lower(): v for k, v in found.items()}.get("answer")
        text = {"True": "yes", "False": "no"}.get(str(value), str(value))
    plain = "\n".join(plain_lines(text))
    said = {word.lower() for word in _VERDICT.findall(plain)}
    if opening := _OPENING.match(plain):
        said.add(opening[1].lower())
    is_clear = len(said) == 1 and not _BOTH_WAYS.search(plain)
    return {"verdict": Field("answered", said.pop()) if is_clear else INVALID}


def parse_likelihood(text: str) -> dict[str, Field]:
    """A figure from 0 to 100 for how likely yes is, or else a plain Yes or No."""
    plain = "\n".join(plain_lines(text.replace('"', " ").replace("}", "")))
    figures = {
        float(number) / (1 if "." in number and not scale and float(number) <= 1 else 100)
        for number, scale in _STATED.findall(plain)
    }
    verdict = parse_verdict(text)["verdict"].value
    if not figures and verdict:
        figures = {float(verdict == "yes")}
    if len(figures) != 1 or (figure := figures.pop()) > 1:
        return {"verdict": INVALID}
    # "No, 90% confident" gives the chance of No.
    return {"verdict": _likely(1 - figure if verdict == "no" and figure > 0.5 else figure)}


def yes_probability(alternatives: Iterable[tuple[str, float]]) -> float | None:
    """P(Yes) / (P(Yes) + P(No)) at the first token, as INQUIRE computes it. None without either."""
    listed = list(alternatives)
    if not any(token in ("Yes", "No") for token, _ in listed):
        listed = [(token.strip(), logprob) for token, logprob in listed]
    yes, no = (sum(math.exp(p) for token, p in listed if token == word) for word in ("Yes", "No"))
    return yes / (yes + no) if yes + no else None


def read_logprobs(reply: Reply) -> Answer:
    """One token is all that was asked for, so reaching the cap is no truncation."""
    chance = yes_probability(reply.logprobs or ())
    if reply.stop == "refusal":
        return Answer({"verdict": Field("refused")})
    return Answer({"verdict": INVALID if chance is None else _likely(chance)})


def _likely(chance: float) -> Field:
    return Field("answered", "yes" if chance > 0.5 else "no", chance)


VERDICT = AnswerFormat(("verdict",), parse_verdict, lambda levels: " ?(Yes|No)", lambda levels: 2)
LIKELIHOOD = AnswerFormat(
    ("verdict",),
    parse_likelihood,
    lambda levels: " ?(Yes|No)" if levels.get("score") == "logprobs" else " ?(100|[1-9]?[0-9])",
    lambda levels: 2,
)
