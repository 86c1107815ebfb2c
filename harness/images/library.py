"""A data set's photographs, found by their content and prepared on demand."""

import hashlib
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING

from ..core import EncodedPhoto, ImageRecipe, PhotoRef, PhotoSource
from .sources import Editor, PhotoError, read_photo

if TYPE_CHECKING:
    from PIL.Image import Image as Picture


class PhotoLibrary:
    """The photographs of a data set, by content. Safe to use from several threads."""

    def __init__(self, sources: Mapping[str, PhotoSource]) -> None:
        self._sources = dict(sources)
        self.editors: dict[str, Editor] = {}
        """Users' own edits, by the name that an Edit gives."""
        self._sizes: dict[str, tuple[int, int]] = {}
        """The sizes in the headers that have been read, by each photo's hash."""

    def paths(self) -> dict[str, Path]:
        return {
            sha: file.absolute() for sha, file in self._sources.items() if isinstance(file, Path)
        }

    def copy(self) -> "PhotoLibrary":
        """A library of the same photos, to which one run can add its own."""
        library = PhotoLibrary(self._sources)
        library._sizes = self._sizes
        return library

    def add(self, sources: Mapping[str, PhotoSource]) -> None:
        self._sources.update(sources)

    def picture(self, image: PhotoRef) -> "Picture":
        """The photo as a full-size Pillow image, for a user's own code."""
        from .pixels import full_size_picture

        return full_size_picture(self._read(image), image.edits, self.editors)

    def _read(self, image: PhotoRef) -> bytes:
        data = read_photo(self._sources[image.sha256])
        if hashlib.sha256(data).hexdigest() != image.sha256:
            raise PhotoError("the photo changed while the run was going")
        return data

    def prepare(self, image: PhotoRef, recipe: ImageRecipe) -> EncodedPhoto:
        from .pixels import prepare

        return prepare(self._read(image), recipe, image.edits, self.editors)

    def size(self, image: PhotoRef, recipe: ImageRecipe) -> tuple[int, int]:
        """The size that `prepare` would send. Without edits, only the file's header is decoded."""
        from .pixels import opened

        if image.edits:
            photo = self.prepare(image, recipe)
            return photo.width, photo.height
        if image.sha256 not in self._sizes:
            with opened(read_photo(self._sources[image.sha256])) as header:
                self._sizes[image.sha256] = header.size
        return recipe.fit(*self._sizes[image.sha256])
