"""Read the original size of each photo, which a run stores."""

import hashlib
import os
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

import msgspec

from ..files.writing import write_atomically

Size = tuple[int, int]


def photo_sizes(paths: Mapping[str, Path], source: str, cache: Path) -> dict[str, Size]:
    """The upright width and height of each readable photo, by its hash.

    If the cache folder exists, the sizes are saved there for the next command on `source`.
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
                write_atomically(file, msgspec.json.encode(sizes))
    return sizes
