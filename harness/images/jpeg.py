"""Work on a JPEG's own bytes: remove its metadata losslessly, and decode it strictly.

A JPEG is decoded even if it is then sent unchanged. That takes a third of the preparation time, and
is the only way to find one that has lost a piece from its middle.
"""

import re

import numpy as np
import simplejpeg
from numpy.typing import NDArray

_START_OF_SCAN, _END_OF_IMAGE, _APP0, _ADOBE = 0xDA, 0xD9, 0xE0, 0xEE
_MARKER = re.compile(rb"\xff[^\x00\xd0-\xd7\xff]")
# What decoders need of the JFIF and Adobe segments: they say how the colours are coded.
_PLAIN_JFIF = b"\xff\xe0\x00\x10JFIF\x00\x01\x01\x00\x00\x01\x00\x01\x00\x00"
_ADOBE_LENGTH = 16
# A few stray bytes are a common quirk of cameras. Thousands are a hole in the file.
_MISSING_DATA = re.compile(r"premature end|bad huffman|instead of RST|\d{4} extraneous", re.I)


def without_metadata(data: bytes) -> bytes | None:
    """Keep only the segments that draw the picture. None if the file ends before it does."""
    kept, position = [data[:2]], 2
    while marker := _MARKER.search(data, position):
        start = marker.start()
        code = data[start + 1]
        if code == _END_OF_IMAGE:
            return b"".join([*kept, marker[0]])
        position = start + 2 + int.from_bytes(data[start + 2 : start + 4])
        if code == _START_OF_SCAN:
            if (end := _end_of_scan(data, position)) is None:
                return None
            position = end
        if code == _APP0 and data.startswith(b"JFIF", start + 4):
            kept.append(_PLAIN_JFIF)
        elif code < _APP0 or (code == _ADOBE and position - start == _ADOBE_LENGTH):
            kept.append(data[start:position])
    return None


def _end_of_scan(data: bytes, start: int) -> int | None:
    """The position of the next `_MARKER`, found at a tenth of the cost of searching with it."""
    scan = np.frombuffer(data, np.uint8)[start:]
    escapes = np.flatnonzero(scan[:-1] == 0xFF)
    codes = scan[escapes + 1]
    markers = escapes[(codes != 0) & (codes != 0xFF) & (codes & 0xF8 != 0xD0)]
    return start + int(markers[0]) if len(markers) else None


def decoded(data: bytes, size: tuple[int, int], colours: str) -> NDArray[np.uint8] | None:
    """Decode at the cheapest scale that is at least `size`. Return None if only Pillow can decode
    it.

    Raises OSError if picture data is missing, which Pillow would fill in with grey.
    """
    try:
        pixels: NDArray[np.uint8] = simplejpeg.decode_jpeg(
            data, colours, min_width=size[0], min_height=size[1], strict=True
        )
    except ValueError as error:
        if _MISSING_DATA.search(str(error)):
            raise OSError(error) from None
        return None
    return pixels
