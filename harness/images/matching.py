"""Match a table's paths and links to photos, where cameras and sites give many the same name."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from .finding import common_prefix_length, path_in, stem_of

ReversedPath = tuple[str, ...]
"""A path in reverse: the file's stem, its folder, that folder's parent, and so on."""

_GENERIC_FOLDER = re.compile(
    r"(?:(?:my|all|raw)\W?_?)?(?:photo|image|img|picture|pic|file|download)s?|media|data"
)


class Match(NamedTuple):
    """The photos that a path may refer to, and how many of the path's folders they match."""

    names: Sequence[str]
    folders: int


class PhotoNames:
    """An index of photos by their paths below one folder."""

    def __init__(self, names: Iterable[str], folder: str = "") -> None:
        self._above = reversed_path(f"{folder}/.")[1:]
        self._by_ending: defaultdict[ReversedPath, list[str]] = defaultdict(list)
        self._by_full_path: defaultdict[ReversedPath, list[str]] = defaultdict(list)
        self._without_generic_folders: defaultdict[ReversedPath, list[str]] = defaultdict(list)
        listed = list(names)
        self._names = set(listed)
        for name in listed:
            ending = reversed_path(name)
            self._by_full_path[ending].append(name)
            for length in range(1, len(ending) + 1):
                self._by_ending[ending[:length]].append(name)
            while len(ending) > 1 and is_generic_folder(ending[-1]):
                ending = ending[:-1]
                self._without_generic_folders[ending].append(name)

    def match(self, spelling: str) -> Match:
        """The photos whose paths end in `spelling`, in any letter case, with or without the suffix.

        A link or an absolute path may begin differently, but must have each folder that the photo
        is in, except a generic one such as "photos".
        """
        path, is_from_elsewhere = path_in(spelling)
        ending = reversed_path(path)
        if path in self._names:
            return Match([path], len(ending) - 1)
        if names := self._by_ending.get(ending):
            return Match(_by_suffix(names, path), len(ending) - 1)
        for length in range(len(ending) - 1, 0, -1):
            own, rest = ending[:length], ending[length:]
            alike = common_prefix_length(rest, self._above)
            if (names := self._by_full_path.get(own)) and (is_from_elsewhere or alike == len(rest)):
                return Match(_by_suffix(names, path), length - 1 + alike)
            if (names := self._without_generic_folders.get(own)) and is_from_elsewhere:
                return Match(_by_suffix(names, path), length - 1)
        return Match((), 0)


def reversed_path(path: str) -> ReversedPath:
    *folders, _ = re.sub(r"^\w+://[^/]*", "", path).lower().split("/")
    return stem_of(path), *filter(None, reversed(folders))


def as_absolute(path: str) -> str:
    """Make a path absolute, so that it also matches a photo of that name outside any folder."""
    return f"/{path}"


def is_generic_folder(folder: str) -> bool:
    """Whether a folder has a generic name, such as "photos" or "data"."""
    return bool(_GENERIC_FOLDER.fullmatch(folder.lower()))


def _by_suffix(names: Sequence[str], path: str) -> Sequence[str]:
    """Of one photo in several formats, choose the one with the suffix that `path` has."""
    if not 1 < len(names) < 10:  # More than that are different photos that share a name.
        return names
    file = path.rpartition("/")[2].lower()
    return [name for name in names if name.rpartition("/")[2].lower() == file] or names
