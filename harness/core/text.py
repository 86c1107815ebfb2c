"""Small helpers for messages, and for text that came from outside."""

import re
from collections.abc import Callable, Collection
from itertools import islice

Warn = Callable[[str], None]
Words = tuple[str, ...]


def counted(number: int, noun: str, plural: str | None = None) -> str:
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


def some_of(names: Collection[object], most: int = 5) -> str:
    shown = ", ".join(str(name) for name in islice(names, most))
    return shown if len(names) <= most else f"{shown} and {len(names) - most:,} more"


def clean_text(text: str) -> str:
    """Spell out lone surrogates, which JSON and file names allow but UTF-8 cannot store."""
    return text if text.isascii() else text.encode(errors="backslashreplace").decode()


def words(text: str) -> Words:
    """What is left of a name without its case and punctuation. A sign such as + still counts."""
    return tuple(re.findall(r"[^\W_]+|[+<>♀♂]", text.casefold()))
