"""What reaches the model of a photograph, and what does not."""

import io
import json
import os
import struct
import zlib
from pathlib import Path

import numpy as np
import pytest
from PIL import Image, ImageCms, ImageOps, PngImagePlugin

from harness.backends.pricing.model_facts import model_facts
from tests.support.command import evaluate, run
from tests.support.specimens import KNOWN, SHARED, Specimens, needs_shared, photo_bytes

SECRET = b"Danaus at 8.98N 79.52W"


@pytest.fixture
def one(tmp_path):
    return Specimens(tmp_path / "one", KNOWN[:1], [], photos_each=1)


@pytest.fixture
def send(one, provider):
    def send(content, *flags, backend="gpt-4o"):
        (one.root / one.names[0]).write_bytes(content)
        assert evaluate(one, *flags, backend=backend).code == 0
        return provider.asked[-1]

    return send


def saved(image, image_format, **options):
    buffer = io.BytesIO()
    image.save(buffer, image_format, **options)
    return buffer.getvalue()


def noise(width, height):
    return Image.fromarray(np.random.default_rng(0).integers(0, 256, (height, width, 3), np.uint8))


def red_corner():
    image = Image.new("RGB", (64, 32), "blue")
    image.paste("red", (0, 0, 16, 16))
    return image


def exif(orientation=1):
    tags = Image.Exif()
    tags[0x0112], tags[0x010E] = orientation, SECRET.decode()
    return tags


def distance(a, b):
    return np.abs(np.asarray(a, float) - np.asarray(b, float)).mean()


