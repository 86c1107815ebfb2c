"""The people that MegaDetector or SpeciesNet has found in photos."""

from pathlib import Path

from msgspec import Struct

from ..files.text import mentions, read_json
from .privacy import LEAST_SCORE

_PERSON = "2"
"""The category that both tools give a person."""


class _Detection(Struct):
    category: str | int = ""
    conf: float = 1


class _Photo(Struct):
    file: str = ""
    filepath: str = ""
    detections: list[_Detection] | None = None


class _Output(Struct):
    images: list[_Photo] = []
    predictions: list[_Photo] = []


def photos_with_people(file: Path) -> list[str]:
    """Their paths as a detector's JSON gives them. Any other file lists none."""
    if file.suffix.lower() != ".json" or not mentions(file, '"detections"', '"conf"'):
        return []
    output = read_json(file, _Output)
    return [
        photo.file or photo.filepath
        for photo in (*output.images, *output.predictions)
        for found in photo.detections or ()
        if str(found.category) == _PERSON and found.conf >= LEAST_SCORE
    ]
