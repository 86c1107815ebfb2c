"""The zoom tool. It runs no function: its result is the same photo with a crop added."""

from collections.abc import Sequence

import msgspec
from msgspec.structs import replace

from ..core import Edit, PhotoRef, ToolSpec

_EDGES = {"left": "width", "top": "height", "right": "width", "bottom": "height"}
ZOOM = ToolSpec(
    "zoom",
    "See a part of the photograph at its full resolution. The edges are always of the whole "
    "photograph, as fractions from 0 to 1 that start at its top left corner.",
    {
        "type": "object",
        "properties": {
            edge: {
                "type": "number",
                "description": f"The {edge} edge, as a fraction of the {side}.",
            }
            for edge, side in _EDGES.items()
        }
        | {"photo": {"type": "integer", "description": "Which of several photographs, from 1."}},
        "required": list(_EDGES),
    },
)


class _Box(msgspec.Struct):
    left: float
    top: float
    right: float
    bottom: float
    photo: int | None = None


def zoomed(photos: Sequence[PhotoRef], arguments_json: str) -> PhotoRef | str:
    """The crop for the JSON arguments that a model wrote, or a message that says what is wrong."""
    try:
        box = msgspec.json.decode(arguments_json, type=_Box, strict=False)
    except msgspec.DecodeError as error:
        return f"The arguments are not right: {error}."
    if not (0 <= box.left < box.right <= 1 and 0 <= box.top < box.bottom <= 1):
        return "Give fractions with 0 <= left < right <= 1 and 0 <= top < bottom <= 1."
    if not 1 <= (number := box.photo or 1) <= len(photos):
        return f"There is no photograph {number}. You were shown {len(photos)}."
    photo, edit = photos[number - 1], Edit("zoom", box=(box.left, box.top, box.right, box.bottom))
    return replace(photo, edits=(*photo.edits, edit))
