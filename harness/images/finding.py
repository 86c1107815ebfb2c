"""Find photographs: in a folder, or inside a Parquet file."""

import hashlib
import re
from collections.abc import Collection, Sequence
from fnmatch import fnmatchcase
from pathlib import Path
from urllib.parse import unquote

from ..core import InputError, PhotoSource, Warn, some_of
from ..files.folders import portable_name, visible_files
from ..files.parquet import parquet_columns, parquet_rows
from .sources import MissingPhoto, store_photo

_PHOTOS_AT_ONCE = 8
_PHOTO_SUFFIX = re.compile(r"\.(jpe?g|png|webp|tiff?|gif|bmp|hei[cf])\Z", re.IGNORECASE)
_OTHER_MEDIA_SUFFIX = re.compile(
    r"""\.(?:
        avi|mp4|m4v|mov|mkv|mpe?g|m2?ts|wmv|asf|3gp|flv|webm|tlv|h264  # Video.
      | cr[23w]|nef|nrw|arw|sr[2fw]|dng|orf|raf|rw[2l]|pef|raw|3fr|iiq|x3f|gpr  # RAW.
      | avif|jxl|jp2|mpo|jfif|psd | wav|mp3|flac|m4a|ogg  # Other pictures, and sound.
    )\Z""",
    re.VERBOSE | re.IGNORECASE,
)


def is_other_media(name: str) -> bool:
    """Whether a file is a video, a RAW file or the like: a recording that cannot be sent."""
    return bool(_OTHER_MEDIA_SUFFIX.search(name))


def is_photo(name: str) -> bool:
    """Whether a file's name ends as a photograph's does."""
    return bool(_PHOTO_SUFFIX.search(name))


class FileIndex:
    """An index of a benchmark's files, whose photos have unique names across all folders."""

    def __init__(self, root: Path, warn: Warn | None = None) -> None:
        self.files, self._warn = dict(visible_files(root)), warn
        self._above = root.resolve().as_posix().lower().split("/")[::-1]
        self._by_stem: dict[str, list[str]] = {}
        for name in filter(is_photo, self.files):
            self._by_stem.setdefault(stem_of(name), []).append(name)

    def named(self, pattern: str) -> list[Path]:
        """The files whose names, in any letter case, match a lower-case glob pattern."""
        return [f for f in self.files.values() if fnmatchcase(f.name.lower(), pattern)]

    def photos_for(self, spelling: str) -> list[str]:
        """The photos whose paths end in `spelling`, in any letter case, with or without the suffix.

        A link or an absolute path may be from another machine, so its closest matches are returned.
        """
        path, is_from_elsewhere = path_in(spelling)
        if path in self.files and is_photo(path):
            return [path]
        file, *folders = path.lower().split("/")[::-1]
        fits = {}
        for name in self._by_stem.get(stem_of(path), ()):
            own, *parents = name.lower().split("/")[::-1]
            alike = common_prefix_length(folders, parents + self._above)
            if alike == len(folders) or is_from_elsewhere:
                fits[name] = alike, own == file
        return [name for name in fits if fits[name] == max(fits.values())]

    def photo(self, spelling: str, preferring: str = "") -> PhotoSource:
        """Find the photo with this name. Of several copies, such as sizes, take the first."""
        found = self.photos_for(spelling)
        found = [name for name in found if preferring in name.lower()] or found
        if len(found) > 1 and self._warn:
            self._warn(f"Of several copies of a photo the first is used, as in {some_of(found)}.")
            self._warn = None
        return (
            self.files[found[0]] if found else MissingPhoto(f"there is no photo called {spelling}")
        )


def common_prefix_length(first: Sequence[str], second: Sequence[str]) -> int:
    """How many items at the start of two sequences are equal."""
    for at, (one, other) in enumerate(zip(first, second, strict=False)):
        if one != other:
            return at
    return min(len(first), len(second))


def path_in(spelling: str) -> tuple[str, bool]:
    """The path in a table's cell, and whether the path may be from another machine."""
    path = portable_name(spelling)
    is_from_elsewhere = bool(re.match(r"(\w+:)?/", path))
    return unquote(re.split("[?#]", path)[0]) if "://" in path else path, is_from_elsewhere


def stem_of(path: str) -> str:
    """A file's own name in lower case, without a photograph's suffix."""
    name = path.rpartition("/")[2].lower()
    return name.rpartition(".")[0] if is_photo(name) else name


def inline_photos(
    path: Path, rows: Collection[int], folder: Path, column: str = "image"
) -> dict[int, PhotoSource]:
    """Copy these rows' photos (counted from 1) into `folder`, where each can be read alone."""
    if column not in parquet_columns(path):
        raise InputError(
            f"{path}: no column is called {column}. Use the data set's published files."
        )
    found: dict[int, PhotoSource] = {}
    cells = parquet_rows(path, [column], _PHOTOS_AT_ONCE)
    for number, (cell,) in zip(range(1, max(rows, default=0) + 1), cells, strict=False):
        if number in rows:
            data = cell.get("bytes") if isinstance(cell, dict) else cell
            if isinstance(data, bytes):
                found[number] = store_photo(folder / hashlib.sha256(data).hexdigest(), data)
            else:
                found[number] = MissingPhoto(f"row {number} of {path.name} holds no photo")
    return found
