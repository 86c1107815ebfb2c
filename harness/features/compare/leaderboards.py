"""Rank runs on one leaderboard for each test set, and test each run against the best."""

from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Literal, NamedTuple, TypedDict

from ...catalog.task import Task
from ...checklists.gbif import NameService
from ...core import canonical_json, counted, in_a_list
from ...runs.caveats import no_answers_warning
from ...runs.documents import PairedChange, Score, change_document
from ...runs.finding import in_order_of_time
from ...runs.resolver_choice import AS_WRITTEN
from ...runs.run import Run, arms_of
from ...runs.run_settings import is_confounded_by_snapshot, settings_of
from ...runs.shared_resolver import share_resolver
from ...scoring.comparison import SIGNIFICANCE, gaps_to_best
from ...settings import FLAGS
from ...stats.formatting import interval_text, range_text, score_text, tested_text
from ...stats.intervals import FEWEST_CLUSTERS
from .labels import labels

Standing = Literal["best", "tied", "behind", "untested", "partial", ""]
STANDINGS: dict[Standing, str] = {
    "best": "best",
    "tied": "not distinguishable",
    "behind": "behind",
    "untested": "not tested",
    "partial": "partial",
    "": "",
}
"""Each standing as it is shown. A run that is ranked alone has the empty standing."""
METHOD_OF_INTERVALS = (
    "Intervals are 95%, from a jackknife over clusters of like samples, such as one species."
)
ROUGH_INTERVALS = f"A tilde marks a rough interval, from under {FEWEST_CLUSTERS} clusters."
METHOD_OF_TESTS = (
    "Differences from the best are paired, and p is from swapping whole clusters between two runs, "
    "with Holm's correction for the number of runs. The intervals are not corrected."
)
_LEAST_ANSWERED = 0.9
"""The share of the test set that a run must have answered to be ranked."""
_MAX_MISSING = 0.01
"""The share of the test set that a ranked run may lack although another run answered it."""
_TITLE_SETTINGS = {"examples", *(name for name, flag in FLAGS.items() if flag.in_title)}
"""The settings, and the prompt's factor, by which a title tells a task's leaderboards apart."""


class LeaderboardRow(TypedDict):
    """One run on a leaderboard, with its main `scores` and its `difference` from the best run."""

    run: str
    label: str
    standing: Standing
    answered: int
    scores: dict[str, Score]
    difference: PairedChange | None


class Standings(TypedDict):
    """A leaderboard: the `runs` on one test set, best first by `metric`.

    `verdict` says in a sentence which run is best. `terms` has each score's title and meaning.
    """

    title: str
    task: str
    samples: int
    metric: str
    verdict: str
    names_as_written: bool
    terms: dict[str, dict[str, str]]
    runs: list[LeaderboardRow]


class Entry(NamedTuple):
    """A run on a leaderboard."""

    run: Run
    label: str
    answered: int
    """How many samples of the test set the run has a reply for."""
    standing: Standing
    gap: PairedChange | None = None
    """The run's score minus the best run's."""


