"""The charts of a report: what each one shows. drawing.py draws them."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, Literal, NamedTuple

from ...catalog.registry import parts
from ...core import counted
from ...files.table_formats import table_text
from ...runs.resolver_choice import AS_WRITTEN
from ...runs.run import Run
from ...scoring.comparison import SIGNIFICANCE
from ...scoring.metric import Published, ScoreChart
from ...scoring.ranks import SPLITS
from ...stats.formatting import range_text
from ...stats.intervals import Interval
from ...taxa.ranks import RANKS
from ..ablate.effects import Ablation, primary_sample_size
from ..ablate.verdicts import effects_of_each_backend, effects_on_primary
from ..compare.leaderboards import Leaderboard, sizes_text
from ..compare.rank import Ranking
from ..compare.rank_statistics import WithoutTask
from ..study.trend import ON_COMMON_SAMPLES, Trend, as_written_note, marks_key

_TOO_FEW_CLUSTERS = 5
_MAX_MODELS_SHOWN = 25
_BARS = "Bars are 95% intervals."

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
    models: Sequence[str] = ()
    """The models in the order of their colours, which all the charts of a leaderboard share."""
    joined: bool = False
    """True if a line joins each model's points."""
    guide: Literal["diagonal", "zero"] | None = None

    def csv(self) -> str:
        columns = list(dict.fromkeys(key for point in self.points for key in point))
        return table_text([columns, *([*map(p.get, columns)] for p in self.points)], ".csv")


def with_interval(field: str, estimate: Interval) -> Point:
    """Give a point's value on one axis, with its interval as FIELD_low and FIELD_high."""
    low, high = estimate.get("low"), estimate.get("high")
    return {field: estimate["value"], f"{field}_low": low, f"{field}_high": high}


