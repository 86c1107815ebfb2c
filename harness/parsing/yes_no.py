"""Two answer formats: a yes or no, and the likelihood of yes."""

import math
import re
from collections.abc import Iterable, Iterator

from ..core import INVALID, Answer, Field, Reply
from ..prompting.switches import Switches
from . import schemas
from .class_index import ClassIndex
from .format import AnswerFormat
from .passage import Passage
from .weighing import Mention, Weight, select_answer

STANDALONE = (
    r"(?= ?(?:$|[^\w\s-]|-\s)| (?:it|this|the|there|that|they|i|because|since|as|based|or|and)\b"
    r"| is (?:the|correct|right|my)\b)"
)
"""A lookahead that matches after a standalone Yes or No, but not in "no insect is visible"."""
_YES_OR_NO = re.compile(
    rf"(?<![\w-])(?:yes|no)(?: (?:yes|no))*{STANDALONE}", re.IGNORECASE | re.MULTILINE
)
_TRUTH = re.compile(
    r"(?:^|(?<=answer: )|(?<=answer is )|\b(?:the|this) statement is (?P<not>not )?)"
    r"(?P<word>true|false|(?<=is |ot )(?:in)?correct)(?= ?(?:$|[^\w\s]))",
    re.IGNORECASE | re.MULTILINE,
)
_RUNS_ON_FROM_ANOTHER = re.compile(r"\b(?:yes|no) (?:(?!so |but |is |or |and )\w+ )+\Z", re.I)
_IS_SENTENCE = re.compile(r"\. \w+[.!]")
_ANSWERS_ITSELF = re.compile(r"\?[\"')]? \Z")
_FILLER = re.compile(r"\W{0,3}(?:I (?:can|will|see)\b|let me\b|let's\b|wait\b)", re.IGNORECASE)

_SCALE = re.compile(
    r"\b[01] ?(?:-|–|,|to|and) ?100\b|\b(?:0|100) (?:is|means|being) certainly|\bstep \d+", re.I
)
_NUMBER = r"-?(?:\d{1,9}(?:\.\d{1,9})?|\.\d{1,9})"
_RATING = re.compile(
    rf"(?<![\w.])(?P<number>{_NUMBER})(?P<range>%? ?(?:-|–|to|or) ?{_NUMBER})?(?!\w)"
    r"(?: ?(?P<percent>%|percent)| ?(?:/|out of) ?(?P<out_of>100|10)\b)?"
)
_SURE_OF_NO = re.compile(r" (?:sure|confident|certain)\b[^.\n]{0,40}(?:\bnot?\b|n't)")
_COUNTS = re.compile(r" (?!the\b|likely|confiden|because|chance|since|as\b|seems|is\b|given)[a-z]")


def parse_yes_no(passage: Passage, options: ClassIndex) -> Answer:
    field, rule, _ = select_answer(passage, _yes_no_mentions(passage))
    return Answer({"verdict": field}, rule)


def _yes_no_mentions(passage: Passage) -> Iterator[Mention]:
    for found in _YES_OR_NO.finditer(passage.text):
        start, end = found.span()
        if _RUNS_ON_FROM_ANOTHER.search(passage.text, max(0, start - 80), start):
            continue
        opens = start < 3 and not _FILLER.match(passage.text, end)
        weight = Weight.ALONE if opens or passage.is_whole_line(start, end) else Weight.MENTIONED
        if weight == Weight.MENTIONED and _IS_SENTENCE.match(passage.text, max(0, start - 2)):
            weight = Weight.OPENING
        # "Is it a wasp? Yes." is a step in the reasoning, if another question follows it.
        follows_question = _ANSWERS_ITSELF.search(passage.text, max(0, start - 3), start)
        is_step = bool(follows_question) and "?" in passage.text[end : end + 400]
        first, *repeats = found[0].lower().split()
        field = Field("answered", first) if set(repeats) <= {first} else INVALID
        yield Mention(field, start, end, weight, needs_marking=is_step)
    for found in _TRUTH.finditer(passage.text):
        is_true = (found["word"].lower() in ("true", "correct")) != bool(found["not"])
        weight = Weight.ALONE if passage.is_whole_line(*found.span()) else Weight.MENTIONED
        yield Mention(Field("answered", "yes" if is_true else "no"), *found.span(), weight)