@dataclass
class Leaderboard:
    """The runs on one test set. A run that answered only a part of the set is not ranked."""

    runs: list[Run]
    samples: int
    wanted_metric: str | None
    title: str = ""

    @property
    def task(self) -> Task:
        return self.runs[0].task.with_usable_metrics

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
        answered = {run: _answered_ids(run) for run in self.runs}
        entries = [
            Entry(run, label, len(answered[run]), "")
            for run, label in zip(self.runs, labels(self.runs), strict=True)
        ]
        entries.sort(key=self._sort_key)
        finished = [run for run in self.runs if self._has_tried_all(run)]
        answerable = len(set().union(*(answered[run] for run in finished)))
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
        title, score = self.task.explain(self.metric).title, best.run.estimate(self.metric)
        if score["value"] is None:
            return f"{title} is undefined on this data, so no run is ranked."
        if not rivals:
            if unreadable := no_answers_warning(best.run.scores.counts):
                return unreadable
            figure = f"{score_text(score)} {interval_text(score)}".strip()
            return f"{best.label} scores {figure} on {title}."
        leaders = [e.label for e in self.ranked if e.run.value(self.metric) == score["value"]]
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

    def to_dict(self) -> Standings:
        rows = [
            LeaderboardRow(
                run=str(entry.run.folder.path),
                label=entry.label,
                standing=entry.standing,
                answered=entry.answered,
                scores={name: entry.run.estimate(name) for name in self.overview},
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
            runs=rows,
        )

    def _has_tried_all(self, run: Run) -> bool:
        is_finished = run.scores.status == "complete" or run.info.is_over
        return is_finished and sum(sample.is_tested for sample in run.samples) == self.samples

    def _sort_key(self, entry: Entry) -> tuple[bool, float]:
        value = entry.run.value(self.metric)
        return value is None, -self.task.oriented_score(self.metric, value or 0)

    def _with_standings(self, entries: list[Entry]) -> list[Entry]:
        """Test each of these entries against the first, which is the best."""
        if len(entries) < 2:
            return entries
        if entries[0].run.value(self.metric) is None:
            return [entry._replace(standing="untested") for entry in entries]
        scored = [entry for entry in entries if entry.run.value(self.metric) is not None]
        best = scored[0].run
        scored = [one for one in scored if not is_confounded_by_snapshot(best, one.run)]
        arms, scorers = arms_of([entry.run for entry in scored])
        tested = [scored[0]._replace(standing="best")]
        for entry, gap in zip(scored[1:], gaps_to_best(arms, scorers, self.metric), strict=True):
            standing: Standing = "untested"
            if gap.p is not None:
                standing = "behind" if gap.p < SIGNIFICANCE else "tied"
            tested.append(entry._replace(standing=standing, gap=change_document(gap)))
        by_run = {entry.run: entry for entry in tested}
        return [by_run.get(entry.run, entry._replace(standing="untested")) for entry in entries]


def leaderboards_of(
    runs: Sequence[Run], metric: str | None = None, service: NameService | None = None
) -> list[Leaderboard]:
    """Make a leaderboard for each test set, ordered by task and then latest first.

    A run with --limit joins the leaderboard of a test set that contains its samples. `metric`
    ranks the leaderboards that have it, and the others use their task's primary metric. The runs
    of a leaderboard resolve synonyms in the same way, and `service` looks up any new names.
    """
    latest_first = in_order_of_time(runs)[::-1]
    test_sets = {run: _test_set(run) for run in latest_first}
    for group in _grouped(test_sets, _kind):
        share_resolver(group, service)
    groups = _grouped(test_sets, lambda run: (_kind(run), settings_of(run)["taxonomy"]))
    leaderboards = [Leaderboard(group, len(test_sets[group[0]]), metric) for group in groups]
    leaderboards.sort(key=lambda one: (one.task.name, latest_first.index(one.runs[0])))
    for one in leaderboards:
        same_task = [other for other in leaderboards if other.task.name == one.task.name]
        one.title = _title(one, same_task)
    return leaderboards


def _grouped(
    test_sets: Mapping[Run, frozenset[Hashable]], kind: Callable[[Run], Hashable]
) -> list[list[Run]]:
    """Group the runs of one kind and one test set. Each group's first run has the whole set."""

    def belongs_with(run: Run, first: Run) -> bool:
        if kind(run) != kind(first):
            return False
        if run.spec.data.limit:
            return test_sets[run] <= test_sets[first]
        return test_sets[run] == test_sets[first]

    groups: list[list[Run]] = []
    for run in sorted(test_sets, key=lambda run: -len(test_sets[run])):
        if group := next((group for group in groups if belongs_with(run, group[0])), None):
            group.append(run)
        else:
            groups.append([run])
    return groups


def sizes_text(entries: Iterable[Entry], metric: str) -> str:
    """Write how many samples these runs' scores on a metric come from, as a number or a range."""
    return range_text([n for entry in entries if (n := entry.run.estimate(metric)["n"])])


def _kind(run: Run) -> Hashable:
    """What runs must share to be on one leaderboard, besides their samples and checklist."""
    classes = tuple(one.id for one in run.spec.data.classes)
    return run.spec.task, run.task.comparison_key, classes


def _test_set(run: Run) -> frozenset[Hashable]:
    """The id, label and photos of each sample that the run is tested on."""
    return frozenset(
        (s.id, s.split, canonical_json(s.target), *(image.sha256 for image in s.inputs.images))
        for s in run.samples
        if s.is_tested
    )


def _answered_ids(run: Run) -> set[str]:
    pairs = zip(run.samples, run.records, strict=True)
    return {s.id for s, record in pairs if s.is_tested and record["status"] != "failed"}


def _title(leaderboard: Leaderboard, same_task: Sequence[Leaderboard]) -> str:
    """Name the task, the data and its size, and what tells this leaderboard from `same_task`."""
    task, runs, metric = leaderboard.task, leaderboard.runs, leaderboard.metric
    data = runs[0].spec.data
    source = data.source if data.revision else Path(data.source).name
    parts = [task.name if source == task.name else f"{task.name} on {source}"]
    others = [_shared_settings(other.runs) for other in same_task]
    for setting, value in _shared_settings(runs).items():
        if setting == "limit" or any(other.get(setting) != value for other in others):
            parts.append(f"{setting}={value}")
    if len({len(other.task.classes) for other in same_task}) > 1:
        parts.append(counted(len(task.classes), "class", "classes"))
    if leaderboard.names_as_written:
        parts.append(AS_WRITTEN)
    size = f"n = {leaderboard.samples:,}"
    scored = max(run.estimate(metric)["n"] for run in runs)
    if 0 < scored < max(len(_answered_ids(run)) for run in runs):
        size += f" ({scored:,} for {task.explain(metric).title})"
    return ", ".join([*parts, size])


def _shared_settings(runs: Sequence[Run]) -> dict[str, Any]:
    """Those of _TITLE_SETTINGS that are set, and to the same value, in all the runs."""
    first, *rest = (settings_of(run) for run in runs)
    return {
        name: value
        for name, value in first.items()
        if name in _TITLE_SETTINGS
        and value not in (None, 0, "0")
        and all(other.get(name) == value for other in rest)
    }


def _names_or_count(names: list[str]) -> str:
    return in_a_list(names) if len(names) <= 3 else f"{len(names)} others"


def overview_rows(standings: Standings) -> list[list[str]]:
    """Make a table of each run's main scores, with a header row."""
    rows = [["", *(term["title"] for term in standings["terms"].values())]]
    for run in standings["runs"]:
        mark = ""
        if run["standing"] == "partial":
            mark = " (partial)"
        elif run["answered"] < standings["samples"]:
            mark = f" (n = {run['answered']:,})"
        rows.append([run["label"] + mark, *map(score_text, run["scores"].values())])
    return rows
