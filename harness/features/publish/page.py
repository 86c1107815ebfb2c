"""Assemble the HTML page, with its styles, scripts and data inside it."""

from collections import Counter
from collections.abc import Sequence
from datetime import date
from functools import cache
from pathlib import Path
from typing import Any
from urllib.parse import urlencode

import jinja2

from ...core import dollars
from ...files.paper_tables import tables_text
from ...runs.consistency_table import consistency_verdicts
from ...runs.run import Run
from ...runs.table_cells import change_cell
from ...scoring.marking import OUTCOMES
from ...scoring.terms import glossary
from ...stats.formatting import change_text, interval_text, p_text, score_text
from ...stats.intervals import FEWEST_CLUSTERS
from ..ablate.effects import ablation_title
from ..compare.entries import STANDINGS, reading_texts
from ..compare.mistakes import confusions, taxon_scores
from ..compare.sample_sizes import sizes_text
from ..optimize.verdict import ENDINGS
from ..study.trend import ON_COMMON_SAMPLES, trend_key, trend_table
from ..study.verdicts import change_heading, gate_sentence
from .charts import Chart
from .contents import Contents
from .searches import candidates_table, search_table
from .table_layouts import judge_checks_table, page_records
from .thumbnails import WHY_MISSING, Thumbnails


def render_page(
    contents: Contents,
    drawn: Sequence[tuple[Chart, str]],
    pictures: Thumbnails,
    gallery: str,
) -> str:
    """Render the report as HTML. `drawn` has each chart's SVG; `gallery` is from `pack_gallery`."""
    svgs = {id(chart): svg for chart, svg in drawn}
    return _page_template().render(
        contents=contents,
        today=date.today(),
        gallery=gallery,
        pictures=pictures,
        svg_of=lambda chart: svgs[id(chart)],
    )


@cache
def _page_template() -> jinja2.Template:
    """The page's template, with the functions that it calls. Compiling it takes a while."""
    loader = jinja2.FileSystemLoader(Path(__file__).parent / "templates")
    jinja = jinja2.Environment(loader=loader, autoescape=True, undefined=jinja2.StrictUndefined)
    jinja.filters |= {
        "score": score_text,
        "interval": interval_text,
        "change": change_text,
        "p": p_text,
        "cost": dollars,
        "csv": lambda table: tables_text([table], ".csv"),
    }
    jinja.globals |= {
        "address": lambda **filters: f"#{urlencode(filters)}",
        "ablation_title": ablation_title,
        "candidates_table": candidates_table,
        "change_cell": change_cell,
        "consistency_verdicts": consistency_verdicts,
        "judge_checks_table": judge_checks_table,
        "reading_texts": reading_texts,
        "page_records": page_records,
        "search_table": search_table,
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
        "WHY_MISSING": WHY_MISSING,
    }
    return jinja.get_template("page.html")


def _outcomes(run: Run) -> dict[str, int]:
    pairs = zip(run.samples, run.marked, strict=True)
    tally = Counter(marked.outcome for sample, marked in pairs if sample.is_tested)
    return {outcome: tally[outcome] for outcome in OUTCOMES if tally[outcome]}


def _mistakes(run: Run) -> dict[str, dict[str, list[list[Any]]]]:
    """For each rank that has any, a run's weak taxa and its confusions, the worst first."""
    found = {}
    for rank, marks in run.marks_by_field().items():
        scores = taxon_scores(marks).items()
        if weakest := [[name, round(s["f1"], 2), s["n"]] for name, s in scores if s["f1"] < 1]:
            confused = [[one["truth"], one["said"], one["n"]] for one in confusions(marks)]
            found[rank] = {"taxa": weakest, "confusions": confused}
    return found
