"""What a chart shows, apart from how it is drawn."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal, NamedTuple

from ...files.table_formats import table_text

Point = dict[str, Any]
"""A `model`, a value for each axis, and perhaps `hollow` or `published`."""


class Axis(NamedTuple):
    """`field` is the points' key. A number's interval is under FIELD_low and FIELD_high."""

    field: str
    title: str = ""
    kind: Literal["names", "share", "number"] = "number"


class Chart(NamedTuple):
    """A chart, with all that it needs to be read alone."""

    title: str
    about: str
    """The data, and how much of it."""
    caption: str
    points: Sequence[Point]
    x: Axis
    y: Axis
    models: Sequence[str] = ()
    """In the order of their colours, which is the same for all the charts of one board."""
    joined: bool = False
    guide: Literal["diagonal", "zero"] | None = None

    def csv(self) -> str:
        columns = list(dict.fromkeys(key for point in self.points for key in point))
        return table_text([columns, *([*map(p.get, columns)] for p in self.points)], ".csv")


def placed(field: str, estimate: Mapping[str, Any]) -> Point:
    """An estimate as a point's value and interval on one axis."""
    low, high = estimate.get("low"), estimate.get("high")
    return {field: estimate["value"], f"{field}_low": low, f"{field}_high": high}
