"""Find an Image's bytes and prepare them for a model."""

import hashlib
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from ..core import Edit, Image, ImageRecipe, Photo, PhotoSource

if TYPE_CHECKING:
    from PIL.Image import Image as Picture

MAX_PHOTO_BYTES = 500_000_000


class PhotoError(Exception):
    """This photo cannot be sent. Its sample fails, and the others go on."""


class Missing(NamedTuple):
    """The source of a photo that could not be had."""

    reason: str

    def read_bytes(self) -> bytes:
        raise PhotoError(self.reason)


Editor = Callable[["Picture", Edit], "Picture"]


class Photos:
    """The photographs of a data set, by content. Safe to use from several threads."""

    def __init__(self, sources: Mapping[str, PhotoSource]) -> None:
        self._sources = sources
        self.editors: dict[str, Editor] = {}
        """Users' own edits, by the name that an Edit gives."""

    def paths(self) -> dict[str, Path]:
        return {
            sha: file.absolute() for sha, file in self._sources.items() if isinstance(file, Path)
        }

    def prepare(self, image: Image, recipe: ImageRecipe) -> Photo:
        from .pixels import prepare

        data = read_photo(self._sources[image.sha256])
        if hashlib.sha256(data).hexdigest() != image.sha256:
            raise PhotoError("the photo changed while the run was going")
        return prepare(data, recipe, image.edits, self.editors)

    def size(self, image: Image, recipe: ImageRecipe) -> tuple[int, int]:
        """The size that `prepare` would send, from the file's header where that tells."""
        from .pixels import opened

        if image.edits:
            photo = self.prepare(image, recipe)
            return photo.width, photo.height
        with opened(read_photo(self._sources[image.sha256])) as header:
            return recipe.fit(*header.size)


def read_photo(source: PhotoSource) -> bytes:
    try:
        if isinstance(source, Path) and source.stat().st_size > MAX_PHOTO_BYTES:
            raise PhotoError(f"the photo is over the limit of {MAX_PHOTO_BYTES / 1e6:.0f} MB")
        return source.read_bytes()
    except OSError as error:
        raise PhotoError(f"the photo cannot be opened ({error.strerror})") from None
