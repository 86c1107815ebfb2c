"""Draw a Chart with Vega-Lite. The report's page and its figure files use the same drawing."""

import json
import re
import textwrap
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any

import vl_convert

from ...files.writing import save_output
from ...stats.formatting import range_text
from .charts import Axis, Chart, Point
from .short_names import LINE_BREAK, with_short_names

Spec = dict[str, Any]
"""A Vega-Lite specification, or a part of one."""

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


def _specification(chart: Chart) -> Spec:
    chart = with_short_names(chart)
    about = [*_lines(chart.about, 68), *_lines(chart.caption, 70)]
    title = {"text": _lines(chart.title, 52), "subtitle": about}
    return {
        "layer": _layers(chart),
        "datasets": _datasets(chart),
        "title": title | {"anchor": "start", "frame": "bounds"},
        "width": _WIDTH,
        "height": _height(chart),
        "autosize": {"type": "fit-x", "contains": "padding"},
        "padding": 8,
        "config": _STYLE,
    }


def _datasets(chart: Chart) -> dict[str, list[Point]]:
    """Give the chart's data as the named data sets that its layers draw."""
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


def _layer(dataset: str, mark: str, encoding: Spec, **look: Any) -> Spec:
    return {"data": {"name": dataset}, "mark": {"type": mark, **look}, "encoding": encoding}


def _number(field: str) -> Spec:
    return {"field": field, "type": "quantitative"}


def _name(field: str, **more: Any) -> Spec:
    return {"field": field, "type": "nominal", **more}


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


def _layers(chart: Chart) -> list[Spec]:
    points = chart.points
    place = {"x": _encoding(chart, chart.x), "y": _encoding(chart, chart.y)}
    ours = [point for point in points if not point.get("published")]
    shared = place | _offset(chart) | _colour(chart)
    layers = [_guide(chart)] if chart.guide else []
    if len(ours) < len(points):
        by_model = place | {"detail": _name("model")}
        layers.append(
            _layer("published", "line", by_model, color=_GREY, strokeWidth=1, opacity=0.5)
        )
    for channel, axis in (("x", chart.x), ("y", chart.y)):
        low, high = f"{axis.field}_low", f"{axis.field}_high"
        if any(point.get(low) is not None for point in ours):
            ends = {channel: _number(low), f"{channel}2": {"field": high}}
            layers.append(_layer("ours", "rule", shared | ends, aria=False, opacity=0.7))
    if chart.joined:
        order = {"order": _number("step")} if "step" in points[0] else {}
        line = _layer("ours", "line", shared | order, aria=False)
        layers.append(line | {"transform": [{"filter": "!datum.hollow"}]})
    is_curve = chart.joined and len(ours) > _MAX_MARKED * len(_models_in(chart))
    filling = {"value": 1, "condition": {"test": "datum.hollow", "value": 0}}
    marked = shared | _marker(chart) | {"fillOpacity": filling, "description": _name("tooltip")}
    size = 8 if is_curve else 60
    layers.append(
        _layer("ours", "point", marked, filled=True, opacity=1, size=size, strokeWidth=1.5)
    )
    if any(point.get("marks") for point in points):
        letters = place | _offset(chart) | {"text": _name("marks")}
        look = {"align": "left", "dx": 5, "dy": -8, "fontSize": 11, "fontWeight": 700}
        layers.append(_layer("ours", "text", letters, aria=False, **look))
    return layers


def _encoding(chart: Chart, axis: Axis) -> Spec:
    if axis.kind != "names":
        return _number(axis.field) | {
            "axis": {"title": _lines(axis.title, 44), "tickCount": 5},
            "scale": {"domain": [0, 1]} if axis.kind == "share" else {"zero": True},
        }
    look = {
        "labelAngle": -45 if _is_slanted(chart, axis) else 0,
        "labelLimit": 0,
        "labelExpr": "split(datum.label, '\\n')",
        "ticks": False,
        "labelPadding": 8,
    }
    scale = {"domain": _names(chart, axis), "type": "band"}
    return _name("label", title=axis.title or None, axis=look, scale=scale, bandPosition=0.5)


def _is_slanted(chart: Chart, axis: Axis) -> bool:
    """True if the names along the bottom would run into each other, even when wrapped."""
    if axis is not chart.x:
        return False
    names = {point[axis.field] for point in chart.points}
    longest = max((len(word) for name in names for word in name.split()), default=0)
    return len(names) > _MOST_UPRIGHT or longest > _CHARACTERS_ACROSS // len(names)


def _offset(chart: Chart) -> Spec:
    """Shift each model's points aside, so that their intervals do not hide each other."""
    if _models_per_name(chart) < 2 or "names" not in (chart.x.kind, chart.y.kind):
        return {}
    gap = _models_per_name(chart) if chart.joined else 1 + _models_per_name(chart) / 3
    scale = {"domain": _models_in(chart), "type": "point", "padding": gap}
    channel = "xOffset" if chart.x.kind == "names" else "yOffset"
    return {channel: _name("model", scale=scale)}


def _colour(chart: Chart) -> Spec:
    if not chart.models:
        return {"color": {"value": COLOURS[0]}}
    return {"color": _by_model(chart, COLOURS)}


def _marker(chart: Chart) -> Spec:
    if not chart.models:
        return {"stroke": {"value": COLOURS[0]}}
    return {"shape": _by_model(chart, _SHAPES), "stroke": _by_model(chart, COLOURS)}


def _by_model(chart: Chart, looks: Sequence[str]) -> Spec:
    """A channel that gives each model one of these looks, which the legend explains."""
    look_of = {_text(model): looks[number % len(looks)] for model, number in chart.models.items()}
    shown = _models_in(chart)
    scale = {"domain": shown, "range": [look_of[model] for model in shown]}
    return _name("model", scale=scale, legend=_legend(chart))


def _legend(chart: Chart) -> Spec | None:
    if not _models_per_name(chart):
        return None
    return {
        "title": None,
        "orient": "bottom",
        "columns": 2 if max(map(len, _models_in(chart))) <= 24 else 1,
        "labelFontSize": 12,
        "labelLimit": 0,
        "labelExpr": f"split(datum.label, '{LINE_BREAK}')",
        "symbolLimit": 0,
        "symbolOpacity": 1,
    }


def _guide(chart: Chart) -> Spec:
    ends = {"x": 0} if chart.guide == "zero" else {"x": 0, "y": 0, "x2": 1, "y2": 1}
    encoding = {channel: {"datum": at} for channel, at in ends.items()}
    look = {"color": _GREY, "strokeDash": [3, 3], "strokeWidth": 1, "aria": False}
    return _layer("once", "rule", encoding, **look)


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
