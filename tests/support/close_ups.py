"""Photos whose species shows only in a corner, and models that need a tool to be right."""

import io
from functools import cache

from PIL import Image

from .provider_replies import Says
from .specimens import KNOWN, Specimens, lines

CORNER = {"left": 0.975, "top": 0.95, "right": 1, "bottom": 1}


def close_ups(root):
    """Grey photos of 1600 by 800, with a patch of 40 pixels whose red gives the species."""
    data = Specimens(root, novel=[], photos_each=1)
    for number, name in enumerate(data.names):
        (root / name).write_bytes(_close_up(number))
    return data


@cache
def _close_up(number):
    photo, buffer = Image.new("RGB", (1600, 800), "grey"), io.BytesIO()
    photo.paste((20 + 60 * number, 0, 0), (1560, 760, 1600, 800))
    photo.save(buffer, "PNG")
    return buffer.getvalue()


def last_photo(asked):
    return Image.open(io.BytesIO(asked.photos[-1])).convert("RGB")


def zooming(asked):
    """It knows a species only from the patch at its full resolution."""
    if (photo := last_photo(asked)).size == (40, 40):
        return lines(KNOWN[round((photo.getpixel((20, 20))[0] - 20) / 60)])
    if "zoom" in asked.tools and not asked.results:
        return Says(None, calls=[("zoom", CORNER)], thoughts="Something is in the corner.")
    return lines(KNOWN[0])
