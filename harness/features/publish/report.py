"""Write the report, and its figures as files."""

from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from ...core import InputError, user_path
from ...files.paper_tables import tables_text
from ...files.table_formats import TABLE_FORMATS, output_format
from ...files.writing import save_output
from ...storage.names import RunRef
from ..compare.grouping import leaderboards_of
from ..compare.rank import Ranking, ranking_of
from .contents import Contents
from .gallery import pack_gallery
from .page import render_page
from .searches import search_table
from .selection import Selection
from .table_layouts import further_tables, leaderboard_grades, plain_leaderboards
from .thumbnails import Thumbnails

DEFAULT_THUMBNAILS = 300


def write_report(
    out: str | Path | None = None,
    runs: Iterable[RunRef] | RunRef | None = None,
    *,
    results: str | Path = "results",
    metric: str | None = None,
    figures: str | Path | None = None,
    max_thumbnails: int = DEFAULT_THUMBNAILS,
    ranking: Ranking | None = None,
) -> Path:
    """Write a report on the named runs, or on all runs, and return its path.

    `out` is a .html page, or a .md, .tex or .csv file of leaderboards. `metric` is what to rank
    by. `figures` is a folder to write every chart to, as PDF, SVG and CSV; that folder is returned
    if there is no `out`. `ranking` is a result of `rank`, to plot in place of the runs' own
    ranking. A ranking of a table of scores is plotted alone, unless runs are named too.
    """
    if not (written := out or figures):
        raise InputError("Say what to write: --out report.html, --figures DIR, or both.")
    suffix = output_format(user_path(out), (".html", *TABLE_FORMATS)) if out else None
    if ranking and suffix in TABLE_FORMATS:
        raise InputError(f"--out {out}: a ranking is plotted on a page. End the name in .html.")
    selection = None
    ranks_a_table = ranking and ranking["intervals_over"] == "tasks"
    if runs or not ranks_a_table:
        selection = Selection(runs, results)
        metric = metric and selection.metric_named(metric)
        if not ranking and len({run.spec.task for run in selection.leaderboard_runs}) > 1:
            ranking = ranking_of(selection.leaderboard_runs)
    if selection and suffix in TABLE_FORMATS:
        leaderboards = selection.leaderboards(metric) or leaderboards_of(
            selection.ablation_cells, metric
        )
        tables = plain_leaderboards(leaderboards)
        for one in leaderboards:
            if suffix != ".csv":
                tables += further_tables(one, selection.judges)
            elif grades := leaderboard_grades(one, selection.judges):
                tables.append(grades)  # The perturbations' scores are among the records already.
        tables += map(search_table, selection.searches)
        save_output(user_path(written), tables_text(tables, suffix).encode())
    if figures or suffix == ".html":
        page_file = user_path(written) if suffix == ".html" else None
        _draw(Contents(selection, metric, ranking), page_file, figures, max_thumbnails)
    return user_path(written)


def _draw(
    contents: Contents, page_file: Path | None, figures: str | Path | None, max_thumbnails: int
) -> None:
    from .drawing import save_figures, svg_of

    # Drawing is mostly outside Python, so it can go on while the gallery is made.
    with ThreadPoolExecutor(1) as pool:
        svgs = pool.map(svg_of, contents.charts)
        if page_file:
            pictures = Thumbnails(contents.albums, max_thumbnails)
            gallery = pack_gallery(contents.albums, contents.judges, pictures)
        drawn = list(zip(contents.charts, svgs, strict=True))
    if figures:
        save_figures(user_path(figures), drawn)
    if page_file:
        save_output(page_file, render_page(contents, drawn, pictures, gallery).encode())
