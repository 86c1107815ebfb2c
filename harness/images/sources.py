"""The sources of photographs' bytes, and the errors of reading them."""

import os
from collections.abc import Callable, Collection, Mapping
from io import FileIO
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from ..core import Edit, InputError, PhotoSource
from ..files.writing import write_atomically

if TYPE_CHECKING:
    from PIL.Image import Image as Picture

MAX_PHOTO_BYTES = 500_000_000


class PhotoError(Exception):
    """This photo cannot be sent. Its sample fails, and the others go on."""


class MissingPhoto(NamedTuple):
    """The source of a photo that could not be found or downloaded. Reading it raises PhotoError."""

    reason: str

    def read_bytes(self) -> bytes:
        raise PhotoError(self.reason)


class DeferredPhoto(NamedTuple):
    """A photo that is fetched or unpacked only if needed. `fetch` takes many keys at once."""

    key: Any
    fetch: Callable[[Collection[Any]], Mapping[Any, PhotoSource]]

    def read_bytes(self) -> bytes:
        return self.fetch([self.key])[self.key].read_bytes()


Editor = Callable[["Picture", Edit], "Picture"]


def read_photo(source: PhotoSource) -> bytes:
    """A photograph's bytes. Raises PhotoError if they cannot be read."""
    try:
        if not isinstance(source, Path):
            return source.read_bytes()
        with FileIO(source) as file:
            if os.fstat(file.fileno()).st_size > MAX_PHOTO_BYTES:
                raise PhotoError(f"the photo is over the limit of {MAX_PHOTO_BYTES / 1e6:.0f} MB")
            return file.readall()
    except OSError as error:
        raise PhotoError(f"the photo cannot be opened ({error.strerror})") from None


def store_photo(path: Path, data: bytes) -> Path:
    """Keep a photo that was downloaded, unpacked or drawn, unless it is there already."""
    try:
        if not (path.is_file() and path.stat().st_size == len(data)):
            write_atomically(path, data)
    except OSError as error:
        raise InputError(
            f"{path.parent} cannot be written ({error.strerror}). Make room, or move --cache."
        ) from None
    return path
