"""Identify each photo by the hash of its content, reusing saved hashes where that is safe."""

import hashlib
import os
import time
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import msgspec

from ..core import PhotoRef, PhotoSource
from ..files.disks import has_reliable_ctime
from ..files.writing import write_atomically
from ..images.sources import PhotoError, read_photo

HashedPhotos = Mapping[PhotoSource, PhotoRef | PhotoError]

_LARGE = 50_000
"""A size in bytes. Hashing a smaller file is faster than a lookup or a hand-over to a thread."""
_PNG_DEPTH_OFFSET = 24
"""The offset of the bit depth in a PNG file."""
_SETTLED_NS = 2 * 10**9
"""A file that changed more recently than this could change again with the same timestamp."""


class PhotoHashes:
    """The photo hashes of this command, and those saved by earlier commands on the same data.

    A saved hash is used only if the file has the same inode, size, modification time and change
    time, and only on a file system that updates the change time at every write. Size and
    modification time alone would miss a file that was replaced.
    """

    def __init__(self) -> None:
        self._found: dict[PhotoSource, PhotoRef | PhotoError] = {}
        self._unsaved: dict[Path, dict[str, PhotoRef]] = {}

    def of(self, sources: Sequence[PhotoSource], data: Path, photo_cache: Path) -> HashedPhotos:
        """Hash these photos of the data set at `data`, and return every hash found so far."""
        if not (new := [source for source in sources if source not in self._found]):
            return self._found
        file = photo_cache / "hashes" / hashlib.sha256(os.fsencode(data.resolve())).hexdigest()
        large = _large_files(new)
        known, keys = self._unsaved.get(file) or _read(file), _change_keys(large, data)
        self._found |= {source: known[s] for source, s in keys.items() if s in known}
        self._found |= _hashed([source for source in new if source not in large])
        unknown, threads = [f for f in large if f not in self._found], min(8, os.cpu_count() or 1)
        with ThreadPoolExecutor(threads) as pool:
            for share in pool.map(_hashed, [unknown[at::threads] for at in range(threads)]):
                self._found |= share
        hashed = ((keys.get(source), self._found[source]) for source in unknown)
        if learnt := {s: image for s, image in hashed if s and isinstance(image, PhotoRef)}:
            self._unsaved[file] = known | learnt
        return self._found

    def save(self) -> None:
        """Save the hashes for the next command. They only save time, so a failure is ignored."""
        self._found = {}
        while self._unsaved:
            file, hashes = self._unsaved.popitem()
            with suppress(OSError):
                write_atomically(file, msgspec.json.encode(hashes))


def _read(file: Path) -> dict[str, PhotoRef]:
    try:
        return msgspec.json.decode(file.read_bytes(), type=dict[str, PhotoRef])
    except (OSError, ValueError, msgspec.DecodeError):
        return {}


def _large_files(sources: Sequence[PhotoSource]) -> dict[PhotoSource, os.stat_result]:
    large: dict[PhotoSource, os.stat_result] = {}
    for source in sources:
        with suppress(OSError):  # Reading it will say what is wrong.
            if isinstance(source, Path) and (stat := source.stat()).st_size >= _LARGE:
                large[source] = stat
    return large


def _change_keys(files: Mapping[PhotoSource, os.stat_result], data: Path) -> dict[PhotoSource, str]:
    """Give each file a key that changes whenever its content does, where that can be relied on."""
    if not files or not has_reliable_ctime(data):
        return {}
    device, settled = data.stat().st_dev, time.time_ns() - _SETTLED_NS
    return {
        file: f"{stat.st_ino} {stat.st_size} {stat.st_mtime_ns} {stat.st_ctime_ns}"
        for file, stat in files.items()
        if stat.st_dev == device and stat.st_ctime_ns < settled
    }


def _hashed(sources: Sequence[PhotoSource]) -> HashedPhotos:
    found: dict[PhotoSource, PhotoRef | PhotoError] = {}
    for source in sources:
        try:
            found[source] = _reference_to(read_photo(source))
        except PhotoError as error:
            found[source] = error
    return found


def _reference_to(data: bytes) -> PhotoRef:
    sha256 = hashlib.sha256(data).hexdigest()
    is_deep_png = (
        data.startswith(b"\x89PNG") and data[_PNG_DEPTH_OFFSET : _PNG_DEPTH_OFFSET + 1] == b"\x10"
    )
    if not (is_deep_png or data.startswith((b"II", b"MM"))):
        return PhotoRef(sha256)
    from ..images.pixels import needs_rescaling

    return PhotoRef(sha256, rescaled=needs_rescaling(data))
