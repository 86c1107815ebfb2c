"""Set runs side by side, one board for each test set, and say which is best."""

from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Literal, NamedTuple, TypedDict

from ...catalog.task import Task
from ...checklists.gbif import NameService
from ...core import canonical_json, counted, in_a_list
from ...runs.caveats import nothing_read
from ...runs.documents import PairedChange, Score, as_document
from ...runs.resolver_choice import AS_WRITTEN
from ...runs.run import Run, arms_of
from ...runs.shared_resolver import resolve_alike
from ...runs.traits import traits_of
from ...scoring.comparison import SIGNIFICANCE, gaps_to_best
from ...stats.wording import interval_text, range_text, score_text, tested_text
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
"""In words. A run that has no rival has no standing."""
METHOD_OF_INTERVALS = (
    "Intervals are 95%, from a jackknife over clusters of like samples, such as one species."
)
METHOD_OF_TESTS = (
    "Differences from the best are paired, and p is from swapping whole clusters between two runs, "
    "with Holm's correction for the number of runs. The intervals are not corrected."
)
_OWN_FAILURES, _LEAST_ANSWERED = 0.01, 0.9
"""Shares of the test set: that a ranked run may lack of what others have, and that it must have."""
_SHAPING_TRAITS = ("period", "views", "examples", "limit", "seed", "taxonomy")


class BoardRow(TypedDict):
    """One run on a board: its main `scores`, and its `difference` from the best."""

    run: str
    label: str
    standing: Standing
    answered: int
    scores: dict[str, Score]
    difference: PairedChange | None


class Standings(TypedDict):
    """The runs on one test set, best first by `metric`. `terms` explains the scores."""

    title: str
    task: str
    samples: int
    metric: str
    verdict: str
    names_as_written: bool
    terms: dict[str, dict[str, str]]
    runs: list[BoardRow]


class Entry(NamedTuple):
    """A run in its place on a board."""

    run: Run
    label: str
    answered: int
    """How many of the board's samples it has a reply for."""
    standing: Standing
    gap: PairedChange | None = None
    """Its score minus the best run's."""


