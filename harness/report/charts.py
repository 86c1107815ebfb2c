"""Plotly figures. Each appears only if the runs have the metrics that it draws."""

import csv
import textwrap
from collections.abc import Iterator, Mapping, Sequence
from html import escape
from itertools import cycle
from typing import Any, NamedTuple

from ..scoring.metric import Published, Spotlight
from ..taxa.ranks import RANKS
from .shown import ShownRun, labels

Trace = dict[str, Any]
Estimates = Sequence[Mapping[str, Any]]

# Paul Tol's colours, which stay apart under the common kinds of colour blindness.
_BRIGHT = ("#0077bb", "#ee7733", "#009988", "#cc3311", "#aa4499")
COLOURS = (*_BRIGHT, "#33bbee", "#999933", "#332288", "#ee3377", "#117733")
GREY = "#8b959e"
_UNIT = {"range": [-0.03, 1.03]}
_DOTTED = {"color": GREY, "dash": "dot", "width": 1}
_DIAGONAL = {"type": "line", "x0": 0, "y0": 0, "x1": 1, "y1": 1, "line": _DOTTED}
_LEAST_READ = 0.5  # Below this, a paper's scores say more of the format than of the model.
_RISK = "Errors among the surest species named."
_RELIABILITY = "Of species; on the diagonal, confidence is calibrated."


class Chart(NamedTuple):
    title: str
    caption: str
    data: list[Trace]
    layout: dict[str, Any]
    height: int = 320


class Charts:
    """Of one task's runs, which keep their colours from chart to chart."""

    def __init__(self, runs: Sequence[ShownRun]) -> None:
        self._runs = runs
        self._styled = list(zip(runs, labels(runs), cycle(COLOURS)))

    def __iter__(self) -> Iterator[Chart]:
        charts = [
            *(self._curve(split) for split in ("known", "novel")),
            *(self._paper_curve(split) for split in ("known", "novel")),
            self._abstention(),
            self._sweep("Risk and coverage", "coverage", "risk", _RISK),
            self._sweep("Reliability", "confidence", "accuracy", _RELIABILITY),
            *map(self._spotlight, dict.fromkeys(s for run in self._runs for s in run.spotlights)),
            self._perturbations(),
            self._trend(),
            self._cost(),
        ]
        return (chart for chart in charts if chart and chart.data)

    def _curve(
        self, split: str, ranks: Sequence[str] = RANKS, paper: Published | None = None
    ) -> Chart:
        traces, prefix = [], paper.prefix if paper else ""
        for run, label, colour in self._styled:
            if paper and (run.value(paper.read_rate) or 0) < _LEAST_READ:
                continue
            found = [run.estimate(f"{prefix}{split}/{rank}/f1") for rank in ranks]
            if any(estimate["value"] is not None for estimate in found):
                traces.append(series(label, colour, "lines+markers", x=ranks, **axis("y", found)))
        layout = {"yaxis": _UNIT | {"title": "macro F1"}, "scattermode": "group", "scattergap": 0.7}
        return Chart(f"From order to species: {split}", "Bars are 95% intervals.", traces, layout)

    def _paper_curve(self, split: str) -> Chart | None:
        if not (paper := self._runs[0].published):
            return None
        with paper.file.open(encoding="utf-8") as table:
            rows = list(csv.DictReader(table))
        ranks = [rank for rank in RANKS if f"{split}/{rank}" in rows[0]]
        if not (ours := self._curve(split, ranks, paper)).data:
            return None
        published = [
            series(f"{row['model']} (published)", GREY, "lines", x=ranks)
            | {"y": [float(row[f"{split}/{rank}"]) / 100 for rank in ranks]}
            | {"line": _DOTTED, "offsetgroup": "published"}
            for row in rows
        ]
        title = f"By the paper's rules: {split}"
        return Chart(title, paper.caption, published + ours.data, ours.layout)

    def _abstention(self) -> Chart | None:
        traces = []
        for run, label, colour in self._styled:
            known, novel = (run.estimate(f"{s}/species/abstain_rate") for s in ("known", "novel"))
            if known["value"] is not None and novel["value"] is not None:
                axes = axis("x", [known]) | axis("y", [novel])
                traces.append(series(label, colour, "markers", **axes))
        layout = {
            "xaxis": _UNIT | {"title": "says Unknown for a known species"},
            "yaxis": _UNIT | {"title": "for a novel species"},
            "shapes": [_DIAGONAL],
        }
        caption = (
            "Top left is best. On the diagonal a model abstains blindly; the height above it is J."
        )
        return Chart("Abstention on known and novel", caption, traces, layout)

    def _sweep(self, title: str, x: str, y: str, caption: str) -> Chart:
        traces = [
            series(label, colour, "lines+markers", x=points[x], y=points[y])
            for run, label, colour in self._styled
            if (points := run.scores.get("curves", {}).get("species"))
        ]
        layout = {"xaxis": _UNIT | {"title": x}, "yaxis": _UNIT | {"title": y}}
        shapes = [_DIAGONAL] if x == "confidence" else []
        return Chart(title, caption, traces, layout | {"shapes": shapes})

    def _spotlight(self, chosen: Spotlight) -> Chart:
        names = {name: name for name in self._metric_names() if name.startswith(chosen.prefixes)}
        return self._forest(chosen.title, chosen.caption, names)

    def _perturbations(self) -> Chart:
        primary = self._runs[0].headline[0]
        found = (name for name in self._metric_names() if name.endswith(f"/change/{primary}"))
        names = {name: name.split("/")[1] for name in found}
        return self._forest("Under perturbation", f"The paired change in {primary}.", names)

    def _trend(self) -> Chart:
        primary = self._runs[0].headline[0]
        lines: dict[str, tuple[str, list[ShownRun]]] = {}
        for run, _, colour in self._styled:
            lines.setdefault(run.series, (colour, []))[1].append(run)
        periods = sorted({run.period for run in self._runs})
        traces = []
        for name, (colour, runs) in lines.items() if len(periods) > 1 else ():
            runs.sort(key=lambda run: run.period)
            values = axis("y", [run.estimate(primary) for run in runs])
            traces.append(
                series(name, colour, "lines+markers", x=[escape(r.period) for r in runs], **values)
            )
        by_period = {"type": "category", "categoryorder": "category ascending"}
        layout = {
            "xaxis": by_period,
            "yaxis": {"title": escape(primary)},
            "scattermode": "group",
            "scattergap": 0.8,
        }
        caption = "The data may have changed too; harness drift tells the two apart."
        return Chart("Across periods", caption, traces, layout)

    def _cost(self) -> Chart | None:
        primary = self._runs[0].headline[0]
        traces = [
            series(label, colour, "markers", x=[cost], **axis("y", [run.estimate(primary)]))
            for run, label, colour in self._styled
            if (cost := run.scores["cost_usd"]) is not None and run.value(primary) is not None
        ]
        if not any(trace["x"][0] for trace in traces):
            return None
        by_cost = {"title": "US dollars", "rangemode": "tozero"}
        layout = {"xaxis": by_cost, "yaxis": {"title": escape(primary)}}
        return Chart(
            "Score and cost", "What each run's replies cost when they were bought.", traces, layout
        )

    def _metric_names(self) -> dict[str, None]:
        return dict.fromkeys(name for run in self._runs for name in run.scores["metrics"])

    def _forest(self, title: str, caption: str, names: Mapping[str, str]) -> Chart:
        traces = [
            series(label, colour, "markers", y=[*map(tick, names.values())], orientation="h")
            | axis("x", [run.estimate(name) for name in names])
            for run, label, colour in self._styled
            if any(run.value(name) is not None for name in names)
        ]
        return Chart(title, caption, traces, FOREST, 90 + len(names) * (26 + 10 * len(traces)))


