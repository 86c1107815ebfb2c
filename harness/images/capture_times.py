"""When a photo or a video was taken, by the camera's own clock."""

import re
import struct
from datetime import datetime, timedelta
from pathlib import Path
from typing import BinaryIO

from ..files.times import as_time
from .finding import is_photo

_HEAD_BYTES = 1 << 16
_WRITTEN_TIME = re.compile(
    rb"\d{4}[:/-]\d\d[:/-]\d\d \d\d:\d\d:\d\d|\w{3} \w{3} [ \d]\d \d\d:\d\d:\d\d \d{4}"
)
_MOVIE_EPOCH, _EARLIEST_YEAR = datetime(1904, 1, 1), 1990


def capture_time(file: Path) -> datetime | None:
    """The time recorded inside a file. The file's own date is not used, since copying resets it."""
    try:
        if is_photo(file.name):
            return _of_photo(file)
        with file.open("rb") as stream:
            head = stream.read(_HEAD_BYTES)
            if written := _WRITTEN_TIME.search(head):  # RAW and AVI files have it as text.
                return as_time(written[0].decode())
            return _of_movie(stream) if head[4:8] in (b"ftyp", b"moov", b"mdat", b"wide") else None
    except (OSError, OverflowError, struct.error):
        return None


def _of_photo(file: Path) -> datetime | None:
    from .pixels import original_time

    return as_time(original_time(file))


def _of_movie(stream: BinaryIO) -> datetime | None:
    """The creation time in the header of an MP4 or QuickTime file, which may follow its frames."""
    place = 0
    while True:
        stream.seek(place)
        size, kind, rest = struct.unpack(">I4s12s", stream.read(20))
        if kind == b"mvhd":
            time = _MOVIE_EPOCH + timedelta(seconds=int.from_bytes(rest[4 : 12 if rest[0] else 8]))
            return time if time.year >= _EARLIEST_YEAR else None
        if size == 1:
            size = int.from_bytes(rest[:8])
        if size < 8:
            return None
        place += 8 if kind == b"moov" else size
