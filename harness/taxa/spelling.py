"""Spell a name as the codes of nomenclature do: plain letters, and one sign for a hybrid."""

import re
import unicodedata
from collections.abc import Iterator
from string import ascii_lowercase

HYBRID_SIGN = "×"

_REPLACED = str.maketrans(
    dict.fromkeys("*`†")
    | dict.fromkeys('"“”‘’', "'")
    | {"_": " ", "✕": HYBRID_SIGN, "‐": "-", "‑": "-"}
    | {"æ": "ae", "Æ": "Ae", "œ": "oe", "Œ": "Oe", "ß": "ss", "ø": "o", "Ø": "O", "ł": "l"}
)
_ITALICS = re.compile(r"</?(?:i|em)>")
_ANGLED_NAME = re.compile(r"<([A-Z][a-z]+(?: [a-z]+)?)>")
_SIGN = re.compile(r"×|(?<![^\s(])[xX](?!\S)|(?<![^\s(])x(?=[A-Z][a-z])")
_UNSEEN = ("Cc", "Cf", "Mn", "So")


def plain_letters(text: str) -> str:
    """The text without ligatures, accents, emphasis or emoji."""
    text = text.translate(_REPLACED)
    if text.isascii() and text.isprintable():
        return text
    letters = unicodedata.normalize("NFKD", text)
    # The replacement character stays, so that a garbled name does not pass for a valid one.
    seen = (c for c in letters if c in "\ufffd\t\n\r" or unicodedata.category(c) not in _UNSEEN)
    return "".join(seen)


def normalised_spelling(phrase: str) -> str:
    """Normalise a phrase: plain letters, no enclosing quotes, and spaces around any hybrid sign."""
    text = plain_letters(_ANGLED_NAME.sub(r"\1", _ITALICS.sub("", phrase)))
    text = " ".join(_SIGN.sub(f" {HYBRID_SIGN} ", text).split())
    text = re.sub(r"(?<![\w.] )'([A-Za-z]+\.? [a-z-]+)([.,]?)'", r"\1\2", text)
    return text.strip("' ") if text.startswith("'") or text.count("'") == 1 else text


def one_edit_away(name: str) -> Iterator[str]:
    """Every spelling that differs by one edit or transposition, after the first letter."""
    for at in range(1, len(name) + 1):
        head, tail = name[:at], name[at:]
        yield head + tail[1:]
        yield head + tail[1:2] + tail[:1] + tail[2:]
        for letter in ascii_lowercase:
            yield head + letter + tail
            yield head + letter + tail[1:]
