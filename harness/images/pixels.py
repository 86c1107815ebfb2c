"""Make any photo upright, sRGB, free of metadata and small enough to send."""

import io
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import lru_cache
from pathlib import Path

from PIL import ExifTags, Image, ImageCms, ImageOps, UnidentifiedImageError

from ..core import Edit, EncodedPhoto, ImageRecipe
from .depth import in_eight_bits, is_high_bit_depth, uses_part_of_its_depth
from .edits import apply_edit
from .jpeg import decoded, without_metadata
from .sources import Editor, PhotoError

MAX_PIXELS = 170_000_000

_FORMATS = ("JPEG", "PNG", "WEBP", "TIFF", "GIF", "BMP")
_JPEG_QUALITY = 90
_FILTER = Image.Resampling.HAMMING  # For shrinking it rivals bicubic, at two thirds of the work.
_TOO_LARGE = f"the photo is over the limit of {MAX_PIXELS // 10**6} megapixels"
_JPEGS = ("JPEG", "MPO")
_ORIENTATION_FIXES = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}

# The limit above replaces Pillow's warning, and damaged EXIF is about to be dropped anyway.
warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)
warnings.filterwarnings("ignore", message=".*(EXIF|Metadata Warning)", module="PIL")


def prepare(
    data: bytes, recipe: ImageRecipe, edits: Sequence[Edit], editors: Mapping[str, Editor]
) -> EncodedPhoto:
    """Decode, edit and shrink a photo, and encode it within the recipe's limits."""
    with opened(data) as image:
        if not edits and (photo := _passed_through(image, data, recipe)):
            return photo
        # A region is given in the original's pixels. Other edits act on what the model would see.
        crops = any(edit.region or edit.box or edit.name == "tile" for edit in edits)
        size = image.size if crops else recipe.fit(*image.size)
        lossless = image.format in ("PNG", "GIF", "BMP") and recipe.fit(*image.size) == image.size
        picture = _normalised(image, data, size)
    for at, edit in enumerate(edits):
        picture = editors.get(edit.name, apply_edit)(picture, edit)
        if not any(later.box for later in edits[at + 1 :]):  # A zoom needs every pixel.
            picture = picture.resize(recipe.fit(*picture.size), _FILTER)
    return _encoded_within(recipe.max_bytes, picture, lossless)


@contextmanager
def opened(data: bytes) -> Iterator[Image.Image]:
    """Open an image. Damage found now or while decoding is raised as a PhotoError."""
    try:
        with Image.open(io.BytesIO(data), formats=_formats_for(data)) as image:
            if image.width * image.height > MAX_PIXELS:
                raise PhotoError(_TOO_LARGE)
            yield image
    except Image.DecompressionBombError:
        raise PhotoError(_TOO_LARGE) from None
    except UnidentifiedImageError:
        raise PhotoError(
            f"the file is not a readable image ({', '.join(_FORMATS)}, HEIC)"
        ) from None
    except PhotoError:
        raise
    except Exception as error:  # noqa: BLE001 (a damaged file can make Pillow raise anything)
        raise PhotoError(f"the photo is truncated or damaged ({error})") from None


def full_size_picture(
    data: bytes, edits: Sequence[Edit], editors: Mapping[str, Editor]
) -> Image.Image:
    """A photo upright, in sRGB and edited, at its full size."""
    with opened(data) as image:
        picture = _normalised(image, data, image.size)
    for edit in edits:
        picture = editors.get(edit.name, apply_edit)(picture, edit)
    return picture


def upright_size(file: Path) -> tuple[int, int] | None:
    """A photo's width and height from its header alone, or None if that cannot be read."""
    try:
        with file.open("rb") as stream:
            formats = _formats_for(stream.read(8))
            with Image.open(stream, formats=formats) as image:
                # A PNG would be decoded whole in search of its EXIF.
                exif = image.getexif() if "exif" in image.info else {}
                on_its_side = exif.get(ExifTags.Base.Orientation) in (5, 6, 7, 8)
                return (image.height, image.width) if on_its_side else image.size
    except Exception:  # noqa: BLE001 (a damaged file can make Pillow raise anything)
        return None


