"""Small helpers for messages, and for text that came from outside."""

import re

Words = tuple[str, ...]


def clean_text(text: str) -> str:
    """Spell out lone surrogates, which JSON and file names allow but UTF-8 cannot store."""
    return text if text.isascii() else text.encode(errors="backslashreplace").decode()


def words(text: str) -> Words:
    """What is left of a name without its case and punctuation. A sign such as + still counts."""
    return tuple(re.findall(r"[^\W_]+|[+<>♀♂]", text.casefold()))
