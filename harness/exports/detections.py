"""Read which photos show people, from the output of MegaDetector or SpeciesNet."""

from pathlib import Path

from msgspec import Struct

from ..files.text import mentions, read_json
from .privacy import MIN_PERSON_SCORE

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
    """List the paths of the photos with people in a detector's JSON. Other files give none."""
    if file.suffix.lower() != ".json" or not mentions(file, '"detections"', '"conf"'):
        return []
    output = read_json(file, _Output)
    return [
        photo.file or photo.filepath
        for photo in (*output.images, *output.predictions)
        for found in photo.detections or ()
        if str(found.category) == _PERSON and found.conf >= MIN_PERSON_SCORE
    ]
