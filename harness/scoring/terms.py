"""The readable titles and meanings of scores."""

import re
from collections.abc import Iterable, Mapping
from functools import cache
from typing import NamedTuple


class Term(NamedTuple):
    """A score's readable title, and its meaning in one line."""

    title: str
    meaning: str


Terms = Mapping[str, Term]
"""Terms by a pattern of score names. A placeholder such as `{rank}` matches one part of a name, and
may be used in the title."""


def look_up(terms: Terms, name: str) -> Term | None:
    """The term of the first pattern that fits the name."""
    for pattern, (title, meaning) in terms.items():
        if found := _compiled(pattern).fullmatch(name):
            title = title.format(**{k: v.replace("_", " ") for k, v in found.groupdict().items()})
            return Term(title[0].upper() + title[1:], meaning)
    return None


def glossary(terms: Iterable[tuple[str, str]]) -> list[Term]:
    """List each meaning once, titled with the words that all its titles have in common."""
    titles_of: dict[str, list[str]] = {}
    for title, meaning in terms:
        titles_of.setdefault(meaning, []).append(title)
    return [Term(_in_common(titles), meaning) for meaning, titles in titles_of.items() if meaning]


def _in_common(titles: list[str]) -> str:
    first, *others = (title.replace(",", "").split() for title in titles)
    shared = " ".join(word for word in first if all(word in other for other in others))
    return shared[0].upper() + shared[1:] if others and shared else titles[0]


@cache
def _compiled(pattern: str) -> re.Pattern[str]:
    return re.compile(re.sub(r"\\{(\w+)\\}", r"(?P<\1>[^/]+)", re.escape(pattern)))