def original_time(file: Path) -> str:
    """When a photo was taken, as its EXIF states it, or an empty string."""
    try:
        with file.open("rb") as stream:
            formats = _formats_for(stream.read(8))
            with Image.open(stream, formats=formats) as image:
                if "exif" not in image.info and image.format != "TIFF":
                    return ""
                exif = image.getexif()
                taken = exif.get_ifd(ExifTags.IFD.Exif).get(ExifTags.Base.DateTimeOriginal)
                taken = taken or exif.get(ExifTags.Base.DateTimeOriginal)
                return str(taken or exif.get(ExifTags.Base.DateTime, "")).strip("\0 ")
    except Exception:  # noqa: BLE001 (a damaged file can make Pillow raise anything)
        return ""


def needs_rescaling(data: bytes) -> bool:
    """Whether a photo has 16 bits a channel but uses 14 or fewer. False if it is damaged."""
    with suppress(PhotoError), opened(data) as image:
        return is_high_bit_depth(image) and uses_part_of_its_depth(image, data)
    return False


def _formats_for(data: bytes) -> tuple[str, ...]:
    if data[4:8] != b"ftyp":
        return _FORMATS
    import pi_heif

    pi_heif.register_heif_opener()
    return ("HEIF",)


def _passed_through(image: Image.Image, data: bytes, recipe: ImageRecipe) -> EncodedPhoto | None:
    """Remove a JPEG's metadata and keep its pixels. Return None if it needs re-encoding."""
    if (
        image.format not in _JPEGS
        or image.mode != "RGB"
        or recipe.fit(*image.size) != image.size
        or _orientation_fix(image) is not None
        or _colour_transform(image.info.get("icc_profile"), image.mode)
    ):
        return None
    stripped = without_metadata(data)
    if stripped is None or len(stripped) > recipe.max_bytes:
        return None
    is_intact = decoded(stripped, (1, 1), "GRAY") is not None
    return EncodedPhoto(stripped, "image/jpeg", *image.size) if is_intact else None


def _loaded(image: Image.Image, data: bytes, size: tuple[int, int]) -> Image.Image:
    """Decode the pixels, at no less than `size`."""
    if image.format in _JPEGS:
        plain = image.mode == "RGB"
        pixels = decoded(data, size, "RGB") if plain else decoded(data, (1, 1), "GRAY")
        if plain and pixels is not None:
            return Image.fromarray(pixels)
    image.draft(None, size)
    image.load()
    return image


def _orientation_fix(image: Image.Image) -> Image.Transpose | None:
    orientation = image.getexif().get(ExifTags.Base.Orientation)
    return _ORIENTATION_FIXES.get(orientation) if isinstance(orientation, int) else None


def _normalised(image: Image.Image, data: bytes, size: tuple[int, int]) -> Image.Image:
    """The photo decoded, in sRGB, resized and upright."""
    pixels = in_eight_bits(image, data) if is_high_bit_depth(image) else _loaded(image, data, size)
    picture = _in_srgb(pixels, image.info.get("icc_profile"))
    if picture is image or picture.size != size:  # Otherwise this would only make a large copy.
        picture = picture.resize(size, _FILTER)
    return picture if (fix := _orientation_fix(image)) is None else picture.transpose(fix)


def _encoded_within(max_bytes: int, picture: Image.Image, lossless: bool) -> EncodedPhoto:
    picture.info = {}
    photo = _encoded(picture, "PNG" if lossless else "JPEG")
    while len(photo.data) > max_bytes:
        if photo.media_type == "image/jpeg":
            picture = ImageOps.scale(picture, 0.95 * (max_bytes / len(photo.data)) ** 0.5, _FILTER)
        photo = _encoded(picture, "JPEG")
    return photo


def _in_srgb(image: Image.Image, profile: bytes | None) -> Image.Image:
    if image.has_transparency_data:
        white = Image.new("RGBA", image.size, "white")
        image = Image.alpha_composite(white, image.convert("RGBA")).convert("RGB")
    if transform := _colour_transform(profile, image.mode):
        return transform.apply(image)
    return image if image.mode == "RGB" else image.convert("RGB")


@lru_cache(maxsize=16)
def _colour_transform(profile: bytes | None, mode: str) -> ImageCms.ImageCmsTransform | None:
    """The conversion from a colour profile to sRGB, or None if none is needed or possible.

    Dropping a wide-gamut profile without converting would dull the colours.
    """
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


def _encoded(image: Image.Image, image_format: str) -> EncodedPhoto:
    buffer = io.BytesIO()
    image.save(buffer, image_format, quality=_JPEG_QUALITY)
    return EncodedPhoto(buffer.getvalue(), f"image/{image_format.lower()}", *image.size)
