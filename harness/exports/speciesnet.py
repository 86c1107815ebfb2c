"""SpeciesNet's predictions, which are answers to score and not labels."""

from itertools import zip_longest
from pathlib import Path

from msgspec import Struct

from ..files.tables import Row, record
from ..files.text import mentions, read_json
from .export import Export, headings_of

_RANKS = ("class", "order", "family", "genus")
_NO_TAXON = ("no cv result", "unknown", "animal")


class _Prediction(Struct):
    filepath: str
    prediction: str | None = None
    prediction_score: float | str | None = None


class _Output(Struct):
    predictions: list[_Prediction]


def is_speciesnet(file: Path) -> bool:
    return file.suffix.lower() == ".json" and mentions(file, '"predictions"', '"filepath"')


def read_speciesnet(file: Path) -> Export:
    """A record for each photo that has a prediction. One that failed has none."""
    predictions = enumerate(read_json(file, _Output).predictions, 1)
    records = [_record(number, one) for number, one in predictions if one.prediction]
    return Export("SpeciesNet", file, file.parent, headings_of(records), records)


def _record(number: int, one: _Prediction) -> Row:
    parts = ("" if part in _NO_TAXON else part for part in str(one.prediction).split(";"))
    label = dict(zip_longest(("id", *_RANKS, "epithet", "common"), parts, fillvalue=""))
    cells = {rank: label[rank].capitalize() for rank in _RANKS}
    cells["species"] = label["epithet"] and f"{cells['genus']} {label['epithet']}"
    cells |= {"file": one.filepath, "vernacularName": label["common"]}
    return record(number, [*cells.items(), ("confidence", one.prediction_score)])