@pytest.mark.slow
@pytest.mark.parametrize("image_format", ["JPEG", "PNG", "WEBP", "TIFF"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_photos_arrive_upright_and_without_exif(send, orientation, image_format):
    content = saved(red_corner(), image_format, exif=exif(orientation))
    upright = ImageOps.exif_transpose(Image.open(io.BytesIO(content))).convert("RGB")
    asked = send(content)
    assert asked.image.size == upright.size == ((64, 32) if orientation < 5 else (32, 64))
    assert distance(asked.image, upright) < 8
    assert SECRET not in asked.photos[0]
    assert not asked.image.getexif()


@pytest.mark.parametrize("progressive", [False, True])
def test_a_jpeg_that_fits_loses_its_metadata_and_keeps_its_pixels(send, progressive):
    options = {"exif": exif(), "xmp": SECRET, "comment": SECRET, "progressive": progressive}
    content = saved(noise(64, 48), "JPEG", **options)
    late_comment = b"\xff\xfe" + struct.pack(">H", len(SECRET) + 2) + SECRET
    asked = send(content[:-2] + late_comment + content[-2:] + SECRET)
    assert SECRET not in asked.photos[0]
    assert distance(asked.image, Image.open(io.BytesIO(content))) == 0


def test_a_mistyped_exif_tag_does_not_stop_a_photo_being_turned(send):
    content = saved(red_corner(), "JPEG", exif=exif(6))
    description_as_resolution = content.replace(b"\x01\x0e\x00\x02", b"\x01\x1a\x00\x02")
    assert description_as_resolution != content
    assert send(description_as_resolution).image.size == (32, 64)


def test_metadata_does_not_survive_redrawing(send):
    notes = PngImagePlugin.PngInfo()
    notes.add_text("Title", SECRET.decode())
    large = saved(noise(1200, 900), "JPEG", exif=exif(), xmp=SECRET, comment=SECRET)
    for content in (large, saved(red_corner(), "PNG", pnginfo=notes)):
        assert SECRET not in send(content).photos[0]


@pytest.mark.parametrize(
    ("image", "image_format", "colour"),
    [
        (Image.new("CMYK", (9, 9), (0, 255, 255, 0)), "JPEG", (255, 0, 0)),
        (Image.new("L", (9, 9), 100), "JPEG", (100, 100, 100)),
        (Image.new("RGBA", (9, 9), (0, 0, 0, 0)), "PNG", (255, 255, 255)),
        (Image.new("I;16", (9, 9), 32_896), "PNG", (128, 128, 128)),
        (Image.new("RGB", (9, 9), "red").convert("P"), "GIF", (255, 0, 0)),
        (Image.new("RGB", (9, 9), "red"), "BMP", (255, 0, 0)),
    ],
)
def test_any_mode_arrives_as_rgb_under_its_true_media_type(send, image, image_format, colour):
    arrived = send(saved(image, image_format), backend="claude-sonnet-4-6").image
    assert arrived.mode == "RGB"
    assert distance(arrived.getpixel((4, 4)), colour) < 3


def test_a_colour_profile_is_applied_before_it_is_dropped(send):
    srgb = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    swapped = srgb.replace(b"rXYZ", b"____").replace(b"bXYZ", b"rXYZ").replace(b"____", b"bXYZ")
    swapped = swapped.replace("sRGB".encode("utf-16-be"), "sBGR".encode("utf-16-be"))
    arrived = send(saved(Image.new("RGB", (9, 9), "red"), "JPEG", icc_profile=swapped)).image
    assert distance(arrived.getpixel((4, 4)), (0, 0, 255)) < 5
    assert "icc_profile" not in arrived.info


@pytest.mark.slow
@pytest.mark.parametrize(
    ("provider_name", "model", "size"),
    [
        ("openai", "gpt-4o", (1024, 768)),
        ("openai", "gpt-5.6-sol", (1824, 1368)),
        ("anthropic", "claude-sonnet-4-6", (1270, 952)),
        ("anthropic", "claude-opus-4-8", (2212, 1659)),
    ],
)
def test_a_phone_photo_shrinks_to_the_size_that_the_provider_documents(
    send, provider_name, model, size
):
    assert send(photo_bytes(0, (4032, 3024)), backend=model).image.size == size
    assert model_facts(provider_name, model, print).images.fit(3024, 4032) == size[::-1]


@pytest.mark.xdist_group("litellm")
def test_a_photo_with_no_pixel_rule_still_fits_the_byte_and_side_limits(send):
    assert len(send(saved(noise(2600, 2000), "BMP"), backend="grok-4").photos[0]) <= 3_750_000
    assert send(photo_bytes(0, (9000, 90)), backend="grok-4").image.size == (8000, 80)


def test_no_file_name_or_label_is_sent(data, provider):
    evaluate(data)
    sent = json.dumps([asked.body for asked in provider.asked])
    for secret in ("secretname", "Known/", "Novel", *(name for row in KNOWN for name in row)):
        assert secret not in sent


def test_a_photo_replaced_under_the_same_name_is_asked_again(data, provider):
    evaluate(data)
    path = data.root / data.names[0]
    before = path.stat()
    path.write_bytes(photo_bytes(2, (33, 24)))
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    again = evaluate(data)
    assert len(provider.asked) == 13
    assert again.counts["cached"] == 11
    assert again.value("known/species/accuracy") == 7 / 8


def test_copies_of_one_photo_are_paid_for_once(data, provider):
    (data.root / data.names[1]).write_bytes((data.root / data.names[0]).read_bytes())
    assert evaluate(data).counts == {"samples": 12, "answered": 12}
    assert len(provider.asked) == 11


def pixel_bomb(side):
    content = saved(Image.new("1", (1, 1)), "PNG")
    header = b"IHDR" + struct.pack(">II", side, side) + content[24:29]
    return content[:12] + header + struct.pack(">I", zlib.crc32(header)) + content[33:]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (saved(noise(64, 48), "JPEG")[:-400], "truncated"),
        (saved(noise(64, 48), "JPEG", progressive=True)[:-400], "truncated"),
        (saved(noise(1200, 900), "JPEG")[:-4000], "truncated"),
        (saved(noise(64, 48), "JPEG")[:-400] + b"\xff\xd9", "truncated"),
        (saved(noise(1200, 900), "JPEG")[:-90_000] + b"\xff\xd9", "truncated"),
        (saved(noise(640, 480), "JPEG")[:-90_000] + bytes(90_000) + b"\xff\xd9", "truncated"),
        (saved(noise(64, 48), "PNG")[:-400], "truncated"),
        (b"", "not a readable image"),
        (b"<html>404</html>", "not a readable image"),
        (pixel_bomb(13_100), "170 megapixels"),
        (pixel_bomb(60_000), "170 megapixels"),
        (None, "cannot be opened"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_photo_is_named_and_never_sent(data, provider, content, cause):
    path = data.root / data.names[3]
    path.unlink()
    if content is None:
        path.symlink_to("gone.jpg")
    else:
        path.write_bytes(content)
    done = evaluate(data)
    assert done.code == 3
    assert done.counts == {"samples": 12, "answered": 11, "failed": 1}
    assert cause in done.json["failures"][data.names[3]]
    assert data.names[3] in done.err
    assert len(provider.arrivals) == 11


@pytest.mark.slow
@needs_shared
def test_real_camera_files(send):
    arrived = {}
    for path in (SHARED / "data/photos_original").glob("*.jpg"):
        asked = send(path.read_bytes())
        arrived[path.stem] = asked.image
        assert asked.image.mode == "RGB"
        assert min(asked.image.size) == 768
        assert [marker for marker, _ in asked.image.applist] == ["APP0"]
    for variant in ("african_elephants_with_exif_orientation", "african_elephants_cmyk"):
        assert distance(arrived[variant], arrived["african_elephants"]) < 15


def deep_colour_png(value):
    """Pillow cannot write 16 bits a colour."""

    def chunk(kind, content):
        checksum = struct.pack(">I", zlib.crc32(kind + content))
        return struct.pack(">I", len(content)) + kind + content + checksum

    rows = (b"\0" + struct.pack(">HHH", value, value // 2, value // 100) * 9) * 9
    header = chunk(b"IHDR", struct.pack(">IIBBBBB", 9, 9, 16, 2, 0, 0, 0))
    return b"\x89PNG\r\n\x1a\n" + header + chunk(b"IDAT", zlib.compress(rows)) + chunk(b"IEND", b"")


def deep_colour_tiff(value):
    pixels = struct.pack("<HHH", value, value // 2, value // 100) * 81
    tags = [(256, 1, 9), (257, 1, 9), (258, 3, 8), (262, 1, 2), (273, 1, 14), (277, 1, 3)]
    tags += [(278, 1, 9), (279, 1, len(pixels))]
    entries = b"".join(struct.pack("<HHII", tag, 3, count, held) for tag, count, held in tags)
    start = b"II*\0" + struct.pack("<IHHH", 14 + len(pixels), 16, 16, 16)
    return start + pixels + struct.pack("<H", len(tags)) + entries + bytes(4)


def deep_grey_tiff(value):
    Image.new("I;16", (9, 9), value).save(file := io.BytesIO(), "TIFF")
    return file.getvalue()


@pytest.mark.parametrize("bits", [10, 12, 14, 16])
@pytest.mark.parametrize(
    ("name", "write", "sent"),
    [
        ("grey.tif", deep_grey_tiff, (230, 230, 230)),
        ("colour.tif", deep_colour_tiff, (230, 115, 2)),
        ("colour.png", deep_colour_png, (230, 115, 2)),
    ],
)
def test_a_sixteen_bit_file_is_scaled_to_the_depth_in_use(provider, bits, name, write, sent):
    Path("mine").mkdir()
    Path("mine", name).write_bytes(write(round(0.9 * 2**bits)))
    Path("mine/labels.csv").write_text(f"file,order\n{name},Lepidoptera\n")
    done = run("eval", "--backend", "gpt-4o", "--data", "mine", "--json")
    assert provider.asked[0].image.getpixel((4, 4)) == pytest.approx(sent, abs=2)
    # The key differs from that of the reply to the nearly black picture.
    assert ('"rescaled"' in Path(done.json["run"], "journal.jsonl").read_text()) == (bits < 16)
