"""Draw a Chart with Altair. The report's page and its figure files use the same drawing."""

import json
import re
import textwrap
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any

import altair as alt
import vl_convert

from ...files.writing import save_output
from ...stats.formatting import range_text
from .charts import Axis, Chart, Point
from .short_names import LINE_BREAK, with_short_names

# Mostly Paul Tol's colours, which are safe for colour blindness. All show on white and on black.
COLOURS = (
    *("#0077bb", "#ee7733", "#009988", "#cc3311", "#aa4499", "#33bbee", "#999933", "#7a68e0"),
    *("#ee3377", "#2f9e44", "#c9a400", "#a0683c", "#cc8899", "#5f8fa8", "#77bb44", "#d070f0"),
)
_SHAPES = ("circle", "square", "triangle-up", "diamond", "triangle-down", "cross", "triangle-left")
_GREY, _FONT = "#8b959e", "Liberation Sans, Arial, Helvetica, sans-serif"
_STYLE = {
    "font": _FONT,
    "background": "white",
    "title": {"fontSize": 15, "subtitleFontSize": 11.5, "subtitleColor": "#56616b", "offset": 12},
    "axis": {
        "labelFontSize": 12,
        "titleFontSize": 12,
        "titleFontWeight": 400,
        "gridColor": "#e6e9ec",
    },
    "view": {"stroke": None},
}
_WIDTH, _HEIGHT = 400, 220
"""In pixels. A chart this wide is legible on a phone, and in one column of a paper."""
_MOST_UPRIGHT = 6
"""More names than this are slanted along the bottom of a chart of lines."""
_CHARACTERS_ACROSS, _CHARACTERS_BESIDE = 48, 22
"""How many characters fit along the bottom of a chart, and in a line of a name at its side."""
_MAX_MARKED = 30
"""A line with more points than this is a curve, whose points are drawn small."""
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\ufffe\uffff]")


def svg_of(chart: Chart) -> str:
    """Draw a chart as SVG, without a browser or the network."""
    return _svg(json.dumps(_specification(chart)))


@lru_cache(maxsize=128)
def _svg(specification: str) -> str:
    """Draw a Vega-Lite specification. A report that is written again redraws only what changed."""
    return vl_convert.vegalite_to_svg(json.loads(specification), allowed_base_urls=[])


def save_figures(folder: Path, drawn: Sequence[tuple[Chart, str]]) -> None:
    """Write each chart as PDF, SVG and CSV files, named after its task and its title."""
    names: list[str] = []
    for chart, svg in drawn:
        subject = chart.about.partition(",")[0].partition(" on ")[0]
        words = f"{subject} {chart.title}".replace("'", "").lower()
        name = re.sub(r"[^a-z0-9]+", "-", words).strip("-")[:100]
        names.append(name)
        stem = name if names.count(name) == 1 else f"{name}-{names.count(name)}"
        files = {
            "svg": svg.encode(),
            "pdf": vl_convert.svg_to_pdf(svg),
            "csv": chart.csv().encode(),
        }
        for suffix, content in files.items():
            save_output(folder / f"{stem}.{suffix}", content, "--figures")


def _specification(chart: Chart) -> dict[str, Any]:
    chart = with_short_names(chart)
    with alt.utils.schemapi.debug_mode(False):  # Checking each part takes longer than drawing it.
        about = [*_lines(chart.about, 68), *_lines(chart.caption, 70)]
        title = alt.Title(_lines(chart.title, 52), subtitle=about, anchor="start", frame="bounds")
        drawn = alt.layer(  # Each chained call, such as `configure`, would copy every layer.
            *_layers(chart),
            title=title,
            width=_WIDTH,
            height=_height(chart),
            autosize={"type": "fit-x", "contains": "padding"},
            padding=8,
            config=_STYLE,
        )
        specification: dict[str, Any] = drawn.to_dict(validate=False)
    return specification | {"datasets": _datasets(chart)}