FOREST = {
    "xaxis": {"zeroline": True, "zerolinecolor": "#56616b", "rangemode": "tozero"},
    "yaxis": {"autorange": "reversed", "type": "category"},
    "scattermode": "group",
    "scattergap": 0.4,
}


def ablation_chart(ablation: Mapping[str, Any]) -> Chart:
    metric = ablation["metric"]
    effects = ablation["effects"] | ablation["interactions"]
    found = {name: by[metric] for name, by in effects.items() if metric in by}
    clear = [effect["p"] is not None and effect["p"] < 0.05 for effect in found.values()]
    trace = series(
        "effect", "#1c2b33", "markers", y=[*map(tick, found)], **axis("x", [*found.values()])
    )
    trace["marker"]["symbol"] = ["circle" if is_clear else "circle-open" for is_clear in clear]
    firsts = ", ".join(f"{name}={levels[0]}" for name, levels in ablation["factors"].items())
    caption = f"The change in {metric} against {firsts}. Filled: p < 0.05 after Holm's correction."
    if ablation["status"] != "complete":
        caption += f" Incomplete: on only {ablation['samples']:,} samples."
    return Chart("Ablation effects", caption, [trace], FOREST, 90 + 52 * len(found))


def series(name: str, colour: str, mode: str, **more: Any) -> Trace:
    """Plotly reads tags in its text, so names are escaped."""
    style = {"line": {"color": colour, "width": 2}, "marker": {"color": colour, "size": 8}}
    return {"type": "scatter", "name": escape(name, quote=False), "mode": mode} | style | more


def axis(name: str, estimates: Estimates) -> Trace:
    def reach(end: str) -> list[float | None]:
        return [None if e.get(end) is None else abs(e[end] - e["value"]) for e in estimates]

    bars = {"array": reach("high"), "arrayminus": reach("low"), "thickness": 1, "width": 0}
    return {name: [estimate["value"] for estimate in estimates], f"error_{name}": bars}


def tick(label: str) -> str:
    return "<br>".join(escape(line, quote=False) for line in textwrap.wrap(label, 26))
