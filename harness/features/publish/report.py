"""Write the report, and its figures as files."""

from collections.abc import Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from ...core import InputError, log, user_path
from ...files.table_formats import TABLE_FORMATS, output_format
from ...files.writing import save_output
from ...storage.names import RunRef
from ..compare.labels import metric_named
from ..compare.leaderboards import boards_of
from ..compare.rank import ranking_of
from .contents import Contents
from .gallery import packed, thumbnails
from .leaderboards import leaderboard_text
from .page import page
from .selection import Selection

DEFAULT_THUMBNAILS = 300


def write_report(
    out: str | Path | None = None,
    runs: Iterable[RunRef] | RunRef | None = None,
    *,
    results: str | Path = "results",
    metric: str | None = None,
    figures: str | Path | None = None,
    max_thumbnails: int = DEFAULT_THUMBNAILS,
    ranking: Mapping[str, Any] | None = None,
) -> Path:
    """Write the named runs, or all, as one HTML file, or as leaderboards in .md, .tex or .csv.

    `metric` is what to rank by. `figures` is a folder to write every chart to, as PDF and SVG with
    its CSV; it is what is returned if there is no `out`. `ranking` is what `rank` returned, to plot
    instead of the runs' own. One from a table of scores is plotted alone unless runs are named.
    """
    if not (written := out or figures):
        raise InputError("Say what to write: --out report.html, --figures DIR, or both.")
    suffix = output_format(user_path(out), (".html", *TABLE_FORMATS)) if out else None
    if ranking and suffix in TABLE_FORMATS:
        raise InputError(f"--out {out}: a ranking is plotted on a page. End the name in .html.")
    chosen = None
    if runs or not (ranking and ranking["intervals_over"] == "tasks"):
        chosen = Selection(runs, results)
        metric = metric and metric_named(chosen.runs, metric)
        if not ranking and len({run.spec.task for run in chosen.contenders}) > 1:
            ranking = ranking_of(chosen.contenders)
    if chosen and suffix in TABLE_FORMATS:
        boards = chosen.boards(metric) or boards_of(chosen.cells, metric)
        save_output(user_path(written), leaderboard_text(boards, suffix).encode())
    if figures or suffix == ".html":
        to_page = user_path(written) if suffix == ".html" else None
        _draw(Contents(chosen, metric, ranking), to_page, figures, max_thumbnails)
    return user_path(written)


def _draw(
    contents: Contents, page_file: Path | None, figures: str | Path | None, max_thumbnails: int
) -> None:
    from .drawing import save_figures, svg_of

    with ThreadPoolExecutor(1) as pool:  # Most of drawing is outside Python, and can go alongside.
        svgs = pool.map(svg_of, contents.charts)
        if page_file:
            pictures = thumbnails(contents.albums, max_thumbnails, log.warning)
            gallery = packed(contents.albums, contents.judges, pictures)
        drawn = list(zip(contents.charts, svgs, strict=True))
    if figures:
        save_figures(user_path(figures), drawn)
    if page_file:
        save_output(page_file, page(contents, drawn, pictures, gallery).encode())
