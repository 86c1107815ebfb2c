"""Sort runs onto leaderboards by their test sets, and give each leaderboard its title."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Mapping, Sequence
from pathlib import Path
from typing import Any

from ...checklists.gbif import NameService
from ...core import canonical_json, counted
from ...runs.finding import in_order_of_time
from ...runs.resolver_choice import AS_WRITTEN
from ...runs.run import Run
from ...runs.run_settings import settings_of
from ...runs.shared_resolver import share_resolver
from ...settings import FLAGS
from .entries import answered_ids
from .leaderboards import Leaderboard

_TITLE_SETTINGS = {"examples", *(name for name, flag in FLAGS.items() if flag.in_title)}
"""The settings, and the prompt's factor, by which a title tells a task's leaderboards apart."""


def leaderboards_of(
    runs: Sequence[Run],
    metric: str | None = None,
    service: NameService | None = None,
    *,
    by_period: bool = False,
) -> list[Leaderboard]:
    """Make a leaderboard for each test set, ordered by task and then latest first.

    A run with --limit joins the leaderboard of a test set that contains its samples. `metric`
    ranks the leaderboards that have it, and the others use their task's primary metric. The runs
    of a leaderboard resolve synonyms in the same way, and `service` looks up any new names. With
    `by_period`, a task on which some model was run again has a leaderboard for each period.
    """
    latest_first = in_order_of_time(runs)[::-1]
    test_sets = {run: _test_set(run) for run in latest_first}
    for group in _grouped(test_sets, _kind):
        share_resolver(group, service)
    data = _data_of_each(latest_first) if by_period else {}
    periods = _periods_of_reruns(data)
    groups = _grouped(
        test_sets, lambda run: (_kind(run), settings_of(run)["taxonomy"], periods.get(run))
    )
    leaderboards = [
        Leaderboard(group, len(test_sets[group[0]]), metric, periods.get(group[0]))
        for group in groups
    ]
    leaderboards.sort(
        key=lambda one: (one.task.name, min(map(latest_first.index, one.dated_runs or one.runs)))
    )
    for index, one in enumerate(leaderboards):
        same_task = [other for other in leaderboards if other.task.name == one.task.name]
        one.title = _title(one, same_task)
        if one.period:
            later = (b for b in leaderboards[:index] if data[b.runs[0]] is data[one.runs[0]])
            one.is_superseded = any(_supersedes(other, one) for other in later)
    return leaderboards


def _data_of_each(runs: Sequence[Run]) -> dict[Run, Run]:
    """Map each run to the largest run on the same data, so that runs can be grouped by data.

    Two runs are on the same data if they have one path, or share most of their photos.
    """
    photos = {run: _photos(run) for run in runs}

    def is_same_data(run: Run, larger: Run) -> bool:
        if run.spec.task != larger.spec.task:
            return False
        if run.spec.data.source == larger.spec.data.source:
            return True
        return 2 * len(photos[run] & photos[larger]) > len(photos[run])

    found: dict[Run, Run] = {}
    for run in sorted(runs, key=lambda run: -len(photos[run])):
        found[run] = next((found[larger] for larger in found if is_same_data(run, larger)), run)
    return {run: found[run] for run in runs}


def _photos(run: Run) -> set[str]:
    return {image.sha256 for s in run.samples if s.is_tested for image in s.inputs.images}


def _periods_of_reruns(data: Mapping[Run, Run]) -> dict[Run, str]:
    """Give the period of each run on data that some model has answered in several periods.

    The runs come latest first. One of pinned weights has no period of its own, and is put in the
    latest that was more than a trial.
    """
    by_data, periods = defaultdict(list), dict[Run, str]()
    for run, largest in data.items():
        by_data[largest].append(run)
    for runs in by_data.values():
        dated = {run: len(answered_ids(run)) for run in runs if run.spec.period}
        models = {run.spec.model for run in dated}
        if len({(run.spec.model, run.period) for run in dated}) > len(models):
            latest = next(run for run, size in dated.items() if 2 * size >= max(dated.values()))
            periods |= {run: run.period if run in dated else latest.period for run in runs}
    return periods


def _supersedes(later: Leaderboard, earlier: Leaderboard) -> bool:
    """True for a later period, unless that was a trial on a small part or has no finished run."""
    if later.period == earlier.period or 2 * later.samples < earlier.samples:
        return False
    return any(entry.run.spec.period for entry in later.ranked)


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


def _title(leaderboard: Leaderboard, same_task: Sequence[Leaderboard]) -> str:
    """Name the task, the data and its size, and what tells this leaderboard from `same_task`."""
    task, runs, metric = leaderboard.task, leaderboard.runs, leaderboard.metric
    data = runs[0].spec.data
    source = data.source if data.revision else Path(data.source).name
    parts = [task.name if source == task.name else f"{task.name} on {source}"]
    others = [_shared_settings(other.runs) for other in same_task]
    shared = _shared_settings(runs)
    if leaderboard.period:
        parts.append(f"period={leaderboard.period}")
        shared.pop("period", None)
    for setting, value in shared.items():
        if setting == "limit" or any(other.get(setting) != value for other in others):
            parts.append(f"{setting}={value}")
    if len({len(other.task.classes) for other in same_task}) > 1:
        parts.append(counted(len(task.classes), "class", "classes"))
    if leaderboard.names_as_written:
        parts.append(AS_WRITTEN)
    size = f"n = {leaderboard.samples:,}"
    scored = max(run.estimate(metric)["n"] for run in runs)
    if 0 < scored < max(len(answered_ids(run)) for run in runs):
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