def _datasets(chart: Chart) -> dict[str, list[Point]]:
    """Give the chart's data as named data sets, since Altair copies inline data at every step."""
    points = [_printable(chart, point) for point in chart.points]
    for axis in (chart.x, chart.y):
        if axis.kind != "names":
            continue
        labels = _labels(chart, axis)
        for point, given in zip(points, chart.points, strict=True):
            point["label"] = labels[given[axis.field]]
    return {
        "ours": [point for point in points if not point.get("published")],
        "published": [point for point in points if point.get("published")],
        "once": [{}],
    }


def _layer_of(dataset: str) -> Any:
    return alt.Chart(alt.NamedData(dataset))


def _height(chart: Chart) -> int:
    if chart.y.kind != "names":
        return _HEIGHT
    names = _names(chart, chart.y)
    lines = max(name.count("\n") + 1 for name in names)
    return len(names) * max(12 + 14 * lines, 14 + 10 * _models_per_name(chart))


def _models_per_name(chart: Chart) -> int:
    """Count the models that are drawn side by side at each name. It is 0 if models are the axis."""
    is_shared = "model" not in (chart.x.field, chart.y.field)
    return len(_models_in(chart)) if is_shared else 0


def _layers(chart: Chart) -> list[Any]:
    """Build the layers. Channels are given as objects, which Altair takes far faster than text."""
    x, y, points = chart.x, chart.y, chart.points
    place = {"x": _encoding(chart, x, alt.X), "y": _encoding(chart, y, alt.Y)}
    ours = [point for point in points if not point.get("published")]
    base = _layer_of("ours").encode(**place, **_offset(chart), **_colour(chart))
    layers = [_guide(chart)] if chart.guide else []
    if len(ours) < len(points):
        faint = _layer_of("published").mark_line(color=_GREY, strokeWidth=1, opacity=0.5)
        layers.append(faint.encode(**place, detail=alt.Detail("model:N")))
    for low, high, axis in ((alt.X, alt.X2, x), (alt.Y, alt.Y2, y)):
        if any(point.get(f"{axis.field}_low") is not None for point in ours):
            ends = low(f"{axis.field}_low:Q"), high(f"{axis.field}_high")
            layers.append(base.mark_rule(aria=False, opacity=0.7).encode(*ends))
    if chart.joined:
        line = base.transform_filter("!datum.hollow").mark_line(aria=False)
        layers.append(line.encode(alt.Order("step:Q")) if "step" in points[0] else line)
    is_curve = chart.joined and len(ours) > _MAX_MARKED * len(_models_in(chart))
    marks = base.mark_point(filled=True, opacity=1, size=8 if is_curve else 60, strokeWidth=1.5)
    filling = alt.FillOpacityValue(1, condition={"test": "datum.hollow", "value": 0})
    layers.append(marks.encode(filling, alt.Description("tooltip:N"), **_marker(chart)))
    if any(point.get("marks") for point in points):
        look = {"align": "left", "dx": 5, "dy": -8, "fontSize": 11, "fontWeight": 700}
        letters = _layer_of("ours").mark_text(aria=False, **look)
        layers.append(letters.encode(alt.Text("marks:N"), **place, **_offset(chart)))
    return layers


def _encoding(chart: Chart, axis: Axis, channel: Any) -> Any:
    if axis.kind == "names":
        look = alt.Axis(
            labelAngle=-45 if _is_slanted(chart, axis) else 0,
            labelLimit=0,
            labelExpr="split(datum.label, '\\n')",
            ticks=False,
            labelPadding=8,
        )
        scale = alt.Scale(domain=_names(chart, axis), type="band")
        return channel(
            "label:N", title=axis.title or None, axis=look, scale=scale, bandPosition=0.5
        )
    scale = alt.Scale(domain=[0, 1]) if axis.kind == "share" else alt.Scale(zero=True)
    look = alt.Axis(title=_lines(axis.title, 44), tickCount=5)
    return channel(f"{axis.field}:Q", axis=look, scale=scale)


def _is_slanted(chart: Chart, axis: Axis) -> bool:
    """True if the names along the bottom would run into each other, even when wrapped."""
    if axis is not chart.x:
        return False
    names = {point[axis.field] for point in chart.points}
    longest = max((len(word) for name in names for word in name.split()), default=0)
    return len(names) > _MOST_UPRIGHT or longest > _CHARACTERS_ACROSS // len(names)


