"""Make any photo upright, sRGB, free of metadata and small enough to send."""

import io
import struct
import warnings
from functools import lru_cache

from PIL import ExifTags, Image, ImageCms, ImageOps, UnidentifiedImageError

from ..core import ImageRecipe, Photo
from .jpeg import without_metadata
from .photos import PhotoError

MAX_PIXELS = 170_000_000

_FORMATS = ("JPEG", "PNG", "WEBP", "TIFF", "GIF", "BMP")
_JPEG_QUALITY = 90
_TOO_LARGE = f"the photo is over the limit of {MAX_PIXELS // 10**6} megapixels"
_DAMAGE = (OSError, ValueError, SyntaxError, EOFError, struct.error)

# The limit above replaces Pillow's warning, and damaged EXIF is about to be dropped anyway.
warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)
warnings.filterwarnings("ignore", message=".*(EXIF|Metadata Warning)", module="PIL")


def prepare(data: bytes, recipe: ImageRecipe) -> Photo:
    try:
        with Image.open(io.BytesIO(data), formats=_FORMATS) as image:
            if image.width * image.height > MAX_PIXELS:
                raise PhotoError(_TOO_LARGE)
            return _passed_through(image, data, recipe) or _redrawn(image, recipe)
    except Image.DecompressionBombError:
        raise PhotoError(_TOO_LARGE) from None
    except UnidentifiedImageError:
        raise PhotoError(f"the file is not a readable image ({', '.join(_FORMATS)})") from None
    except _DAMAGE as error:
        raise PhotoError(f"the photo is truncated or damaged ({error})") from None


def _passed_through(image: Image.Image, data: bytes, recipe: ImageRecipe) -> Photo | None:
    """A JPEG that is already right keeps its pixels exactly."""
    width, height = image.size
    if (
        image.format not in ("JPEG", "MPO")
        or image.mode != "RGB"
        or recipe.fit(width, height) != image.size
        or image.getexif().get(ExifTags.Base.Orientation, 1) in range(2, 9)
        or _colour_transform(image.info.get("icc_profile"), image.mode)
    ):
        return None
    stripped = without_metadata(data)
    if stripped is None or len(stripped) > recipe.max_bytes:
        return None
    image.draft("L", (1, 1))  # The cheapest decoding that still reads every block.
    image.load()
    return Photo(stripped, "image/jpeg", width, height)


def _redrawn(image: Image.Image, recipe: ImageRecipe) -> Photo:
    size = recipe.fit(*image.size)
    lossless = image.format in ("PNG", "GIF", "BMP") and size == image.size
    image.draft(None, size)
    drawn = _in_srgb(image).resize(size, Image.Resampling.LANCZOS)
    drawn.getexif()[ExifTags.Base.Orientation] = image.getexif().get(ExifTags.Base.Orientation, 1)
    ImageOps.exif_transpose(drawn, in_place=True)
    drawn.info = {}
    photo = _encoded(drawn, "PNG" if lossless else "JPEG")
    while len(photo.data) > recipe.max_bytes:
        if photo.media_type == "image/jpeg":
            scale = 0.95 * (recipe.max_bytes / len(photo.data)) ** 0.5
            drawn = ImageOps.scale(drawn, scale, Image.Resampling.LANCZOS)
        photo = _encoded(drawn, "JPEG")
    return photo


def _in_srgb(image: Image.Image) -> Image.Image:
    profile = image.info.get("icc_profile")
    if image.mode.startswith(("I", "F")):
        image = _in_eight_bits(image)
    if image.has_transparency_data:
        white = Image.new("RGBA", image.size, "white")
        image = Image.alpha_composite(white, image.convert("RGBA")).convert("RGB")
    if transform := _colour_transform(profile, image.mode):
        return transform.apply(image)
    return image if image.mode == "RGB" else image.convert("RGB")


def _in_eight_bits(image: Image.Image) -> Image.Image:
    """Pillow's own conversion clips deep greys to white."""
    import numpy as np

    values = np.nan_to_num(np.asarray(image, dtype=np.float32)).clip(0)
    brightest = float(values.max())
    full_scale = next((top for top in (1, 255, 65_535) if brightest <= top), brightest)
    return Image.fromarray((values * (255 / full_scale)).round().astype(np.uint8))


@lru_cache(maxsize=16)
def _colour_transform(profile: bytes | None, mode: str) -> ImageCms.ImageCmsTransform | None:
    """Dropping a wide-gamut profile without converting would dull the colours."""
    if not profile:
        return None
    try:
        source = ImageCms.ImageCmsProfile(io.BytesIO(profile))
        if "sRGB" in (source.profile.profile_description or ""):
            return None
        srgb = ImageCms.createProfile("sRGB")
        # Without its cache a transform can be shared between threads.
        return ImageCms.buildTransform(source, srgb, mode, "RGB", flags=ImageCms.Flags.NOCACHE)
    except (OSError, ImageCms.PyCMSError):
        return None


def _encoded(image: Image.Image, image_format: str) -> Photo:
    buffer = io.BytesIO()
    image.save(buffer, image_format, quality=_JPEG_QUALITY)
    return Photo(buffer.getvalue(), f"image/{image_format.lower()}", *image.size)
