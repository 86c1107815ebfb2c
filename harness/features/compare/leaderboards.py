"""Rank the runs on one test set, and test each against the best."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TypedDict

from ...catalog.task import Task
from ...core import in_a_list, some_of
from ...runs.caveats import no_answers_warning
from ...runs.consistency import Consistency
from ...runs.documents import PairedChange, Score, change_document
from ...runs.run import Run, arms_of
from ...runs.run_settings import is_confounded_by_snapshot
from ...runs.short_caveats import caveats_of, meanings_of, with_caveats
from ...scoring.comparison import SIGNIFICANCE, gaps_to_best
from ...stats.formatting import interval_text, score_text, tested_text
from .entries import Entry, Standing, answered_ids, entries_of, reading_texts
from .sample_sizes import why_fewer

METHOD_OF_INTERVALS = (
    "Intervals are 95%, from a jackknife over clusters of like samples, such as one species."
)
METHOD_OF_TESTS = (
    "Differences from the best are paired, and p is from swapping whole clusters between two runs, "
    "with Holm's correction for the number of runs. The intervals are not corrected."
)
_LEAST_ANSWERED = 0.9
"""The share of the test set that a run must have answered to be ranked."""
_MAX_MISSING = 0.01
"""The share of the test set that a ranked run may lack although another run answered it."""


class LeaderboardRow(TypedDict):
    """One run on a leaderboard, with its main `scores` and its `difference` from the best run.

    `caveats` has what must be said beside its name. `unread` counts those of its `answered` samples
    whose reply held no answer.
    """

    run: str
    label: str
    standing: Standing
    caveats: list[str]
    answered: int
    unread: dict[str, int]
    scores: dict[str, Score]
    difference: PairedChange | None


class Standings(TypedDict):
    """A leaderboard: the `runs` on one test set, best first by `metric`.

    `verdict` says in a sentence which run is best. `terms` has each score's title and meaning, and
    `notes` what a reader must know. `consistency` has the perturbations of each run that has any.
    """

    title: str
    task: str
    samples: int
    metric: str
    verdict: str
    names_as_written: bool
    terms: dict[str, dict[str, str]]
    notes: list[str]
    consistency: dict[str, list[Consistency]]
    runs: list[LeaderboardRow]


@dataclass
class Leaderboard:
    """The runs on one test set. A run that answered only a part of the set is not ranked."""

    runs: list[Run]
    samples: int
    wanted_metric: str | None
    period: str | None = None
    """The period of the runs, if each period has a leaderboard of its own."""
    title: str = ""
    is_superseded: bool = False
    """True if the same data has a leaderboard of a later period."""

    @property
    def task(self) -> Task:
        return self.runs[0].task.with_usable_metrics

    @property
    def dated_runs(self) -> list[Run]:
        """The runs that have a period. Pinned weights and imported replies have none."""
        return [run for run in self.runs if run.spec.period]

    @property
    def names_as_written(self) -> bool:
        return any(run.names_as_written for run in self.runs)

    @cached_property
    def defined_metrics(self) -> list[str]:
        """The metrics that at least one run has a value for."""
        names = (n for run in self.runs for n in run.scores.metrics if run.value(n) is not None)
        return list(dict.fromkeys(names))

    @cached_property
    def metric(self) -> str:
        """The metric that the runs are ranked by."""
        if self.wanted_metric and self.wanted_metric in self.defined_metrics:
            return self.wanted_metric
        headline = self.runs[0].scores.headline
        return next((name for name in headline if name in self.defined_metrics), headline[0])

    @cached_property
    def overview(self) -> list[str]:
        """The few metrics that a short table shows."""
        headline = [*self.runs[0].scores.headline, self.metric]
        return self.task.overview(self.defined_metrics, headline) or [self.metric]

    @cached_property
    def entries(self) -> list[Entry]:
        """The ranked runs, best first, and then the partial runs."""
        entries = sorted(entries_of(self.runs, dated=not self.period), key=self._sort_key)
        finished = [entry.run for entry in entries if self._has_tried_all(entry.run)]
        answerable = len(set().union(*map(answered_ids, finished)))
        least = max(answerable - _MAX_MISSING * self.samples, _LEAST_ANSWERED * self.samples)
        ranked = [e for e in entries if e.run in finished and e.answered >= least]
        partial = [entry._replace(standing="partial") for entry in entries if entry not in ranked]
        return [*self._with_standings(ranked), *partial]

    @property
    def ranked(self) -> list[Entry]:
        return [entry for entry in self.entries if entry.standing != "partial"]

    @property
    def partial(self) -> list[Entry]:
        return [entry for entry in self.entries if entry.standing == "partial"]

    @cached_property
    def conclusion(self) -> str:
        """A sentence that says which run is best, and whether its lead could be chance."""
        if not self.ranked:
            return "No run has answered the whole test set, so none is ranked."
        best, *rivals = self.ranked
        title, score = self.task.explain(self.metric).title, best.estimate(self.metric)
        if score["value"] is None:
            return f"{title} is undefined on this data, so no run is ranked."
        if not rivals:
            if unreadable := no_answers_warning(best.run.scores.counts):
                return unreadable
            figure = f"{score_text(score)} {interval_text(score)}".strip()
            return f"{best.label} scores {figure} on {title}."
        leaders = [e.label for e in self.ranked if e.value(self.metric) == score["value"]]
        tied = [e for e in rivals if e.standing == "tied" and e.label not in leaders]
        behind = [entry.label for entry in rivals if entry.standing == "behind"]
        verb = "share" if len(leaders) > 1 else "has"
        sentence = f"{in_a_list(leaders)} {verb} the best {title}, {score_text(score)}"
        if behind:
            sentence += f", clearly ahead of {_names_or_count(behind)}"
        if apart := [e.label for e in rivals if is_confounded_by_snapshot(best.run, e.run)]:
            sentence += f"; not compared, since another snapshot answered: {_names_or_count(apart)}"
        if len(tied) == 1 and (gap := tied[0].gap):
            return (
                f"{sentence}; {tied[0].label} is not distinguishable from it ({tested_text(gap)})."
            )
        if tied:
            others = _names_or_count([entry.label for entry in tied])
            return f"{sentence}; {others} are not distinguishable from it."
        return f"{sentence}."

    @cached_property
    def consistency(self) -> dict[str, list[Consistency]]:
        """For each entry that has perturbations, by its label, what they do to it."""
        metric = self.runs[0].scores.headline[0] if "perturb/" in self.metric else self.metric
        found = {entry.label: entry.consistency(metric) for entry in self.entries}
        return {label: own for label, own in found.items() if own}

    @cached_property
    def caveats(self) -> list[str]:
        """What must be said wherever these runs' scores are shown, even in a chart."""
        notices = dict.fromkeys(filter(None, (run.scores.notice for run in self.runs)))
        caveats = [*notices, *meanings_of(c for entry in self.entries for c in entry.caveats)]
        if any(run.tuned_ids for run in self.runs):
            caveats.append("A prompt scores too well on data that it was tuned on.")
        return caveats

    def notes(self, metrics: Sequence[str]) -> list[str]:
        """The caveats, after what a reader of a table of these metrics must know besides."""
        notes = []
        if self.wanted_metric not in (None, self.metric):
            title = self.task.explain(self.metric).title
            notes.append(f"No run here has {self.wanted_metric}, so they are ranked by {title}.")
        if with_twins := [entry.label for entry in self.entries if entry.twins]:
            notes.append(f"Runs that differ only in --perturb count as one: {some_of(with_twins)}.")
        for entry in self.entries:
            for twin in dict.fromkeys(map(entry.run_with, metrics)):
                if twin is not entry.run and (caveats := caveats_of(twin)):
                    run = with_caveats(twin.shown_name, caveats)
                    notes.append(f"The perturbed scores of {entry.label} are from {run}.")
        return [*notes, *why_fewer(self.entries, metrics), *self.caveats]

    def to_dict(self) -> Standings:
        rows = [
            LeaderboardRow(
                run=str(entry.run.folder.path),
                label=entry.label,
                standing=entry.standing,
                caveats=entry.caveats,
                answered=entry.answered,
                unread=entry.unread,
                scores={name: entry.estimate(name) for name in self.overview},
                difference=entry.gap,
            )
            for entry in self.entries
        ]
        return Standings(
            title=self.title,
            task=self.task.name,
            samples=self.samples,
            metric=self.metric,
            verdict=self.conclusion,
            names_as_written=self.names_as_written,
            terms={name: self.task.explain(name)._asdict() for name in self.overview},
            notes=self.notes(self.overview),
            consistency=self.consistency,
            runs=rows,
        )

    def _has_tried_all(self, run: Run) -> bool:
        is_finished = run.scores.status == "complete" or run.info.is_over
        return is_finished and sum(sample.is_tested for sample in run.samples) == self.samples

    def _sort_key(self, entry: Entry) -> tuple[bool, float]:
        value = entry.value(self.metric)
        return value is None, -self.task.oriented_score(self.metric, value or 0)

    def _with_standings(self, entries: list[Entry]) -> list[Entry]:
        """Test each of these entries against the first, which is the best."""
        if len(entries) < 2:
            return entries
        if entries[0].value(self.metric) is None:
            return [entry._replace(standing="untested") for entry in entries]
        scored = [entry for entry in entries if entry.value(self.metric) is not None]
        best = scored[0].run
        scored = [one for one in scored if not is_confounded_by_snapshot(best, one.run)]
        arms, scorers = arms_of([entry.run_with(self.metric) for entry in scored])
        tested = [scored[0]._replace(standing="best")]
        for entry, gap in zip(scored[1:], gaps_to_best(arms, scorers, self.metric), strict=True):
            standing: Standing = "untested"
            if gap.p is not None:
                standing = "behind" if gap.p < SIGNIFICANCE else "tied"
            tested.append(entry._replace(standing=standing, gap=change_document(gap)))
        by_run = {entry.run: entry for entry in tested}
        return [by_run.get(entry.run, entry._replace(standing="untested")) for entry in entries]


def _names_or_count(names: list[str]) -> str:
    return in_a_list(names) if len(names) <= 3 else f"{len(names)} others"


def overview_rows(standings: Standings) -> list[list[str]]:
    """Make a table of each run's main scores, with a header row."""
    rows = [["", *(term["title"] for term in standings["terms"].values())]]
    for run in standings["runs"]:
        remarks = list(run["caveats"])
        if run["unread"]:
            remarks.append(", ".join(reading_texts(run["answered"], run["unread"])))
        elif run["standing"] != "partial" and run["answered"] < standings["samples"]:
            remarks.append(f"n = {run['answered']:,}")
        rows.append([with_caveats(run["label"], remarks), *map(score_text, run["scores"].values())])
    return rows
