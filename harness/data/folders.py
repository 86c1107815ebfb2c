"""List the photographs in a folder."""

import os
import re
import unicodedata
from collections.abc import Iterator
from fnmatch import fnmatchcase
from itertools import takewhile
from pathlib import Path
from urllib.parse import unquote

from ..core import InputError, PhotoSource, Warn, clean_text, some_of
from .photos import Missing

PHOTO_SUFFIXES = (
    ".jpg",
    ".jpeg",
    ".png",
    ".webp",
    ".tif",
    ".tiff",
    ".gif",
    ".bmp",
    ".heic",
    ".heif",
)

_SYSTEM_FILES = {"__macosx", "@eadir", "thumbs.db", "desktop.ini", "$recycle.bin"}


def visible_files(folder: Path, prefix: str = "") -> Iterator[tuple[str, Path]]:
    """Every file below `folder` that is not hidden, in order, with its portable relative name."""
    try:
        entries = sorted(os.scandir(folder), key=lambda entry: entry.name)
    except OSError as error:
        raise InputError(
            f"{folder}: {error.strerror}. Check the path and its permissions."
        ) from None
    for entry in entries:
        if entry.name.startswith(".") or entry.name.lower() in _SYSTEM_FILES:
            continue
        name = prefix + unicodedata.normalize("NFC", clean_text(entry.name))
        if not entry.is_dir():
            yield name, folder / entry.name
        elif not (entry.is_symlink() and folder.resolve().is_relative_to(Path(entry).resolve())):
            yield from visible_files(folder / entry.name, name + "/")


def is_photo(name: str) -> bool:
    return name.lower().endswith(PHOTO_SUFFIXES)


def portable_name(path: str) -> str:
    """Spell a relative path from a user's table as `visible_files` does."""
    return unicodedata.normalize("NFC", clean_text(path)).replace("\\", "/").removeprefix("./")


class FileIndex:
    """The files below a folder, found however a table spells their paths."""

    def __init__(self, root: Path, warn: Warn | None = None) -> None:
        self.files, self._warn = dict(visible_files(root)), warn
        self._above = root.resolve().as_posix().lower().split("/")[::-1]
        self._by_stem: dict[str, list[str]] = {}
        for name in filter(is_photo, self.files):
            self._by_stem.setdefault(_stem(name), []).append(name)

    def named(self, pattern: str) -> list[Path]:
        """Those whose own names match a lower-case pattern, in any letter case."""
        return [f for f in self.files.values() if fnmatchcase(f.name.lower(), pattern)]

    def photos_for(self, spelling: str) -> list[str]:
        """The photos whose paths end like this, in any letter case, with or without the suffix.
        Of a link or an absolute path, which may be another machine's, the best part must match."""
        path = portable_name(spelling)
        is_from_elsewhere = bool(re.match(r"(\w+:)?/", path))
        if "://" in path:
            path = unquote(re.split("[?#]", path)[0])
        if path in self.files and is_photo(path):
            return [path]
        file, *folders = path.lower().split("/")[::-1]
        fits = {}
        for name in self._by_stem.get(_stem(path), ()):
            own, *parents = name.lower().split("/")[::-1]
            alike = sum(takewhile(bool, map(str.__eq__, folders, parents + self._above)))
            if alike == len(folders) or is_from_elsewhere:
                fits[name] = alike, own == file
        return [name for name in fits if fits[name] == max(fits.values())]

    def photo(self, spelling: str, preferring: str = "") -> PhotoSource:
        """Of several copies, as in a data set that comes in several sizes, the first."""
        found = self.photos_for(spelling)
        found = [name for name in found if preferring in name.lower()] or found
        if len(found) > 1 and self._warn:
            self._warn(f"Of several copies of a photo the first is used, as in {some_of(found)}.")
            self._warn = None
        return self.files[found[0]] if found else Missing(f"there is no photo called {spelling}")


def _stem(path: str) -> str:
    name = path.rpartition("/")[2].lower()
    return name.rpartition(".")[0] if is_photo(name) else name