@dataclass
class Board:
    """The runs on one test set. Those that answered only a part of it are set apart."""

    runs: list[Run]
    samples: int
    wanted_metric: str | None
    title: str = ""

    @property
    def task(self) -> Task:
        return self.runs[0].task.at_hand

    @property
    def names_as_written(self) -> bool:
        return any(run.names_as_written for run in self.runs)

    @cached_property
    def defined(self) -> list[str]:
        """The names of the scores that some run has a value for."""
        names = (n for run in self.runs for n in run.scores.metrics if run.value(n) is not None)
        return list(dict.fromkeys(names))

    @cached_property
    def metric(self) -> str:
        """What the runs are ranked by."""
        if self.wanted_metric and self.wanted_metric in self.defined:
            return self.wanted_metric
        headline: list[str] = self.runs[0].scores.headline
        return next((name for name in headline if name in self.defined), headline[0])

    @cached_property
    def overview(self) -> list[str]:
        """The few scores of a short table."""
        headline = [*self.runs[0].scores.headline, self.metric]
        return self.task.overview(self.defined, headline) or [self.metric]

    @cached_property
    def entries(self) -> list[Entry]:
        """Best first, and then the partial runs."""
        answered = {run: _answered(run) for run in self.runs}
        entries = [
            Entry(run, label, len(answered[run]), "")
            for run, label in zip(self.runs, labels(self.runs), strict=True)
        ]
        entries.sort(key=self._place)
        finished = [run for run in self.runs if self._has_tried_all(run)]
        answerable = len(set().union(*(answered[run] for run in finished)))
        least = max(answerable - _OWN_FAILURES * self.samples, _LEAST_ANSWERED * self.samples)
        whole = [e for e in entries if e.run in finished and e.answered >= least]
        partial = [entry._replace(standing="partial") for entry in entries if entry not in whole]
        return [*self._tested(whole), *partial]

    @property
    def ranked(self) -> list[Entry]:
        return [entry for entry in self.entries if entry.standing != "partial"]

    @property
    def partial(self) -> list[Entry]:
        return [entry for entry in self.entries if entry.standing == "partial"]

    @cached_property
    def verdict(self) -> str:
        """Which run is best, and whether that could be chance, in plain words."""
        if not self.ranked:
            return "No run has answered the whole test set, so none is ranked."
        best, *rivals = self.ranked
        title, score = self.task.explain(self.metric).title, best.run.estimate(self.metric)
        if score["value"] is None:
            return f"{title} is undefined on this data, so no run is ranked."
        if not rivals:
            alone = nothing_read(best.run.scores.counts)
            figure = f"{score_text(score)} {interval_text(score)}".strip()
            return alone or f"{best.label} scores {figure} on {title}."
        level = [e.label for e in self.ranked if e.run.value(self.metric) == score["value"]]
        tied = [e for e in rivals if e.standing == "tied" and e.label not in level]
        behind = [entry.label for entry in rivals if entry.standing == "behind"]
        verb = "share" if len(level) > 1 else "has"
        said = f"{in_a_list(level)} {verb} the best {title}, {score_text(score)}"
        if behind:
            said += f", clearly ahead of {_few(behind)}"
        if len(tied) == 1 and (gap := tied[0].gap):
            return f"{said}; {tied[0].label} is not distinguishable from it ({tested_text(gap)})."
        if tied:
            return f"{said}; {_few([e.label for e in tied])} are not distinguishable from it."
        return f"{said}."

    def to_dict(self) -> Standings:
        rows = [
            {
                "run": entry.run.folder.path,
                "label": entry.label,
                "standing": entry.standing,
                "answered": entry.answered,
                "scores": {name: entry.run.estimate(name) for name in self.overview},
                "difference": entry.gap,
            }
            for entry in self.entries
        ]
        document = {
            "title": self.title,
            "task": self.task.name,
            "samples": self.samples,
            "metric": self.metric,
            "verdict": self.verdict,
            "names_as_written": self.names_as_written,
            "terms": {name: self.task.explain(name)._asdict() for name in self.overview},
            "runs": rows,
        }
        return as_document(document, Standings)

    def _has_tried_all(self, run: Run) -> bool:
        is_finished = run.scores.status == "complete" or run.info.is_over
        return is_finished and sum(sample.is_tested for sample in run.samples) == self.samples

    def _place(self, entry: Entry) -> tuple[bool, float]:
        value = entry.run.value(self.metric)
        return value is None, -self.task.merit(self.metric, value or 0)

    def _tested(self, entries: list[Entry]) -> list[Entry]:
        if len(entries) < 2:
            return entries
        if entries[0].run.value(self.metric) is None:
            return [entry._replace(standing="untested") for entry in entries]
        scored = [entry for entry in entries if entry.run.value(self.metric) is not None]
        arms, scorers = arms_of([entry.run for entry in scored])
        tested = [scored[0]._replace(standing="best")]
        for entry, gap in zip(scored[1:], gaps_to_best(arms, scorers, self.metric), strict=True):
            standing: Standing = "untested"
            if gap.p is not None:
                standing = "behind" if gap.p < SIGNIFICANCE else "tied"
            tested.append(entry._replace(standing=standing, gap=as_document(gap, PairedChange)))
        return tested + [entry._replace(standing="untested") for entry in entries[len(scored) :]]