def _offset(chart: Chart) -> dict[str, Any]:
    """Shift each model's points aside, so that their intervals do not hide each other."""
    if _models_per_name(chart) < 2 or "names" not in (chart.x.kind, chart.y.kind):
        return {}
    gap = _models_per_name(chart) if chart.joined else 1 + _models_per_name(chart) / 3
    scale = alt.Scale(domain=_models_in(chart), type="point", padding=gap)
    if chart.x.kind == "names":
        return {"xOffset": alt.XOffset("model:N", scale=scale)}
    return {"yOffset": alt.YOffset("model:N", scale=scale)}


def _colour(chart: Chart) -> dict[str, Any]:
    if not chart.models:
        return {"color": alt.ColorValue(COLOURS[0])}
    return {"color": alt.Color("model:N", scale=_by_model(chart, COLOURS), legend=_legend(chart))}


def _marker(chart: Chart) -> dict[str, Any]:
    if not chart.models:
        return {"stroke": alt.StrokeValue(COLOURS[0])}
    legend = _legend(chart)
    return {
        "shape": alt.Shape("model:N", scale=_by_model(chart, _SHAPES), legend=legend),
        "stroke": alt.Stroke("model:N", scale=_by_model(chart, COLOURS), legend=legend),
    }


def _by_model(chart: Chart, looks: Sequence[str]) -> Any:
    look_of = {_text(model): looks[number % len(looks)] for model, number in chart.models.items()}
    shown = _models_in(chart)
    return alt.Scale(domain=shown, range=[look_of[model] for model in shown])


def _legend(chart: Chart) -> Any:
    if not _models_per_name(chart):
        return None
    columns = 2 if max(map(len, _models_in(chart))) <= 24 else 1
    return alt.Legend(
        title=None,
        orient="bottom",
        columns=columns,
        labelFontSize=12,
        labelLimit=0,
        labelExpr=f"split(datum.label, '{LINE_BREAK}')",
        symbolLimit=0,
        symbolOpacity=1,
    )


def _guide(chart: Chart) -> Any:
    look: dict[str, Any] = {"color": _GREY, "strokeDash": [3, 3], "strokeWidth": 1, "aria": False}
    if chart.guide == "zero":
        return _layer_of("once").mark_rule(**look).encode(alt.XDatum(0))
    ends = alt.XDatum(0), alt.YDatum(0), alt.X2Datum(1), alt.Y2Datum(1)
    return _layer_of("once").mark_rule(**look).encode(*ends)


def _models_in(chart: Chart) -> list[str]:
    present = {point.get("model") for point in chart.points}
    return [_text(model) for model in chart.models if model in present]


def _names(chart: Chart, axis: Axis) -> list[str]:
    return list(_labels(chart, axis).values())


def _labels(chart: Chart, axis: Axis) -> dict[str, str]:
    """Give the wrapped label of each name on an axis. It ends with n, if the points have that."""
    sizes: dict[str, list[int]] = {}
    for point in chart.points:
        own = sizes.setdefault(point[axis.field], [])
        if "n" in point:
            own.append(point["n"])
    labels, width = {}, _CHARACTERS_BESIDE
    if axis is chart.x:
        width = _CHARACTERS_ACROSS // (1 if _is_slanted(chart, axis) else len(sizes))
    for name, own in sizes.items():
        labels[name] = "\n".join(_lines(name.replace(LINE_BREAK, ""), width))
        if own:
            labels[name] += f"\nn = {range_text(own)}"
    return labels


def _printable(chart: Chart, point: Point) -> Point:
    """Copy a point without control characters, and add its text for tooltips and screen readers."""
    shown = {key: _text(cell) if isinstance(cell, str) else cell for key, cell in point.items()}
    names = dict.fromkeys(cell for cell in shown.values() if isinstance(cell, str))
    axes = [axis.field for axis in (chart.x, chart.y) if axis.kind != "names"]
    figures = (f"{field} {point[field]:.3f}" for field in axes if point[field] is not None)
    shown["tooltip"] = ", ".join([*names, *figures])
    return shown


def _lines(text: str, width: int) -> list[str]:
    return textwrap.wrap(_text(text), width) or [""]


def _text(text: str) -> str:
    return _UNPRINTABLE.sub(" ", text)
