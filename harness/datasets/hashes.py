"""Know each photo by the hash of its content, reading as few as is safe."""

import hashlib
import os
import time
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import msgspec

from ..core import PhotoRef, PhotoSource
from ..files.disks import notes_every_change
from ..files.writing import write_whole
from ..images.sources import PhotoError, read_photo

Identified = Mapping[PhotoSource, PhotoRef | PhotoError]

_LARGE = 50_000
"""Bytes. A smaller file is hashed faster than it could be looked up or handed to a thread."""
_PNG_DEPTH = 24
"""The byte of a PNG file that gives its bits a value."""
_SETTLED_NS = 2 * 10**9
"""A file that changed a moment ago might change again within the same tick of its clock."""


class PhotoHashes:
    """The hashes that one command has found, and those that the last one on this data left.

    A remembered hash holds only for the same inode, size, and modification and change times, on a
    file system where every write moves the last. Size and date alone would miss a replaced file.
    """

    def __init__(self) -> None:
        self._found: dict[PhotoSource, PhotoRef | PhotoError] = {}
        self._unsaved: dict[Path, dict[str, PhotoRef]] = {}

    def of(self, sources: Sequence[PhotoSource], data: Path, photo_cache: Path) -> Identified:
        """At least these photos, which are of the data set at `data`."""
        if not (new := [source for source in sources if source not in self._found]):
            return self._found
        file = photo_cache / "hashes" / hashlib.sha256(os.fsencode(data.resolve())).hexdigest()
        large = _large_files(new)
        known, stamps = self._unsaved.get(file) or _read(file), _stamps(large, data)
        self._found |= {source: known[s] for source, s in stamps.items() if s in known}
        self._found |= _hashed([source for source in new if source not in large])
        unknown, threads = [f for f in large if f not in self._found], min(8, os.cpu_count() or 1)
        with ThreadPoolExecutor(threads) as pool:
            for share in pool.map(_hashed, [unknown[at::threads] for at in range(threads)]):
                self._found |= share
        hashed = ((stamps.get(source), self._found[source]) for source in unknown)
        if learnt := {s: image for s, image in hashed if s and isinstance(image, PhotoRef)}:
            self._unsaved[file] = known | learnt
        return self._found

    def save(self) -> None:
        """Leave the hashes for the next command. They only save time, so a failure is let pass."""
        self._found = {}
        while self._unsaved:
            file, hashes = self._unsaved.popitem()
            with suppress(OSError):
                write_whole(file, msgspec.json.encode(hashes))


def _read(file: Path) -> dict[str, PhotoRef]:
    try:
        return msgspec.json.decode(file.read_bytes(), type=dict[str, PhotoRef])
    except (OSError, ValueError, msgspec.DecodeError):
        return {}


def _large_files(sources: Sequence[PhotoSource]) -> dict[PhotoSource, os.stat_result]:
    large: dict[PhotoSource, os.stat_result] = {}
    for source in sources:
        with suppress(OSError):  # Reading it will say what is wrong.
            if isinstance(source, Path) and (its := source.stat()).st_size >= _LARGE:
                large[source] = its
    return large


def _stamps(files: Mapping[PhotoSource, os.stat_result], data: Path) -> dict[PhotoSource, str]:
    """For each file that can have one, a text that changes whenever its content does."""
    if not files or not notes_every_change(data):
        return {}
    device, settled = data.stat().st_dev, time.time_ns() - _SETTLED_NS
    return {
        file: f"{its.st_ino} {its.st_size} {its.st_mtime_ns} {its.st_ctime_ns}"
        for file, its in files.items()
        if its.st_dev == device and its.st_ctime_ns < settled
    }


def _hashed(sources: Sequence[PhotoSource]) -> Identified:
    found: dict[PhotoSource, PhotoRef | PhotoError] = {}
    for source in sources:
        try:
            found[source] = _reference_to(read_photo(source))
        except PhotoError as error:
            found[source] = error
    return found


def _reference_to(data: bytes) -> PhotoRef:
    sha256 = hashlib.sha256(data).hexdigest()
    is_deep_png = data.startswith(b"\x89PNG") and data[_PNG_DEPTH : _PNG_DEPTH + 1] == b"\x10"
    if not (is_deep_png or data.startswith((b"II", b"MM"))):
        return PhotoRef(sha256)
    from ..images.pixels import needs_rescaling

    return PhotoRef(sha256, rescaled=needs_rescaling(data))
