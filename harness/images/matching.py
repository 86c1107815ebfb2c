"""Match a table's paths and links to photos, where cameras and sites give many the same name."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import takewhile
from typing import NamedTuple

from .finding import path_in, stem_of

Ending = tuple[str, ...]
"""A path from its end: the file's stem, its folder, that one's folder, and so on."""

_HOLDER = re.compile(
    r"(?:(?:my|all|raw)\W?_?)?(?:photo|image|img|picture|pic|file|download)s?|media|data"
)


class Match(NamedTuple):
    """The photos that a spelling may mean, and how many of its folders they bear out."""

    names: Sequence[str]
    folders: int


class PhotoNames:
    """Photos by their paths below one folder."""

    def __init__(self, names: Iterable[str], folder: str = "") -> None:
        self._above = ending_of(f"{folder}/.")[1:]
        self._ending: defaultdict[Ending, list[str]] = defaultdict(list)
        self._whole: defaultdict[Ending, list[str]] = defaultdict(list)
        self._unheld: defaultdict[Ending, list[str]] = defaultdict(list)
        self._names = set(listed := list(names))
        for name in listed:
            ending = ending_of(name)
            self._whole[ending].append(name)
            for length in range(1, len(ending) + 1):
                self._ending[ending[:length]].append(name)
            while len(ending) > 1 and is_holder(ending[-1]):
                ending = ending[:-1]
                self._unheld[ending].append(name)

    def match(self, spelling: str) -> Match:
        """The photos whose paths end like this, in any letter case, with or without the suffix.

        A link or an absolute path may begin otherwise, but must have each folder that the photo
        lies in, other than one with a name such as "photos".
        """
        path, is_from_elsewhere = path_in(spelling)
        ending = ending_of(path)
        if path in self._names:
            return Match([path], len(ending) - 1)
        if names := self._ending.get(ending):
            return Match(_by_suffix(names, path), len(ending) - 1)
        for length in range(len(ending) - 1, 0, -1):
            own, rest = ending[:length], ending[length:]
            alike = sum(takewhile(bool, map(str.__eq__, rest, self._above)))
            if (names := self._whole.get(own)) and (is_from_elsewhere or alike == len(rest)):
                return Match(_by_suffix(names, path), length - 1 + alike)
            if (names := self._unheld.get(own)) and is_from_elsewhere:
                return Match(_by_suffix(names, path), length - 1)
        return Match((), 0)


def ending_of(path: str) -> Ending:
    *folders, _ = re.sub(r"^\w+://[^/]*", "", path).lower().split("/")
    return stem_of(path), *filter(None, reversed(folders))


def or_in_no_folder(path: str) -> str:
    """A spelling that matches this path, and also its file where that lies in no folder at all."""
    return f"/{path}"


def is_holder(folder: str) -> bool:
    """Whether a folder's name says only that there are photos in it."""
    return bool(_HOLDER.fullmatch(folder.lower()))


def _by_suffix(names: Sequence[str], path: str) -> Sequence[str]:
    if not 1 < len(names) < 10:  # More than that are namesakes, and not one photo in several forms.
        return names
    file = path.rpartition("/")[2].lower()
    return [name for name in names if name.rpartition("/")[2].lower() == file] or names
