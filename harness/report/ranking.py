"""The figures of a ranking across tasks."""

from collections.abc import Iterator, Mapping
from html import escape
from typing import Any

from .charts import COLOURS, FOREST, GREY, Chart, axis, series, tick

_MOST_SHOWN = 25


def ranking_charts(ranking: Mapping[str, Any]) -> Iterator[Chart]:
    yield _means(ranking)
    if ranking["leave_one_out"]:
        yield _stability(ranking["leave_one_out"])
    if ranking["reference"]:
        yield _against_reference(ranking)


def _means(ranking: Mapping[str, Any]) -> Chart:
    models = ranking["models"][:_MOST_SHOWN]
    names, means = [tick(model["model"]) for model in models], [model["mean"] for model in models]
    trace = series("mean", COLOURS[0], "markers", y=names, **axis("x", means))
    trace["marker"]["color"] = [COLOURS[0] if m["tied_with_best"] else GREY for m in models]
    caption = (
        f"The best {len(models)} of {len(ranking['models'])}, with 95% intervals over "
        f"{ranking['intervals_over']}. Blue: tied with the best (paired, Holm, 5%)."
    )
    layout = FOREST | {"shapes": [], "xaxis": {"title": "mean score"}}
    return Chart("Mean across tasks", caption, [trace], layout, 90 + 36 * len(models))


def _stability(left_out: Mapping[str, Mapping[str, Any]]) -> Chart:
    taus, names = [one["kendall"] for one in left_out.values()], [*map(tick, left_out)]
    trace = series("Kendall", COLOURS[2], "markers", x=taus, y=names)
    layout = FOREST | {"shapes": [], "xaxis": {"title": "Kendall's tau with the full ranking"}}
    caption = "The order without each task in turn. At 1, that task decides nothing."
    return Chart("Leaving one task out", caption, [trace], layout, 90 + 36 * len(left_out))


def _against_reference(ranking: Mapping[str, Any]) -> Chart:
    models, name = ranking["models"], escape(ranking["reference"])
    trace = series(
        "",
        COLOURS[1],
        "markers",
        x=[model["reference"] for model in models],
        y=[model["mean"]["value"] for model in models],
        text=[escape(model["model"]) for model in models],
    )
    figures = (
        f"{title} {found['value']:.4f}"
        + ("" if found["low"] is None else f" [{found['low']:.2f}, {found['high']:.2f}]")
        for title in ("Spearman", "Kendall")
        if (found := ranking[title.lower()])["value"] is not None
    )
    least = "" if ranking["min_reference"] is None else f" at {ranking['min_reference']:g} or above"
    caption = f"{len(models)} models{least}. {', '.join(figures)}"
    layout = {"xaxis": {"title": name}, "yaxis": {"title": "mean score"}}
    return Chart(f"Against {ranking['reference']}", caption, [trace], layout, 380)
