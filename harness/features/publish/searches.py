"""The prompt searches that a report shows, each with its verdict and its two charts."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from ...core import InputError, log, user_path
from ...runs.run import Run
from ...scoring.comparison import SIGNIFICANCE
from ...storage.names import RunRef
from ..optimize.stored import SearchFolder, StoredSearch, stored_searches
from ..optimize.verdict import Verdict, verdict_on
from .charts import Axis, Chart, Point, with_interval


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
    if not named:
        return [], list(_sections(stored_searches(user_path(results))))
    runs, searches = [], {}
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
    return Chart("The search", about, caption, points, x, y, stages, joined=True)


def _gain_chart(section: SearchSection) -> Chart:
    points = [
        {"score": one["title"], **with_interval("gain", gain), "p": gain["p"]}
        | {"hollow": gain["p"] is None or gain["p"] >= SIGNIFICANCE}
        for one in section.verdict["scores"].values()
        if (gain := one["gain"])["value"] is not None and section.search.chosen
    ]
    caption = (
        f"The choice minus the starting prompt. Only {section.metric_title} is tested, and it is "
        "filled if p < 0.05. Bars are 95% intervals."
    )
    x, y = Axis("gain", "Difference"), Axis("score", kind="names")
    return Chart("Held-out gain", section.about, caption, points, x, y, guide="zero")
