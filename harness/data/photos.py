"""Find an Image's bytes and prepare them for a model."""

import hashlib
from collections.abc import Mapping
from pathlib import Path

from ..core import Image, ImageRecipe, Photo, PhotoSource

MAX_PHOTO_BYTES = 500_000_000


class PhotoError(Exception):
    """This photo cannot be sent. Its sample fails, and the others go on."""


class Photos:
    """The photographs of a data set, by content. Safe to use from several threads."""

    def __init__(self, sources: Mapping[Image, PhotoSource]) -> None:
        self._sources = sources

    def prepare(self, image: Image, recipe: ImageRecipe) -> Photo:
        from .pixels import prepare

        data = read_photo(self._sources[image])
        if hashlib.sha256(data).hexdigest() != image.sha256:
            raise PhotoError("the photo changed while the run was going")
        return prepare(data, recipe)

    def size(self, image: Image, recipe: ImageRecipe) -> tuple[int, int]:
        """The most that `prepare` would send, from the file's header alone."""
        from .pixels import opened

        with opened(read_photo(self._sources[image])) as header:
            return recipe.fit(*header.size)


def read_photo(source: PhotoSource) -> bytes:
    try:
        if isinstance(source, Path) and source.stat().st_size > MAX_PHOTO_BYTES:
            raise PhotoError(f"the photo is over the limit of {MAX_PHOTO_BYTES / 1e6:.0f} MB")
        return source.read_bytes()
    except OSError as error:
        raise PhotoError(f"the photo cannot be opened ({error.strerror})") from None
