"""Which of several lettered options a reply picks."""

import re
from collections.abc import Sequence
from string import ascii_uppercase

from .layouts import plain_lines

# "A bee" and "A. dorsata" begin with a letter too, without choosing it.
_LETTER = re.compile(
    r"(?:^|\b(?i:answer|choice|choose|it's|it is)\W{0,4}(?:is\W{1,4})?)(?i:option )?\(?([A-Z])"
    r"(?=[):,\"]|\.(?! [a-z]+$)|\.?$| or | [-–(A-Z]| because)"
)
_RIVAL = re.compile(r"\b[A-Z] ?(?:or|/) ?[A-Z]\b")
_DENIES = re.compile(r"\b(?:not|cannot|unlike|resembles)\b|n't", re.IGNORECASE)


def parse_choice(text: str, options: Sequence[str]) -> int | None:
    """The place of the option that a reply picks, by the first letter given or else by name."""
    lines = plain_lines(text)
    for line in lines:
        if letter := _LETTER.search(line.upper() if len(line.strip("().")) == 1 else line):
            place = ascii_uppercase.index(letter[1])
            rest = line[letter.end() :].lstrip(").:-– ").casefold()
            beside = {at for at, name in enumerate(options) if rest.startswith(name.casefold())}
            is_clear = beside <= {place} and not _RIVAL.match(line, letter.start(1))
            return place if is_clear and place < len(options) else None
    opening = lines[0] if lines else ""
    named = [at for at, name in enumerate(options) if name.casefold() in opening.casefold()]
    return named[0] if len(named) == 1 and not _DENIES.search(opening) else None
