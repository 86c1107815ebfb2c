"""Assemble the HTML page, with its styles, scripts and data inside it."""

from collections import Counter
from collections.abc import Mapping, Sequence
from datetime import date
from pathlib import Path
from typing import Any
from urllib.parse import urlencode

import jinja2

from ...core import PhotoRef, dollars
from ...runs.run import Run
from ...scoring.marking import OUTCOMES
from ...scoring.terms import glossary
from ...stats.formatting import change_text, interval_text, p_text, score_text
from ...stats.intervals import FEWEST_CLUSTERS
from ..ablate.effects import ablation_title
from ..ablate.verdicts import effects_of_each_backend, effects_on_primary
from ..compare.leaderboards import STANDINGS, sizes_text
from ..compare.mistakes import confusions, taxon_scores
from ..optimize.verdict import ENDINGS
from ..study.trend import ON_COMMON_SAMPLES, trend_key, trend_table
from ..study.verdicts import change_heading, gate_sentence
from .charts import Chart
from .contents import Contents

_MAX_LISTED = 5


def render_page(
    contents: Contents,
    drawn: Sequence[tuple[Chart, str]],
    pictures: Mapping[PhotoRef, str],
    gallery: str,
) -> str:
    """Render the report as HTML. `drawn` has each chart's SVG; `gallery` is from `pack_gallery`."""
    loader = jinja2.FileSystemLoader(Path(__file__).parent / "templates")
    jinja = jinja2.Environment(loader=loader, autoescape=True, undefined=jinja2.StrictUndefined)
    svgs = {id(chart): svg for chart, svg in drawn}
    jinja.filters |= {
        "score": score_text,
        "interval": interval_text,
        "change": change_text,
        "p": p_text,
        "cost": dollars,
        "svg": lambda chart: svgs[id(chart)],
    }
    jinja.globals |= {
        "address": lambda **filters: f"#{urlencode(filters)}",
        "ablation_title": ablation_title,
        "effects_of_each_backend": effects_of_each_backend,
        "effects_on_primary": effects_on_primary,
        "glossary": lambda task, names: glossary(map(task.explain, names)),
        "change_heading": change_heading,
        "gate_sentence": gate_sentence,
        "trend_key": trend_key,
        "trend_table": trend_table,
        "ON_COMMON_SAMPLES": ON_COMMON_SAMPLES,
        "sizes_text": sizes_text,
        "mistakes": _mistakes,
        "outcomes": _outcomes,
        "ENDINGS": ENDINGS,
        "FEWEST_CLUSTERS": FEWEST_CLUSTERS,
        "OUTCOMES": OUTCOMES,
        "STANDINGS": STANDINGS,
    }
    return jinja.get_template("page.html").render(
        contents=contents,
        today=date.today(),
        gallery=gallery,
        pictures=list(pictures.values()),
    )


def _outcomes(run: Run) -> dict[str, int]:
    pairs = zip(run.samples, run.marked, strict=True)
    tally = Counter(marked.outcome for sample, marked in pairs if sample.is_tested)
    return {outcome: tally[outcome] for outcome in OUTCOMES if tally[outcome]}


def _mistakes(run: Run) -> dict[str, dict[str, Any]]:
    """For each rank that has any, a run's weakest taxa and commonest confusions."""
    found = {}
    for rank, marks in run.marks_by_field().items():
        weakest = [(name, s) for name, s in taxon_scores(marks).items() if s["f1"] < 1]
        if weakest:
            confused = confusions(marks)[:_MAX_LISTED]
            found[rank] = {"weakest": weakest[:_MAX_LISTED], "confusions": confused}
    return found
