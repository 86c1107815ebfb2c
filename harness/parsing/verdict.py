"""The answer format of yes or no."""

import re

from ..core import Field
from ..taxa import INVALID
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


def parse_verdict(text: str) -> dict[str, Field]:
    """Every free-standing Yes or No must agree, and none may be one that the reply will not say."""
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


PARTS = [VERDICT]
