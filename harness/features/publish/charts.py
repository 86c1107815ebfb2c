"""The charts of a report: what each one shows. drawing.py draws them."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, Literal, NamedTuple

from ...core import counted
from ...files.table_formats import csv_text
from ...runs.documents import is_significant
from ...runs.resolver_choice import AS_WRITTEN
from ...stats.formatting import range_text
from ...stats.intervals import Interval
from ..ablate.effects import Ablation, ablation_models, primary_sample_size
from ..ablate.verdicts import effects_of_each_backend, effects_on_primary
from ..compare.rank import Ranking
from ..compare.rank_statistics import WithoutTask
from ..study.trend import ON_COMMON_SAMPLES, Trend, as_written_note, marks_key

_MAX_MODELS_SHOWN = 25
BARS = "Bars are 95% intervals."

Point = dict[str, Any]
"""A point's value on each axis, and usually its `model`.

A point with `hollow` set is drawn unfilled. One with `published` set is a paper's figure, in grey.
Any `marks` are letters that are written above the point, and `step` is its place along its line.
"""


class Axis(NamedTuple):
    """An axis, which shows the key `field` of each point. A share runs from 0 to 1."""

    field: str
    title: str = ""
    kind: Literal["names", "share", "number"] = "number"


class Chart(NamedTuple):
    """A chart, with the title and captions that it needs to be understood outside the report."""

    title: str
    about: str
    """Which data the chart is about, and how many samples."""
    caption: str
    points: Sequence[Point]
    x: Axis
    y: Axis
    models: Mapping[str, int] = {}
    """The number of each model's colour and shape, in the order of the legend."""
    joined: bool = False
    """True if a line joins each model's points."""
    guide: Literal["diagonal", "zero"] | None = None

    def csv(self) -> str:
        columns = list(dict.fromkeys(key for point in self.points for key in point))
        return csv_text([columns, *([*map(p.get, columns)] for p in self.points)])


def with_interval(field: str, estimate: Interval) -> Point:
    """Give a point's value on one axis, with its interval as FIELD_low and FIELD_high."""
    low, high = estimate.get("low"), estimate.get("high")
    return {field: estimate["value"], f"{field}_low": low, f"{field}_high": high}


class Palette:
    """Gives each model one colour and shape in all of a report's charts."""

    def __init__(self) -> None:
        self._numbers: dict[tuple[str, int], int] = {}

    def numbers(self, models: Mapping[str, str]) -> dict[str, int]:
        """Number the labels of one chart, which are given with their models.

        A model's second set-up in a chart gets a number of its own.
        """
        numbers, seen = {}, Counter[str]()
        for label in sorted(models, key=len):
            key = models[label], seen[models[label]]
            seen[models[label]] += 1
            numbers[label] = self._numbers.setdefault(key, len(self._numbers))
        return {label: numbers[label] for label in models}


def trend_chart(trend: Trend, models: Mapping[str, int]) -> Chart:
    """Chart a trend, with one line for each model and its successors.

    A model's points lie off the line once its successor is asked, except in the first such period.
    """
    points: list[Point] = []
    for label, line in trend["lines"].items():
        for at, point in enumerate(line):
            if point["score"]["value"] is None:
                continue
            place = trend["periods"].index(point["period"])
            is_overtaken = any(trend["periods"].index(p["period"]) < place for p in line[at:])
            points.append(
                {"model": label, "backend": point["backend"], "period": point["period"]}
                | with_interval("score", point["score"])
                | {"samples": point["score"]["n"], "marks": point["marks"], "step": at}
                | {"hollow": is_overtaken}
            )
    points.sort(key=lambda point: trend["periods"].index(point["period"]))
    about = f"{trend['task']}, n = {range_text([point['samples'] for point in points])}"
    about += as_written_note(trend)
    caption = " ".join(filter(None, [ON_COMMON_SAMPLES, BARS, marks_key(trend)]))
    x, y = Axis("period", kind="names"), Axis("score", trend["title"])
    return Chart("Across periods", about, caption, points, x, y, models, joined=True)


def ablation_chart(ablation: Ablation, title: str) -> Chart:
    """Chart an ablation's effects on its primary metric, whose title is given."""
    effects = effects_on_primary(ablation) | effects_of_each_backend(ablation, ablation["metric"])
    points = [
        {"level": name, **with_interval("effect", effect), "p": effect["p"]}
        | {"hollow": not is_significant(effect)}
        for name, effect in effects.items()
        if effect["value"] is not None
    ]
    firsts = ", ".join(f"{name}={levels[0]}" for name, levels in ablation["factors"].items())
    caption = f"Against {firsts}. Filled: p < 0.05 after Holm's correction. {BARS}"
    about = (
        f"{ablation['task']}, {ablation_models(ablation)}, n = {primary_sample_size(ablation):,}"
    )
    if ablation["status"] != "complete":
        about += ", incomplete"
    if ablation.get("names_as_written"):
        about += f", {AS_WRITTEN}"
    x, y = Axis("effect", f"Change in {title}"), Axis("level", kind="names")
    return Chart("Ablation effects", about, caption, points, x, y, guide="zero")


def ranking_charts(ranking: Ranking) -> Iterator[Chart]:
    """Chart a ranking across tasks: its means, its stability, and its reference task."""
    models, tasks = counted(len(ranking["models"]), "model"), counted(len(ranking["tasks"]), "task")
    about = f"{models} on {tasks}"
    yield _means(ranking, about)
    if ranking["leave_one_out"]:
        yield _stability(ranking["leave_one_out"], about)
    if ranking["reference"]:
        yield _against_reference(ranking, ranking["reference"], about)


def _means(ranking: Ranking, about: str) -> Chart:
    points = [
        {
            "name": one["model"],
            **with_interval("mean", one["mean"]),
            "hollow": not one["tied_with_best"],
        }
        for one in ranking["models"][:_MAX_MODELS_SHOWN]
    ]
    caption = (
        f"The best {len(points)}, with 95% intervals over {ranking['intervals_over']}. Filled: "
        "not distinguishable from the best (paired, Holm, 5%)."
    )
    x, y = Axis("mean", "Mean score"), Axis("name", kind="names")
    return Chart("Mean across tasks", about, caption, points, x, y)


def _stability(left_out: Mapping[str, WithoutTask], about: str) -> Chart:
    points = [{"without": task, "kendall": one["kendall"]} for task, one in left_out.items()]
    x, y = Axis("kendall", "Kendall's tau with the full ranking"), Axis("without", kind="names")
    caption = "The order without each task in turn. At 1, that task decides nothing."
    return Chart("Leaving one task out", about, caption, points, x, y)


def _against_reference(ranking: Ranking, reference: str, about: str) -> Chart:
    points = [
        {"name": one["model"], "reference": one["reference"], "mean": one["mean"]["value"]}
        for one in ranking["models"]
    ]
    figures = []
    for title, one in (("Spearman", ranking["spearman"]), ("Kendall", ranking["kendall"])):
        if one["value"] is not None:
            interval = "" if one["low"] is None else f" [{one['low']:.2f}, {one['high']:.2f}]"
            figures.append(f"{title} {one['value']:.4f}{interval}")
    least = "" if ranking["min_reference"] is None else f" at {ranking['min_reference']:g} or above"
    caption = f"A point for each model{least}. {', '.join(figures)}"
    x, y = Axis("reference", reference), Axis("mean", "Mean score")
    return Chart(f"Against {reference}", about, caption, points, x, y)
