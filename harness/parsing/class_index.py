"""Find the classes or options that a text names. A name that fits two classes matches neither."""

import re
from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property, lru_cache
from typing import NamedTuple

from ..core import UNLISTED, Categories, Category, Words, words
from ..taxa.names import scientific_forms
from ..taxa.spelling import HYBRID_SIGN, plain_letters
from ..taxa.vocabulary import FUNCTION_WORDS

_WORD = re.compile(r"[^\W_]+|[+<>♀♂]")
_SECTION = re.compile(r"^[A-Z]\w+ (?:sect|subg|ser)\. \w+")
_COMPOUND = re.compile(r"-(?:like|made|sized|shaped|colou?red|free|proof)\b")
_RUNS_ON = re.compile(r" \w")


class Found(NamedTuple):
    """A class, and where a text names it."""

    id: str
    start: int
    end: int


class ClassIndex:
    """A task's classes by their names, whatever the case and punctuation."""

    def __init__(self, classes: Categories = ()) -> None:
        self.classes = classes
        self._names = {one.id: one.names[0] for one in classes if one.names}

    @classmethod
    @lru_cache(maxsize=8)
    def of_options(cls, names: tuple[str, ...]) -> "ClassIndex":
        """An index of options, whose ids are their positions from 0."""
        return cls(tuple(Category(str(at), (name,)) for at, name in enumerate(names)))

    def __len__(self) -> int:
        return len(self.classes)

    def name_of(self, id: str) -> str:
        """The name that a prompt shows."""
        return self._names[id]

    def named(self, name: str) -> str:
        """The id of the class with exactly this name, or UNLISTED."""
        return self._ids.get(words(name)) or self._ids.get(words(plain_letters(name)), UNLISTED)

    def find(self, text: str) -> Iterator[Found]:
        """Each class that the text names, by its longest name, within one line."""
        places = list(_WORD.finditer(text)) if self.classes else []
        said, at = tuple(place[0].casefold() for place in places), 0
        while at < len(said):
            step = 1
            for size in self._sizes.get(said[at], ()):
                if at + size > len(said) or not (id := self._ids.get(said[at : at + size])):
                    continue
                start, end = places[at].start(), places[at + size - 1].end()
                # A class called "a" or "other" is not named by "a fox" or "other marks".
                is_grammar = size == 1 and said[at] in FUNCTION_WORDS and _RUNS_ON.match(text, end)
                if not (is_grammar or _COMPOUND.match(text, end) or "\n" in text[start:end]):
                    yield Found(id, start, end)
                    step = size
                    break
            at += step

    @cached_property
    def _ids(self) -> dict[Words, str]:
        """Class ids by name.

        A class's own names take precedence over respellings, and respellings over variants.
        """
        ids: dict[Words, str] = {}
        for forms_of in (lambda name: [name], _respellings, _variants):
            claims: defaultdict[Words, set[str]] = defaultdict(set)
            for one in self.classes:
                for form in (form for name in one.names for form in forms_of(name)):
                    claims[words(form)].add(one.id)
            ids = {key: by.pop() for key, by in claims.items() if key and len(by) == 1} | ids
        return ids

    @cached_property
    def _sizes(self) -> dict[str, list[int]]:
        """For each first word, the word counts of the names that begin with it, longest first."""
        sizes: defaultdict[str, set[int]] = defaultdict(set)
        for key in self._ids:
            sizes[key[0]].add(len(key))
        return {first: sorted(lengths, reverse=True) for first, lengths in sizes.items()}


def _respellings(name: str) -> list[str]:
    """Respell a name without accents, without authors, and with x for a hybrid's sign."""
    forms = scientific_forms(name)
    hybrids = [form.replace(" ", " x ", 1) for form in forms if HYBRID_SIGN in name]
    return [plain_letters(name), *forms, *hybrids, *_SECTION.findall(name)]


def _variants(name: str) -> list[str]:
    """A name's plurals and abbreviations, such as "foxes" and "A. cerana"."""
    plurals = [f"{name}s", f"{name}es"] if len(name) > 2 else []
    return plurals + [f"{form[0]} {form.partition(' ')[2]}" for form in scientific_forms(name)]
