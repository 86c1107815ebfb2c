"""SpeciesNet's predictions, which are answers to score and not labels."""

from itertools import zip_longest
from pathlib import Path
from typing import Any

from msgspec import Struct, field

from ..core import InputError
from ..files.tables import Row, record
from ..files.text import mentions, read_json
from .export import Export, headings_of

_RANKS = ("class", "order", "family", "genus")
_NO_TAXON = ("no cv result", "unknown", "animal")


class _Classification(Struct):
    label: str = field(name="class")
    score: float | str | None = None


class _Detection(Struct):
    processed_classification: _Classification | None = None


class _Prediction(Struct):
    """One photo's result: a `prediction` up to version 5.0.5, and classified `detections` after."""

    filepath: str
    prediction: str | None = None
    prediction_score: float | str | None = None
    detections: list[_Detection] | None = None
    failures: list[Any] | None = None


class _Output(Struct):
    predictions: list[_Prediction]


_NOTHING_FOUND = _Classification(";;;;;;blank")


def is_speciesnet(file: Path) -> bool:
    return file.suffix.lower() == ".json" and mentions(file, '"predictions"', '"filepath"')


def read_speciesnet(file: Path) -> Export:
    """Read a record for each photo that has a prediction. A photo that failed gets none."""
    predictions = read_json(file, _Output).predictions
    detected = [one for one in predictions if one.detections and not one.failures]
    if detected and not any(map(_classification, predictions)):
        raise InputError(
            f"{file} has only part of SpeciesNet's work, and no final names. Run all its steps."
        )
    records = []
    for number, one in enumerate(predictions, 1):
        if found := _classification(one):
            records.append(_record(number, one.filepath, found))
        elif one.detections is not None and not one.failures:
            records.append(_record(number, one.filepath, _NOTHING_FOUND))
    return Export("SpeciesNet", file, file.parent, headings_of(records), records)


def _classification(one: _Prediction) -> _Classification | None:
    """The photo's prediction, or that of its first, most confident, classified detection."""
    if one.prediction:
        return _Classification(one.prediction, one.prediction_score)
    classified = (detection.processed_classification for detection in one.detections or ())
    return next(filter(None, classified), None)


def _record(number: int, photo: str, found: _Classification) -> Row:
    parts = ("" if part in _NO_TAXON else part for part in found.label.split(";"))
    label = dict(zip_longest(("id", *_RANKS, "epithet", "common"), parts, fillvalue=""))
    cells = {rank: label[rank].capitalize() for rank in _RANKS}
    cells["species"] = label["epithet"] and f"{cells['genus']} {label['epithet']}"
    cells |= {"file": photo, "vernacularName": label["common"]}
    return record(number, [*cells.items(), ("confidence", found.score)])
