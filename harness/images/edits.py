"""The built-in changes to pixels. Their results are cached by name, so they must never change."""

import io
import random
from collections.abc import Callable

from PIL import Image, ImageDraw, ImageEnhance, ImageFilter, ImageOps

from ..core import Edit
from .sources import PhotoError


def apply_edit(image: Image.Image, edit: Edit) -> Image.Image:
    if edit.region:
        left, top, right, bottom = edit.region
        region = max(0, left), max(0, top), min(image.width, right), min(image.height, bottom)
        if region[0] >= region[2] or region[1] >= region[3]:
            raise PhotoError(f"the box {edit.region} lies outside the photo")
        return image.crop(region) if edit.name == "crop" else _boxed(image, region)
    if edit.box:
        return _zoomed(image, *edit.box)
    if edit.name == "tile":
        return _tile(image, int(edit.amount), edit.seed)
    return _EDITS[edit.name](image, edit.amount, random.Random(edit.seed))


def _zoomed(
    image: Image.Image, left: float, top: float, right: float, bottom: float
) -> Image.Image:
    width, height = image.size
    x, y = min(round(left * width), width - 1), min(round(top * height), height - 1)
    return image.crop((x, y, max(round(right * width), x + 1), max(round(bottom * height), y + 1)))


def _tile(image: Image.Image, side: int, place: int) -> Image.Image:
    row, column = divmod(place, side)
    left, top = column * image.width // side, row * image.height // side
    right, bottom = (column + 1) * image.width // side, (row + 1) * image.height // side
    return image.crop((left, top, max(right, left + 1), max(bottom, top + 1)))


def _boxed(image: Image.Image, region: tuple[int, int, int, int]) -> Image.Image:
    ImageDraw.Draw(image).rectangle(region, outline="red", width=max(2, max(image.size) // 150))
    return image


def _rotated(image: Image.Image, degrees: float, rng: random.Random) -> Image.Image:
    angle = degrees if rng.random() < 0.5 else -degrees
    return image.rotate(angle, Image.Resampling.BICUBIC, expand=True, fillcolor="grey")


def _cropped(image: Image.Image, kept: float, rng: random.Random) -> Image.Image:
    width, height = (max(1, round(side * kept)) for side in image.size)
    left, top = (
        round(rng.random() * spare) for spare in (image.width - width, image.height - height)
    )
    return image.crop((left, top, left + width, top + height))


def _compressed(image: Image.Image, quality: float, rng: random.Random) -> Image.Image:
    buffer = io.BytesIO()
    image.save(buffer, "JPEG", quality=int(quality))
    return Image.open(buffer)


def _shrunk(image: Image.Image, long_side: float, rng: random.Random) -> Image.Image:
    image.thumbnail((long_side, long_side), Image.Resampling.LANCZOS)
    return image


_EDITS: dict[str, Callable[[Image.Image, float, random.Random], Image.Image]] = {
    "flip": lambda image, *_: ImageOps.mirror(image),
    "rotation": _rotated,
    "crop": _cropped,
    "blur": lambda image, share, _: image.filter(ImageFilter.GaussianBlur(share * max(image.size))),
    "jpeg": _compressed,
    "low-resolution": _shrunk,
    "greyscale": lambda image, share, _: ImageEnhance.Color(image).enhance(1 - share),
    "low-light": lambda image, share, _: ImageEnhance.Brightness(image).enhance(share),
}