YES_NO = AnswerFormat(
    "verdict",
    "a yes or no",
    ("verdict",),
    parse_yes_no,
    pattern=lambda switches: " ?(Yes|No)",
    schema=lambda switches: {"answer": schemas.one_of(["Yes", "No"])},
    typical_tokens=lambda switches: 2,
    voting="apart",
    allows_unknown=False,
)


def parse_likelihood(passage: Passage, options: ClassIndex) -> Answer:
    """Read one number from 0 to 100 or, if the reply has no number, a plain Yes or No."""
    rating = select_answer(passage, _number_mentions(passage))
    yes_no = select_answer(passage, _yes_no_mentions(passage))
    if yes_no.field.value and not re.search(r"\d", _SCALE.sub("", passage.text)):
        return Answer({"verdict": _likely(float(yes_no.field.value == "yes"))}, yes_no.rule)
    if (chance := rating.field.value) is None:
        return Answer({"verdict": INVALID}, rating.rule)
    # "No, 90% confident" gives the chance of No. The No of "Wait, no: 90" is not an answer.
    is_of_no = yes_no.field.value == "no" and chance > 0.5 and rating.rule != "correction"
    return Answer({"verdict": _likely(1 - chance if is_of_no else chance)}, rating.rule)


def _number_mentions(passage: Passage) -> Iterator[Mention]:
    text = _SCALE.sub(lambda found: " " * len(found[0]), passage.text)
    for found in _RATING.finditer(text):
        number, (start, end) = found["number"], found.span()
        if not (found["percent"] or found["out_of"]) and _COUNTS.match(text, end):
            continue  # "2 bees" is not a rating.
        if text.startswith(" of the", end):
            continue
        is_fraction = "." in number and not found["percent"] and float(number) <= 1
        usual_scale = 1 if is_fraction else 100
        chance = float(number) / int(found["out_of"] or usual_scale)
        if _SURE_OF_NO.match(text, end):
            chance = 1 - chance
        is_one = not found["range"] and 0 <= chance <= 1
        weight = Weight.ALONE if passage.is_whole_line(start, end) else Weight.MENTIONED
        yield Mention(Field("answered", chance) if is_one else INVALID, start, end, weight)


def yes_probability(alternatives: Iterable[tuple[str, float]]) -> float | None:
    """P(Yes) / (P(Yes) + P(No)) at the first token, or None if neither token is listed."""
    listed = list(alternatives)
    if not any(token in ("Yes", "No") for token, _ in listed):
        listed = [(token.strip(), logprob) for token, logprob in listed]
    yes, no = (sum(math.exp(p) for token, p in listed if token == word) for word in ("Yes", "No"))
    return yes / (yes + no) if yes + no else None


def read_logprobs(reply: Reply) -> Answer:
    """Read the likelihood of yes from a reply's first token.

    Only one token was asked for, so a reply that reaches the token limit is not truncated.
    """
    chance = yes_probability(reply.logprobs or ())
    if reply.stop == "refusal":
        return Answer({"verdict": Field("refused")}, "filtered")
    return Answer({"verdict": INVALID if chance is None else _likely(chance)}, "first token")


def _likely(chance: float) -> Field:
    return Field("answered", "yes" if chance > 0.5 else "no", chance)


def _pattern(switches: Switches) -> str:
    return " ?(Yes|No)" if switches.by_first_token else " ?(100|[1-9]?[0-9])"


LIKELIHOOD = AnswerFormat(
    "likelihood",
    "a likelihood",
    ("verdict",),
    parse_likelihood,
    _pattern,
    schema=lambda switches: {"answer": schemas.whole_number("From 0 to 100")},
    typical_tokens=lambda switches: 2,
    allows_unknown=False,
)


PARTS = [YES_NO, LIKELIHOOD]
