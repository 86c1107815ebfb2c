"""The charts of a board, an ablation and several periods. Each needs the scores that it shows."""

from collections.abc import Iterator, Mapping, Sequence

from ...catalog.registry import parts
from ...runs.resolver_choice import AS_WRITTEN
from ...runs.run import Run
from ...scoring.comparison import SIGNIFICANCE
from ...scoring.metric import Published, Spotlight
from ...scoring.ranks import SPLITS
from ...stats.wording import range_text
from ...taxa.ranks import RANKS
from ..ablate.effects import Ablation, effects_on_primary, primary_sample_size
from ..compare.leaderboards import Board, sizes_text
from .chart import Axis, Chart, Point, placed

_TOO_FEW_CLUSTERS = 5
_BARS = "Bars are 95% intervals."


class BoardCharts:
    """Of the runs that answered the whole test set, or of all if none did."""

    def __init__(self, board: Board) -> None:
        self._board, self._explain = board, board.task.explain
        self._entries = board.ranked or board.partial
        self._runs = {entry.label: entry.run for entry in self._entries}
        self._primary = self._explain(board.metric)

    def __iter__(self) -> Iterator[Chart]:
        paper = parts(Published).get(self._board.task.name)
        charts = [
            self._leaders(),
            *map(self._by_rank, SPLITS),
            self._abstention(),
            *(self._by_papers_rules(split, paper) for split in SPLITS if paper),
            self._risk(),
            self._reliability(),
            *(self._spotlight(m.spotlight) for m in self._board.task.metrics if m.spotlight),
            self._perturbations(),
            self._cost(),
        ]
        return (chart for chart in charts if chart.points)

    def _chart(self, title: str, caption: str, points: list[Point], x: Axis, y: Axis) -> Chart:
        return Chart(title, self._board.title, caption, points, x, y, list(self._runs))

    def _having(self, *metrics: str) -> Iterator[tuple[str, Run]]:
        runs = self._runs.items()
        return ((name, run) for name, run in runs if None not in map(run.value, metrics))

    def _leaders(self) -> Chart:
        metric, (title, meaning) = self._board.metric, self._primary
        points = [
            {"model": model, **placed("score", run.estimate(metric))}
            for model, run in self._having(metric)
        ]
        x, y = (
            Axis("score", f"{title}, n = {sizes_text(self._entries, metric)}"),
            Axis("model", kind="names"),
        )
        return self._chart(f"{title} by model", f"{meaning} {_BARS}", points, x, y)

    def _by_rank(self, split: str, prefix: str = "", ranks: Sequence[str] = ()) -> Chart:
        points, ranks = [], ranks or self._board.task.ranks
        for rank in ranks:
            for model, run in self._having(name := f"{prefix}{split}/{rank}/f1"):
                score = run.estimate(name)
                sizes = {"n": score["n"], "hollow": score["clusters"] < _TOO_FEW_CLUSTERS}
                points.append({"model": model, "rank": rank, **placed("f1", score), **sizes})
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
            points=ours and [*published, *ours],
        )

    def _abstention(self) -> Chart:
        known, novel = (f"{split}/species/abstain_rate" for split in SPLITS)
        points = [
            {"model": model}
            | placed("known", run.estimate(known))
            | placed("novel", run.estimate(novel))
            for model, run in self._having(known, novel)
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
        return self._sweep("Risk and coverage", caption, x, y)

    def _reliability(self) -> Chart:
        x, y = Axis("confidence", "Confidence", "share"), Axis("accuracy", "Accuracy", "share")
        caption = "Of species names. On the diagonal, a model is right as often as it is sure."
        return self._sweep("Reliability", caption, x, y)._replace(guide="diagonal")

    def _sweep(self, title: str, caption: str, x: Axis, y: Axis) -> Chart:
        points = [
            {"model": model, x.field: across, y.field: up}
            for model, run in self._runs.items()
            if (curve := run.scores.curves.get("species"))
            for across, up in zip(curve[x.field], curve[y.field], strict=True)
        ]
        return self._chart(title, caption, points, x, y)._replace(joined=True)

    def _spotlight(self, chosen: Spotlight) -> Chart:
        names = (name for name in self._board.defined if name.startswith(chosen.prefixes))
        titles = {name: self._explain(name).title for name in names}
        return self._forest(chosen.title, chosen.caption, titles, "Score")

    def _perturbations(self) -> Chart:
        names = (n for n in self._board.defined if n.endswith(f"/change/{self._board.metric}"))
        ways, change = (
            {name: name.split("/")[1] for name in names},
            f"Change in {self._primary.title}",
        )
        caption = "On the same samples, after each change to the photo or the question."
        return self._forest("Under perturbation", caption, ways, change)

    def _forest(self, title: str, caption: str, rows: Mapping[str, str], scale: str) -> Chart:
        points = [
            {"model": model, "row": row, **placed("score", run.estimate(name))}
            for name, row in rows.items()
            for model, run in self._having(name)
        ]
        x, y = Axis("score", scale), Axis("row", kind="names")
        return self._chart(title, f"{caption} {_BARS}", points, x, y)._replace(guide="zero")

    def _cost(self) -> Chart:
        metric = self._board.metric
        points = [
            {"model": model, "cost_usd": cost, **placed("score", run.estimate(metric))}
            for model, run in self._having(metric)
            if (cost := run.scores.cost_usd) is not None
        ]
        points = points if any(point["cost_usd"] for point in points) else []
        x, y = Axis("cost_usd", "US dollars"), Axis("score", self._primary.title)
        caption = f"What each run's replies cost when they were bought. {_BARS}"
        return self._chart("Score and cost", caption, points, x, y)


def period_chart(series: Mapping[str, Sequence[Run]], board: Board) -> Chart:
    """A line for each model of one task, in the colour that it has on this board."""
    metric, model_of = board.metric, {runs[-1]: model for model, runs in series.items()}
    places = [model_of.get(entry.run, entry.run.name) for entry in board.ranked]
    models = list(dict.fromkeys([*places, *series]))
    points = [
        {"model": model, "period": run.period, **placed("score", run.estimate(metric))}
        | {"n": run.estimate(metric)["n"]}
        for model, runs in series.items()
        for run in runs
        if run.value(metric) is not None
    ]
    points.sort(key=lambda point: str(point["period"]))
    task = board.task
    about = f"{task.name}, n = {range_text([point['n'] for point in points])}"
    if any(run.names_as_written for runs in series.values() for run in runs):
        about += f", {AS_WRITTEN}"
    caption = f"Each period is scored on its own data, which may have changed too. {_BARS}"
    x, y = Axis("period", kind="names"), Axis("score", task.explain(metric).title)
    return Chart("Across periods", about, caption, points, x, y, models, joined=True)


def ablation_chart(found: Ablation, title: str) -> Chart:
    """The effects on the ablation's own metric, which has this title."""
    points = [
        {"level": name, **placed("effect", effect), "p": effect["p"]}
        | {"hollow": effect["p"] is None or effect["p"] >= SIGNIFICANCE}
        for name, effect in effects_on_primary(found).items()
        if effect["value"] is not None
    ]
    firsts = ", ".join(f"{name}={levels[0]}" for name, levels in found["factors"].items())
    caption = f"Against {firsts}. Filled: p < 0.05 after Holm's correction. {_BARS}"
    about = f"{found['task']}, n = {primary_sample_size(found):,}"
    about += "" if found["status"] == "complete" else ", incomplete"
    about += f", {AS_WRITTEN}" if found.get("names_as_written") else ""
    x, y = Axis("effect", f"Change in {title}"), Axis("level", kind="names")
    return Chart("Ablation effects", about, caption, points, x, y, guide="zero")
