"""Which of several lettered options a reply picks."""

import re
from collections.abc import Sequence
from string import ascii_uppercase

from .layouts import plain_lines

_LETTER = re.compile(
    r"(?:^|(?i:answer|option|choice|choose)\W{0,4}(?:is\W{1,4})?)\(?([A-Z])"
    r"(?=[).:,\"]| or | [-–(]|\s*$)(?!\. [a-z])|(?<=\b[A-Z] or )([A-Z])\b",
    re.MULTILINE,
)


def parse_choice(text: str, options: Sequence[str]) -> int | None:
    """By its letter or by its name. If they point at different options, at none."""
    plain = "\n".join(plain_lines(text))
    letters = {ascii_uppercase.index(first or second) for first, second in _LETTER.findall(plain)}
    named = {
        at for at, name in enumerate(options) if re.search(rf"\b{re.escape(name)}\b", plain, re.I)
    }
    # With a letter given, an explanation may well mention the other options too.
    picked = letters if letters and (not named or letters <= named) else letters | named
    return place if len(picked) == 1 and (place := picked.pop()) < len(options) else None