def boards_of(
    runs: Sequence[Run], metric: str | None = None, service: NameService | None = None
) -> list[Board]:
    """A board for each test set, the latest first. A --limit run joins one that it is part of.

    `metric` ranks the boards that have it, and the others go by their task's primary one. The
    names of a board's runs are resolved alike, with `service` for any that are not looked up yet.
    """
    latest_first = sorted(runs, key=lambda run: (run.period, run.info.created), reverse=True)
    tests = {run: _test_set(run) for run in latest_first}
    for board in _on_boards(tests, _kind, metric):
        resolve_alike(board.runs, service)
    boards = _on_boards(tests, lambda run: (_kind(run), traits_of(run)["taxonomy"]), metric)
    boards.sort(key=lambda board: latest_first.index(board.runs[0]))
    boards.sort(key=lambda board: board.task.name)
    for board in boards:
        board.title = _title(
            board, [other for other in boards if other.task.name == board.task.name]
        )
    return boards


def _on_boards(
    tests: Mapping[Run, frozenset[Hashable]],
    kind: Callable[[Run], Hashable],
    metric: str | None,
) -> list[Board]:
    boards: list[Board] = []
    for run in sorted(tests, key=lambda run: -len(tests[run])):
        for board in (board for board in boards if kind(board.runs[0]) == kind(run)):
            whole = tests[board.runs[0]]
            if tests[run] == whole or (run.spec.data.limit and tests[run] < whole):
                board.runs.append(run)
                break
        else:
            boards.append(Board([run], len(tests[run]), metric))
    return boards


def sizes_text(entries: Iterable[Entry], metric: str) -> str:
    """How many samples a score rests on in these runs, as one number or a range."""
    return range_text([n for entry in entries if (n := entry.run.estimate(metric)["n"])])


def _kind(run: Run) -> Hashable:
    """Runs that differ in any of these are not asked or scored alike."""
    classes = tuple(one.id for one in run.spec.data.classes)
    return run.spec.task, run.task.pairing, classes


def _test_set(run: Run) -> frozenset[Hashable]:
    return frozenset(
        (s.id, s.split, canonical_json(s.target), *(image.sha256 for image in s.inputs.images))
        for s in run.samples
        if s.is_tested
    )


def _answered(run: Run) -> set[str]:
    pairs = zip(run.samples, run.records, strict=True)
    return {s.id for s, record in pairs if s.is_tested and record["status"] != "failed"}


def _title(board: Board, of_its_task: Sequence[Board]) -> str:
    """The task, the data and its size, and what tells the board from the task's others."""
    data, own = board.runs[0].spec.data, _shared_traits(board)
    source = data.source if data.revision else Path(data.source).name
    others = [_shared_traits(other) for other in of_its_task]
    telling = [t for t in own if t == "limit" or any(other.get(t) != own[t] for other in others)]
    parts = [board.task.name if source == board.task.name else f"{board.task.name} on {source}"]
    parts += [f"{trait}={own[trait]}" for trait in telling]
    if len({len(other.task.classes) for other in of_its_task}) > 1:
        parts.append(counted(len(board.task.classes), "class", "classes"))
    if board.names_as_written:
        parts.append(AS_WRITTEN)
    size = f"n = {board.samples:,}"
    scored = max(run.estimate(board.metric)["n"] for run in board.runs)
    if 0 < scored < max(len(_answered(run)) for run in board.runs):
        size += f" ({scored:,} for {board.task.explain(board.metric).title})"
    return ", ".join([*parts, size])


def _shared_traits(board: Board) -> dict[str, Any]:
    first, *rest = (traits_of(run) for run in board.runs)
    shared = (t for t in _SHAPING_TRAITS if all(other.get(t) == first.get(t) for other in rest))
    return {trait: first[trait] for trait in shared if first.get(trait) not in (None, 0, "0")}


def _few(names: list[str]) -> str:
    return in_a_list(names) if len(names) <= 3 else f"{len(names)} others"


def overview_rows(board: Standings) -> list[list[str]]:
    """A header, and each run's main scores."""
    rows = [["", *(term["title"] for term in board["terms"].values())]]
    for run in board["runs"]:
        mark = ""
        if run["standing"] == "partial":
            mark = " (partial)"
        elif run["answered"] < board["samples"]:
            mark = f" (n = {run['answered']:,})"
        rows.append([run["label"] + mark, *map(score_text, run["scores"].values())])
    return rows
