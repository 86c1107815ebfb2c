"""The charts of a ranking across tasks."""

from collections.abc import Iterator, Mapping
from typing import Any

from ...core import counted
from .chart import Axis, Chart, placed

_MOST_SHOWN = 25


def ranking_charts(ranking: Mapping[str, Any]) -> Iterator[Chart]:
    about = (
        f"{counted(len(ranking['models']), 'model')} on {counted(len(ranking['tasks']), 'task')}"
    )
    yield _means(ranking, about)
    if ranking["leave_one_out"]:
        yield _stability(ranking["leave_one_out"], about)
    if ranking["reference"]:
        yield _against_reference(ranking, about)


def _means(ranking: Mapping[str, Any], about: str) -> Chart:
    points = [
        {"name": one["model"], **placed("mean", one["mean"]), "hollow": not one["tied_with_best"]}
        for one in ranking["models"][:_MOST_SHOWN]
    ]
    caption = (
        f"The best {len(points)}, with 95% intervals over {ranking['intervals_over']}. Filled: "
        "not distinguishable from the best (paired, Holm, 5%)."
    )
    x, y = Axis("mean", "Mean score"), Axis("name", kind="names")
    return Chart("Mean across tasks", about, caption, points, x, y)


def _stability(left_out: Mapping[str, Mapping[str, Any]], about: str) -> Chart:
    points = [{"without": task, "kendall": one["kendall"]} for task, one in left_out.items()]
    x, y = Axis("kendall", "Kendall's tau with the full ranking"), Axis("without", kind="names")
    caption = "The order without each task in turn. At 1, that task decides nothing."
    return Chart("Leaving one task out", about, caption, points, x, y)


def _against_reference(ranking: Mapping[str, Any], about: str) -> Chart:
    points = [
        {"name": one["model"], "reference": one["reference"], "mean": one["mean"]["value"]}
        for one in ranking["models"]
    ]
    figures = (
        f"{title} {found['value']:.4f}"
        + ("" if found["low"] is None else f" [{found['low']:.2f}, {found['high']:.2f}]")
        for title in ("Spearman", "Kendall")
        if (found := ranking[title.lower()])["value"] is not None
    )
    least = "" if ranking["min_reference"] is None else f" at {ranking['min_reference']:g} or above"
    caption = f"A point for each model{least}. {', '.join(figures)}"
    x, y = Axis("reference", ranking["reference"]), Axis("mean", "Mean score")
    return Chart(f"Against {ranking['reference']}", about, caption, points, x, y)
