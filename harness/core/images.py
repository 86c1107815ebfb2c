"""A request's reference to a photo, the limits on a photo's size, and the bytes that are sent."""

import math
from typing import Literal, Protocol

import pybase64
from msgspec import Struct


class Edit(Struct, frozen=True, omit_defaults=True):
    """A change to an image's pixels, such as a blur."""

    name: str
    amount: float = 0
    seed: int = 0
    region: tuple[int, int, int, int] | None = None
    """The left, top, right and bottom of a region, in pixels of the upright original."""
    box: tuple[float, float, float, float] | None = None
    """The left, top, right and bottom of a zoom, as fractions of the photo after earlier edits."""


class PhotoRef(Struct, frozen=True, omit_defaults=True, gc=False):
    """A photograph identified by its content, so that its file name can never reach a model."""

    sha256: str
    edits: tuple[Edit, ...] = ()
    rescaled: bool = False
    """True if the photo uses only part of its 16-bit range, and is brightened before it is sent.

    This is part of the cache key, so that a reply to the dark version is not reused.
    """


class PhotoSource(Protocol):
    """Anything that a photograph's bytes can be read from, such as a Path."""

    def read_bytes(self) -> bytes: ...


class EncodedPhoto(Struct, frozen=True):
    """Encoded pixels, ready for a model."""

    data: bytes
    media_type: str
    width: int
    height: int

    def as_base64(self) -> str:
        return pybase64.b64encode_as_string(self.data)

    def as_data_url(self) -> str:
        return f"data:{self.media_type};base64,{self.as_base64()}"


class ImageRecipe(Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    """A backend's limits on the size of a photo. Photos are shrunk to fit, and never enlarged."""

    max_bytes: int = 3_750_000
    long_side: int = 8000
    short_side: int | None = None
    patch: int = 32
    max_patches: int | None = None
    patch_rule: Literal["largest", "whole"] = "largest"

    def fit(self, width: int, height: int) -> tuple[int, int]:
        """The width and height at which a photo of this size is sent."""
        scale = min(1, self.long_side / max(width, height))
        if self.short_side:
            scale = min(scale, self.short_side / min(width, height))
        width, height = _scaled(width, height, scale)
        if self.max_patches is None or self.patches(width, height) <= self.max_patches:
            return width, height
        shrink = self._to_whole_patches if self.patch_rule == "whole" else self._to_largest
        return shrink(width, height, self.max_patches)

    def patches(self, width: int, height: int) -> int:
        return math.ceil(width / self.patch) * math.ceil(height / self.patch)

    def _to_largest(self, width: int, height: int, budget: int) -> tuple[int, int]:
        """Anthropic's rule: the largest size of the same shape within the budget."""
        long_side = max(width, height)
        sizes = (_scaled(width, height, side / long_side) for side in range(long_side, 0, -1))
        return next(size for size in sizes if self.patches(*size) <= budget)

    def _to_whole_patches(self, width: int, height: int, budget: int) -> tuple[int, int]:
        """OpenAI's rule: scale to the budget's area, then down to a whole number of patches."""
        scale = self.patch * math.sqrt(budget / (width * height))
        across, down = width * scale / self.patch, height * scale / self.patch
        scale *= min(max(1, int(across)) / across, max(1, int(down)) / down)
        return max(1, int(width * scale + 1e-6)), max(1, int(height * scale + 1e-6))


def _scaled(width: int, height: int, scale: float) -> tuple[int, int]:
    return max(1, round(width * scale)), max(1, round(height * scale))
