"""The prompt searches that a report shows, each with its verdict and its two charts."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import msgspec

from ...core import InputError, log, user_path
from ...files.table_model import Cell, Heading, Table
from ...runs.documents import is_significant
from ...runs.run import Run
from ...runs.table_cells import change_cell, score_cell
from ...stats.formatting import p_text
from ...storage.names import RunRef
from ..compare.leaderboards import METHOD_OF_INTERVALS
from ..optimize.stored import SearchFolder, StoredSearch, stored_searches
from ..optimize.verdict import Verdict, verdict_on
from .charts import BARS, Axis, Chart, Point, with_interval


class SearchSection(NamedTuple):
    search: StoredSearch
    runs: list[Run]
    """The held-out runs of the starting prompt and the choice. They may be one run."""
    verdict: Verdict

    @property
    def title(self) -> str:
        return f"Prompt search for {self.runs[0].spec.title}"

    @property
    def about(self) -> str:
        """The data that the verdict rests on."""
        period = [self.search.period] if self.search.period else []
        return ", ".join([self.search.task, *period, f"n = {self.verdict['held_out']['n']:,}"])

    @property
    def metric_title(self) -> str:
        return self.verdict["scores"][self.search.metric]["title"]


def with_searches(
    named: Sequence[RunRef], results: str | Path
) -> tuple[list[RunRef], list[SearchSection]]:
    """Take the searches' folders out of the named runs. If nothing is named, give every search."""
    runs, searches = [], {} if named else stored_searches(user_path(results))
    for given in named:
        folder = SearchFolder(user_path(given))
        if search := folder.read_search():
            searches[folder] = search
        else:
            runs.append(given)
    return runs, list(_sections(searches))


def _sections(searches: dict[SearchFolder, StoredSearch]) -> Iterator[SearchSection]:
    for folder, search in searches.items():
        try:
            if not (runs := folder.held_out_runs(search)):
                raise InputError("It has no verdict yet. Repeat its `harness optimize`.")
            yield SearchSection(search, runs, verdict_on(search, runs))
        except InputError as error:
            log.warning(f"The prompt search {folder.path.name} is left out. {error}")


def search_table(section: SearchSection) -> Table:
    """The starting prompt and the choice on the held-out clusters, with a row for each score."""
    verdict, about = section.verdict, {"search": section.title, "board": section.about}
    rows, records = [], []
    for metric, one in verdict["scores"].items():
        scores = score_cell(one["baseline"]), score_cell(one["held_out"])
        rows.append(
            [Cell(one["title"]), *scores, change_cell(one["gain"]), Cell(p_text(one["gain"]))]
        )
        for kind, figure in (
            ("start", one["baseline"]),
            ("chosen", one["held_out"]),
            ("gain", one["gain"]),
        ):
            records.append({**about, "metric": metric, "figure": kind, **figure})
    caption = [
        f"{section.title}: {section.about}.",
        verdict["verdict"],
        "The prompt was chosen on half of the clusters, and these scores are on the other half.",
        METHOD_OF_INTERVALS,
        *verdict["warnings"],
    ]
    headings = [*map(Heading, ["On the held-out half", "Start", "Chosen", "Difference", "p"])]
    return Table(" ".join(caption), headings, [rows], records, label_columns=1)


def candidates_table(section: SearchSection) -> Table:
    """Every candidate of a search, as records alone."""
    return Table(section.title, [], [], msgspec.to_builtins(section.search.candidates))


def search_charts(section: SearchSection) -> list[Chart]:
    return [_progress_chart(section), _gain_chart(section)]


def _progress_chart(section: SearchSection) -> Chart:
    """Chart the leader's score against dollars, or against replies if those cost nothing."""
    steps = [step for step in section.search.steps if step.score is not None]
    points: list[Point] = [
        {"model": step.stage, "leader": step.leader, "score": step.score, "samples": step.samples}
        | {"cost_usd": step.cost_usd, "replies": step.replies, "step": number}
        for number, step in enumerate(steps)
    ]
    x = Axis("replies", "Replies used")
    if all(step.cost_usd for step in steps):
        x = Axis("cost_usd", "US dollars spent")
    caption = "The leader's score on the data that chose it, which flatters it."
    stages = list(dict.fromkeys(step.stage for step in steps))
    if "race" in stages:
        caption += " Each round of a race has more data, so the score may fall."
    y, about = Axis("score", section.metric_title), f"{section.search.task}, the choosing half"
    return Chart(
        "The search",
        about,
        caption,
        points,
        x,
        y,
        {stage: at for at, stage in enumerate(stages)},
        joined=True,
    )


def _gain_chart(section: SearchSection) -> Chart:
    points = [
        {"score": one["title"], **with_interval("gain", gain), "p": gain["p"]}
        | {"hollow": not is_significant(gain)}
        for one in section.verdict["scores"].values()
        if (gain := one["gain"])["value"] is not None and section.search.chosen
    ]
    caption = (
        f"The choice minus the starting prompt. Only {section.metric_title} is tested, and it is "
        f"filled if p < 0.05. {BARS}"
    )
    caption = " ".join([caption, *section.verdict["warnings"]])
    x, y = Axis("gain", "Difference"), Axis("score", kind="names")
    return Chart("Held-out gain", section.about, caption, points, x, y, guide="zero")
