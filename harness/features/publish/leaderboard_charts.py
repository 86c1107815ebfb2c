"""The charts of one leaderboard."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from ...catalog.registry import parts
from ...perturbing.kinds import severity_of
from ...runs.consistency import Consistency
from ...runs.consistency_table import gaps_notes
from ...runs.run import Run
from ...scoring.metric import Published, ScoreChart
from ...scoring.ranks import SPLITS
from ...taxa.ranks import RANKS
from ..compare.leaderboards import Leaderboard
from ..compare.sample_sizes import sizes_text
from .charts import BARS, Axis, Chart, Palette, Point, with_interval

_TOO_FEW_CLUSTERS = 5


class LeaderboardCharts:
    """The charts of a leaderboard's runs, which are marked as they are in its table.

    A chart is left out if no run has the scores that it shows.
    """

    def __init__(self, leaderboard: Leaderboard, palette: Palette) -> None:
        self._leaderboard, self._explain = leaderboard, leaderboard.task.explain
        self._entries = leaderboard.entries
        self._runs = {entry.marked_label: entry.run for entry in self._entries}
        self._models = palette.numbers({name: run.spec.model for name, run in self._runs.items()})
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
            self._cost(),
        ]
        return (chart for chart in charts if chart.points)

    def of_consistency(self) -> Iterator[Chart]:
        """Chart each perturbation's change, and the score against each kind's severity."""
        by_kind = defaultdict[str, list[tuple[int, str, Consistency]]](list)
        changes, title = [], ""
        models = {entry.label: entry.marked_label for entry in self._entries}
        for label, own in self._leaderboard.consistency.items():
            model = models[label]
            for one in (one for one in own if one["change"]["value"] is not None):
                row, title = {"model": model, "row": one["perturbation"]}, one["title"]
                changes.append(
                    row | with_interval("change", one["change"]) | {"n": one["score"]["n"]}
                )
                if graded := severity_of(one["perturbation"]):
                    by_kind[graded[0]].append((graded[1], model, one))
        if changes:
            caption = f"On the same samples, after each change to the photo or the question. {BARS}"
            caption = " ".join([caption, *self._consistency_notes()])
            x, y = Axis("change", f"Change in {title}"), Axis("row", kind="names")
            yield self._chart("Under perturbation", caption, changes, x, y)._replace(guide="zero")
        for kind, found in by_kind.items():
            yield self._by_severity(kind, found)

    def _by_severity(self, kind: str, found: Sequence[tuple[int, str, Consistency]]) -> Chart:
        """Chart one kind's scores. The unperturbed one is from the severity with most replies."""
        by_size = sorted(found, key=lambda each: each[2]["plain"]["n"])
        scores = {(0, model): one["plain"] for _, model, one in by_size}
        scores |= {(severity, model): one["score"] for severity, model, one in found}
        points = [
            {"model": model, "severity": str(severity or "none"), "step": severity}
            | with_interval("score", scores[severity, model])
            | {"n": scores[severity, model]["n"]}
            for severity, model in sorted(scores)
        ]
        x, y = Axis("severity", "Severity", "names"), Axis("score", found[0][2]["title"])
        caption = [BARS, *self._consistency_notes()]
        if len({point["n"] for point in points}) > 1:
            caption.append("Points of different n are not on the same samples.")
        chart = self._chart(f"Score against severity: {kind}", " ".join(caption), points, x, y)
        return chart._replace(joined=True)

    def _consistency_notes(self) -> Iterator[str]:
        """Give the gaps in the perturbed runs, and any caveats that their entries lack."""
        by_model = self._leaderboard.consistency
        yield from gaps_notes(by_model)
        for entry in self._entries:
            own = {caveat for one in by_model.get(entry.label, ()) for caveat in one["caveats"]}
            if further := sorted(own - set(entry.caveats)):
                yield f"The perturbed runs of {entry.label}: {', '.join(further)}."

    def _chart(self, title: str, caption: str, points: list[Point], x: Axis, y: Axis) -> Chart:
        caption = " ".join([caption, *self._leaderboard.caveats])
        return Chart(title, self._leaderboard.title, caption, points, x, y, self._models)

    def _runs_with(self, *metrics: str) -> Iterator[tuple[str, Run]]:
        runs = ((entry.marked_label, entry.run_with(metrics[0])) for entry in self._entries)
        return ((name, run) for name, run in runs if None not in map(run.value, metrics))

    def _primary_scores(self) -> Chart:
        metric, (title, meaning) = self._leaderboard.metric, self._primary
        points = [
            {"model": model, **with_interval("score", run.estimate(metric))}
            for model, run in self._runs_with(metric)
        ]
        x = Axis("score", f"{title}, n = {sizes_text(self._entries, metric)}")
        y = Axis("model", kind="names")
        return self._chart(f"{title} by model", f"{meaning} {BARS}", points, x, y)

    def _by_rank(self, split: str, prefix: str = "", ranks: Sequence[str] = ()) -> Chart:
        points, ranks = [], ranks or self._leaderboard.task.ranks
        for rank in ranks:
            name = f"{prefix}{split}/{rank}/f1"
            for model, run in self._runs_with(name):
                score = run.estimate(name)
                sizes = {"n": score["n"], "hollow": score["clusters"] < _TOO_FEW_CLUSTERS}
                points.append({"model": model, "rank": rank, **with_interval("f1", score), **sizes})
        caption = f"{self._explain(f'{prefix}{split}/{ranks[0]}/f1').meaning} {BARS}"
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
        caption = f"Top left is best. On the diagonal a model abstains blindly. {BARS}"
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
        points = [
            {"model": model, "row": self._explain(name).title}
            | with_interval("score", run.estimate(name))
            for name in names
            for model, run in self._runs_with(name)
        ]
        x, y = Axis("score", "Score"), Axis("row", kind="names")
        chart = self._chart(chosen.title, f"{chosen.caption} {BARS}", points, x, y)
        return chart._replace(guide="zero")

    def _cost(self) -> Chart:
        metric = self._leaderboard.metric
        points = [
            {"model": entry.marked_label, "cost_usd": cost}
            | with_interval("score", entry.estimate(metric))
            for entry in self._entries
            if entry.value(metric) is not None and (cost := entry.cost_usd) is not None
        ]
        if not any(point["cost_usd"] for point in points):
            points = []
        x, y = Axis("cost_usd", "US dollars"), Axis("score", self._primary.title)
        caption = f"What each run's unperturbed replies cost when they were bought. {BARS}"
        return self._chart("Score and cost", caption, points, x, y)
