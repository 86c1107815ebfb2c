"""Make long names fit a chart, without losing what tells them apart."""

import re
import textwrap
from collections.abc import Sequence
from itertools import takewhile

from .charts import Chart

LINE_BREAK = "\u200b"
"""An invisible character, at which a legend begins a new line."""
_LONG, _LEGEND_LINE = 24, 46
_LEAST_SAVED = 8
_WORDS = re.compile(r"[^\W_]+|.", re.DOTALL)


def with_short_names(chart: Chart) -> Chart:
    """Shorten the names of a chart's models and periods, and say in its caption what they share."""
    for field in ("model", "period"):
        own = (point for point in chart.points if field in point and not point.get("published"))
        names = list(dict.fromkeys(point[field] for point in own))
        start, end = _shared_ends(names)
        short = {name: _wrapped(_without(start, end, name)) for name in names}
        points = [
            p | {field: short[p[field]]} if p.get(field) in short else p for p in chart.points
        ]
        chart = chart._replace(points=points)
        if field == "model":
            models = {short[name]: at for name, at in chart.models.items() if name in short}
            chart = chart._replace(models=models)
        if start or end:
            chart = chart._replace(caption=f"{chart.caption} Each {field} is {start}…{end}")
    return chart


def _shared_ends(names: Sequence[str]) -> tuple[str, str]:
    """Find the whole words with which long names all begin, and all end. Each keeps one word."""
    if len(names) < 2 or max(map(len, names)) <= _LONG:
        return "", ""
    words = [_WORDS.findall(name) for name in names]
    start = _shared_start([own[:-1] for own in words])
    end = _shared_start([own[len(start) + 1 :][::-1] for own in words])[::-1]
    texts = "".join(start), "".join(end)
    start_text, end_text = (text if len(text) >= _LEAST_SAVED else "" for text in texts)
    return start_text, end_text


def _shared_start(lists: Sequence[Sequence[str]]) -> list[str]:
    columns = zip(*lists, strict=False)
    return [words[0] for words in takewhile(lambda words: len(set(words)) == 1, columns)]


def _without(start: str, end: str, name: str) -> str:
    middle = name.removeprefix(start).removesuffix(end)
    return f"{'…' if start else ''}{middle}{'…' if end else ''}"


def _wrapped(name: str) -> str:
    return LINE_BREAK.join(textwrap.wrap(name, _LEGEND_LINE, drop_whitespace=False)) or name
