"""Assemble the HTML page, with its styles, scripts and data inside it."""

from collections.abc import Mapping, Sequence
from datetime import date
from importlib.resources import files
from pathlib import Path
from typing import Any

import jinja2

from ..core import PhotoRef, dollars
from .charts import COLOURS, Charts, ablation_chart
from .gallery import confusions, packed
from .ranking import ranking_charts
from .shown import ShownRun, by_task, interval_text, labels, score_text


def page(
    runs: Sequence[ShownRun],
    ablations: Sequence[Mapping[str, Any]],
    pictures: Mapping[PhotoRef, str],
    ranking: Mapping[str, Any] | None,
) -> str:
    """The whole report as HTML."""
    tasks = by_task(runs)
    sections = [
        {
            "task": task,
            "runs": list(zip(ranked, labels(ranked), strict=True)),
            "metrics": list(
                dict.fromkeys(
                    n for r in ranked for n in r.scores["metrics"] if r.value(n) is not None
                )
            ),
            "charts": [
                *Charts(ranked),
                *(ablation_chart(a) for a in ablations if a["task"] == task),
            ],
            "confusions": confusions(ranked),
        }
        for task, ranked in tasks.items()
    ]
    ordered = [run for ranked in tasks.values() for run in ranked]
    names = [f"{task}: {label}" for task, ranked in tasks.items() for label in labels(ranked)]
    loader = jinja2.FileSystemLoader(Path(__file__).parent)
    jinja = jinja2.Environment(loader=loader, autoescape=True, undefined=jinja2.StrictUndefined)
    jinja.filters |= {"score": score_text, "interval": interval_text, "cost": dollars}
    return jinja.get_template("page.html").render(
        sections=sections,
        runs=ordered,
        ranking=ranking,
        ranking_charts=list(ranking_charts(ranking)) if ranking else [],
        today=date.today(),
        colours=COLOURS,
        gallery=packed(ordered, names, pictures),
        pictures=list(pictures.values()),
        plotly=(files("plotly") / "package_data/plotly.min.js").read_text(encoding="utf-8"),
    )
