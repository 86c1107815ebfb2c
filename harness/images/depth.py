"""Reduce a photo of more than 8 bits a channel to 8, scaled by the bit depth that it really uses.

Cameras and microscopes put 10, 12 or 14 bits into a 16-bit file, and no header says so.
"""

import io
import re
import sys
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

_FULL_SCALES = (1, *(2**bits - 1 for bits in (8, 10, 12, 14, 16)))
_DEEP_COLOUR = re.compile(r"RGB[AX]?;16[BLN]")
_OTHER_BYTE = {"B": "L", "L": "B", "N": "B" if sys.byteorder == "little" else "L"}


def is_high_bit_depth(image: Image.Image) -> bool:
    """Whether an image that has not been decoded yet has more than 8 bits a channel."""
    tiles = getattr(image, "tile", ())
    is_colour = tiles and _DEEP_COLOUR.fullmatch(_raw_mode(tiles[0]))
    return image.mode.startswith(("I", "F")) or bool(is_colour)


def in_eight_bits(image: Image.Image, data: bytes) -> Image.Image:
    """Scale a high-bit-depth image to 8 bits. Pillow's own conversion clips greys to white."""
    values = _values(image, data)
    full_scale = _full_scale(values)
    if values.ndim == 2:
        return Image.fromarray((values * (255 / full_scale)).round().astype(np.uint8))
    pixels = np.array(image)
    if full_scale < _FULL_SCALES[-1]:
        pixels[..., :3] = (values * (255 / full_scale)).round()
    return Image.fromarray(pixels)


def uses_part_of_its_depth(image: Image.Image, data: bytes) -> bool:
    """Whether a high-bit-depth image uses under 16 bits. Greys of 8 bits or fewer do not count."""
    values = _values(image, data)
    full_scale, is_grey = _full_scale(values), values.ndim == 2
    if is_grey and full_scale <= 255:
        return False
    return full_scale < _FULL_SCALES[-1]


def _full_scale(values: NDArray[Any]) -> float:
    brightest = float(values.max())
    return next((top for top in _FULL_SCALES if brightest <= top), brightest)


def _values(image: Image.Image, data: bytes) -> NDArray[np.float32]:
    """The greys or the colours at their full depth, without any alpha."""
    if image.mode.startswith(("I", "F")):
        return np.nan_to_num(np.asarray(image, dtype=np.float32)).clip(0)
    # Pillow keeps only each colour's upper byte. Told the other byte order, it keeps the lower.
    with Image.open(io.BytesIO(data)) as again:
        again.tile = [*map(_with_other_byte_order, again.tile)]
        lower = np.asarray(again)[..., :3]
    upper = np.asarray(image)[..., :3].astype(np.uint16)
    return np.asarray(upper * 256 + lower, dtype=np.float32)


def _raw_mode(tile: Any) -> str:
    return str(tile.args[0] if isinstance(tile.args, tuple) and tile.args else tile.args)


def _with_other_byte_order(tile: Any) -> Any:
    mode = _raw_mode(tile)
    swapped = mode[:-1] + _OTHER_BYTE[mode[-1]]
    return tile._replace(
        args=(swapped, *tile.args[1:]) if isinstance(tile.args, tuple) else swapped
    )
