"""The size of each photo as it was taken, for a run to keep."""

import hashlib
import os
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

import msgspec

from ..files.writing import write_whole

Size = tuple[int, int]


def photo_sizes(paths: Mapping[str, Path], source: str, cache: Path) -> dict[str, Size]:
    """The upright width and height of each readable photo, by its hash.

    A cache that exists remembers them for the next command on the data at `source`.
    """
    file = cache / "sizes" / hashlib.sha256(os.fsencode(source)).hexdigest()
    sizes: dict[str, Size] = {}
    with suppress(OSError, ValueError, msgspec.DecodeError):
        sizes = msgspec.json.decode(file.read_bytes(), type=dict[str, Size])
    if unknown := paths.keys() - sizes.keys():
        from ..images.pixels import upright_size

        sizes |= {sha: size for sha in unknown if (size := upright_size(paths[sha]))}
        if cache.is_dir():
            with suppress(OSError):
                write_whole(file, msgspec.json.encode(sizes))
    return sizes