class LeaderboardCharts:
    """The charts of a leaderboard's ranked runs, or of its partial runs if none is ranked.

    A chart is left out if no run has the scores that it shows.
    """

    def __init__(self, leaderboard: Leaderboard) -> None:
        self._leaderboard, self._explain = leaderboard, leaderboard.task.explain
        self._entries = leaderboard.ranked or leaderboard.partial
        self._runs = {entry.label: entry.run for entry in self._entries}
        self._primary = self._explain(leaderboard.metric)

    def __iter__(self) -> Iterator[Chart]:
        paper = parts(Published).get(self._leaderboard.task.name)
        charts = [
            self._primary_scores(),
            *map(self._by_rank, SPLITS),
            self._abstention(),
            *(self._by_papers_rules(split, paper) for split in SPLITS if paper),
            self._risk(),
            self._reliability(),
            *(self._score_chart(m.chart) for m in self._leaderboard.task.metrics if m.chart),
            self._perturbations(),
            self._cost(),
        ]
        return (chart for chart in charts if chart.points)

    def _chart(self, title: str, caption: str, points: list[Point], x: Axis, y: Axis) -> Chart:
        return Chart(title, self._leaderboard.title, caption, points, x, y, list(self._runs))

    def _runs_with(self, *metrics: str) -> Iterator[tuple[str, Run]]:
        runs = self._runs.items()
        return ((name, run) for name, run in runs if None not in map(run.value, metrics))

    def _primary_scores(self) -> Chart:
        metric, (title, meaning) = self._leaderboard.metric, self._primary
        points = [
            {"model": model, **with_interval("score", run.estimate(metric))}
            for model, run in self._runs_with(metric)
        ]
        x = Axis("score", f"{title}, n = {sizes_text(self._entries, metric)}")
        y = Axis("model", kind="names")
        return self._chart(f"{title} by model", f"{meaning} {_BARS}", points, x, y)

    def _by_rank(self, split: str, prefix: str = "", ranks: Sequence[str] = ()) -> Chart:
        points, ranks = [], ranks or self._leaderboard.task.ranks
        for rank in ranks:
            name = f"{prefix}{split}/{rank}/f1"
            for model, run in self._runs_with(name):
                score = run.estimate(name)
                sizes = {"n": score["n"], "hollow": score["clusters"] < _TOO_FEW_CLUSTERS}
                points.append({"model": model, "rank": rank, **with_interval("f1", score), **sizes})
        caption = f"{self._explain(f'{prefix}{split}/{ranks[0]}/f1').meaning} {_BARS}"
        if any(point["hollow"] for point in points):
            caption += " Hollow: too few specimens to trust."
        x, y = Axis("rank", kind="names"), Axis("f1", "F1", "share")
        chart = self._chart(f"From {ranks[0]} to {ranks[-1]}: {split}", caption, points, x, y)
        return chart._replace(joined=True)

    def _by_papers_rules(self, split: str, paper: Published) -> Chart:
        figures, prefix = paper.figures(), paper.prefix
        published = [
            {"model": f"{model} (published)", "rank": rank, "f1": own[name], "published": True}
            for model, own in figures.items()
            for rank in RANKS
            if (name := f"{prefix}{split}/{rank}/f1") in own
        ]
        ranks = list(dict.fromkeys(str(point["rank"]) for point in published))
        chart = self._by_rank(split, prefix, ranks)
        ours = [p for p in chart.points if paper.can_read(self._runs[p["model"]].value)]
        return chart._replace(
            title=f"By the paper's rules: {split}",
            caption=f"{chart.caption} Grey: {len(figures)} models as published in {paper.source}, "
            "with its own prompt; not measured here.",
            points=[*published, *ours] if ours else [],
        )

    def _abstention(self) -> Chart:
        known, novel = (f"{split}/species/abstain_rate" for split in SPLITS)
        points = [
            {"model": model}
            | with_interval("known", run.estimate(known))
            | with_interval("novel", run.estimate(novel))
            for model, run in self._runs_with(known, novel)
        ]
        x = Axis("known", "Says Unknown for a known species", "share")
        y = Axis("novel", "Says Unknown for a novel species", "share")
        caption = f"Top left is best. On the diagonal a model abstains blindly. {_BARS}"
        chart = self._chart("Abstention on known and novel", caption, points, x, y)
        return chart._replace(guide="diagonal")

    def _risk(self) -> Chart:
        x = Axis("coverage", "Share of photos accepted", "share")
        y = Axis("risk", "Share of those that are wrong", "share")
        caption = "Species names are accepted from the surest down. Lower is better."
        return self._confidence_curves("Risk and coverage", caption, x, y)

    def _reliability(self) -> Chart:
        x, y = Axis("confidence", "Confidence", "share"), Axis("accuracy", "Accuracy", "share")
        caption = "Of species names. On the diagonal, a model is right as often as it is sure."
        return self._confidence_curves("Reliability", caption, x, y)._replace(guide="diagonal")

    def _confidence_curves(self, title: str, caption: str, x: Axis, y: Axis) -> Chart:
        points = [
            {"model": model, x.field: across, y.field: up}
            for model, run in self._runs.items()
            if (curve := run.scores.curves.get("species"))
            for across, up in zip(curve[x.field], curve[y.field], strict=True)
        ]
        return self._chart(title, caption, points, x, y)._replace(joined=True)

    def _score_chart(self, chosen: ScoreChart) -> Chart:
        names = (
            name for name in self._leaderboard.defined_metrics if name.startswith(chosen.prefixes)
        )
        titles = {name: self._explain(name).title for name in names}
        return self._forest_plot(chosen.title, chosen.caption, titles, "Score")

    def _perturbations(self) -> Chart:
        names = (
            n
            for n in self._leaderboard.defined_metrics
            if n.endswith(f"/change/{self._leaderboard.metric}")
        )
        perturbations = {name: name.split("/")[1] for name in names}
        caption = "On the same samples, after each change to the photo or the question."
        return self._forest_plot(
            "Under perturbation", caption, perturbations, f"Change in {self._primary.title}"
        )

    def _forest_plot(self, title: str, caption: str, rows: Mapping[str, str], scale: str) -> Chart:
        """Show several metrics on one scale. `rows` has the label of each metric."""
        points = [
            {"model": model, "row": row, **with_interval("score", run.estimate(name))}
            for name, row in rows.items()
            for model, run in self._runs_with(name)
        ]
        x, y = Axis("score", scale), Axis("row", kind="names")
        return self._chart(title, f"{caption} {_BARS}", points, x, y)._replace(guide="zero")

    def _cost(self) -> Chart:
        metric = self._leaderboard.metric
        points = [
            {"model": model, "cost_usd": cost, **with_interval("score", run.estimate(metric))}
            for model, run in self._runs_with(metric)
            if (cost := run.scores.cost_usd) is not None
        ]
        if not any(point["cost_usd"] for point in points):
            points = []
        x, y = Axis("cost_usd", "US dollars"), Axis("score", self._primary.title)
        caption = f"What each run's replies cost when they were bought. {_BARS}"
        return self._chart("Score and cost", caption, points, x, y)


def trend_chart(trend: Trend, colour_order: Sequence[str]) -> Chart:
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
    caption = " ".join(filter(None, [ON_COMMON_SAMPLES, _BARS, marks_key(trend)]))
    x, y = Axis("period", kind="names"), Axis("score", trend["title"])
    models = list(dict.fromkeys([*colour_order, *trend["lines"]]))
    return Chart("Across periods", about, caption, points, x, y, models, joined=True)


def ablation_chart(ablation: Ablation, title: str) -> Chart:
    """Chart an ablation's effects on its primary metric, whose title is given."""
    effects = effects_on_primary(ablation) | effects_of_each_backend(ablation, ablation["metric"])
    points = [
        {"level": name, **with_interval("effect", effect), "p": effect["p"]}
        | {"hollow": effect["p"] is None or effect["p"] >= SIGNIFICANCE}
        for name, effect in effects.items()
        if effect["value"] is not None
    ]
    firsts = ", ".join(f"{name}={levels[0]}" for name, levels in ablation["factors"].items())
    caption = f"Against {firsts}. Filled: p < 0.05 after Holm's correction. {_BARS}"
    about = f"{ablation['task']}, n = {primary_sample_size(ablation):,}"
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
