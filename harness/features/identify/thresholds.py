"""The confidence from which a stored run's answers can be trusted, rank by rank."""

import math
from collections.abc import Iterable
from contextlib import suppress
from typing import TypedDict

import numpy as np

from ...catalog.task import Task
from ...core import ONE_CLASS, InputError, Sample, counted
from ...datasets.hints import FROM_LABELS
from ...datasets.labels import UNASKED_LABEL
from ...exports.reviews import is_unreviewed
from ...exports.roles import usual_headings
from ...files.tables import column_key
from ...runs.run import Run
from ...stats.intervals import Estimate, Interval
from ...stats.statistics import codes
from ...stats.thresholds import (
    Calls,
    choose_threshold,
    fewest_needed,
    independent_size,
    precision_of,
    weighted,
    with_fallback,
)
from ...storage.info import ChosenPrecision
from ...storage.tables import stored_answer
from ...taxa.known_lineages import KnownLineages
from ...taxa.lineage import Named, read_labels
from ...taxa.ranks import ALL_RANKS
from .decisions import fallback_order, holds_at, is_one_name, says_empty

USUAL_PRECISION, _FILE = 0.95, "threshold.json"
_NOT_KNOWN = Interval(value=None, low=None, high=None)


class Threshold(TypedDict):
    """Answers with a confidence of `threshold` or more are right as often as `precision` says, and
    name the share `coverage` of the labelled photos. Where there is none, `reason` says why."""

    threshold: float | None
    precision: Interval
    coverage: Interval
    reason: str | None


class SheetThresholds(TypedDict):
    """What `identify` applies: the `thresholds` from the finest rank to the family, with the
    `precision` and `coverage` of all the names that they accept."""

    thresholds: dict[str, float | None]
    precision: Interval
    coverage: Interval


class Thresholds(TypedDict):
    """For the `target` precision: a Threshold for each of the `ranks`, or for `class`, and one for
    calling a frame `empty`, if any was called so."""

    run: str
    target: float
    ranks: dict[str, Threshold]
    empty: Threshold | None
    sheet: SheetThresholds
    warnings: list[str]


def gives_one_name(task: Task) -> bool:
    """Whether the task asks what a photo shows, as a lineage or as one class."""
    return task.answer.holds_lineage or (task.marker.by_class and task.shape.kind == ONE_CLASS)


def has_confidence(run: Run) -> bool:
    columns = [f"{field}_confidence" for field in run.task.marker.fields]
    return any(record[column] is not None for record in run.records for column in columns)


def target_for(run: Run, given: float | None) -> float:
    """The precision that was given, or else the one last given for this run, or the usual one."""
    if given is None:
        remembered = run.folder.read_extra(_FILE, ChosenPrecision)
        return remembered.precision if remembered else USUAL_PRECISION
    if not 0 < given < 1:
        raise InputError(f"--precision {given}: give a share between 0 and 1, such as 0.95.")
    return given


def remember_target(run: Run, target: float) -> None:
    with suppress(OSError):  # A run may be read-only.
        run.folder.write_extra(_FILE, ChosenPrecision(target))


def thresholds_of(run: Run, target: float) -> Thresholds:
    """Empty frames have a threshold of their own: being many and easy, they would flatter names."""
    _require_checked_labels(run)
    answers, fields = _Answers(run), run.task.marker.fields
    calls = {field: answers.naming(field) for field in fields}
    ranks = {field: _threshold(calls[field], target) for field in fields}
    usable, empties = fallback_order(fields), answers.calling_empty()
    cuts, accepted = with_fallback([calls[field] for field in usable], target)
    is_covered = np.zeros(len(empties.right), bool)
    for field, cut in zip(usable, cuts, strict=True):
        is_covered |= calls[field].confidence >= (math.inf if cut is None else cut)
    sheet = SheetThresholds(
        thresholds=dict(zip(usable, cuts, strict=True)),
        precision=_interval(precision_of(accepted)),
        coverage=_interval(precision_of(empties._replace(right=is_covered.astype(float)))),
    )
    return Thresholds(
        run=str(run.folder.path),
        target=target,
        ranks=ranks,
        empty=_threshold(empties, target) if any(answers.says_empty) else None,
        sheet=sheet,
        warnings=_doubts(run),
    )


class _Answers:
    """A run's answers to its labelled photos. What cannot be accepted has a confidence of -1."""

    def __init__(self, run: Run) -> None:
        self._fields, occasions = run.task.marker.fields, run.folder.read_occasions()
        each = zip(run.labelled, run.records, run.marked, strict=True)
        answered = [(s, r, m) for s, r, m in each if s.is_tested and m.outcome != "failed"]
        rows = [(s, r, m) for s, r, m in answered if m.outcome != "unlabelled" or _labels(s)]
        self._rows = [(stored_answer(record, self._fields), marked) for _, record, marked in rows]
        self._labels = [_labels(sample) for sample, *_ in rows]
        self._known = KnownLineages(sample.target for sample in run.labelled)
        self._occasions = codes(occasions.get(sample.id, sample.cluster) for sample, *_ in rows)
        self._clusters = codes(sample.cluster for sample, *_ in rows)
        self.says_empty = [says_empty(marked) for _, marked in self._rows]

    def naming(self, field: str) -> Calls:
        rated = (
            answer.fields[field].confidence
            if is_one_name(answer, marked) and not is_empty
            else None
            for (answer, marked), is_empty in zip(self._rows, self.says_empty, strict=True)
        )
        right = (
            holds_at(field, dict(zip(self._fields, marked.marks, strict=True)), labels, self._known)
            for (_, marked), labels in zip(self._rows, self._labels, strict=True)
        )
        return self._calls(rated, right)

    def calling_empty(self) -> Calls:
        rated = (
            answer.fields[self._fields[-1]].confidence if is_empty else None
            for (answer, _), is_empty in zip(self._rows, self.says_empty, strict=True)
        )
        return self._calls(rated, (marked.outcome == "right" for _, marked in self._rows))

    def _calls(self, rated: Iterable[float | None], right: Iterable[bool | None]) -> Calls:
        confidence = np.nan_to_num(np.array(list(rated), float), nan=-1)
        return Calls(confidence, np.array(list(right), float), self._occasions, self._clusters)


def _labels(sample: Sample) -> dict[str, Named]:
    """A sample's labels by rank, whether or not the task asks for that rank."""
    if "class" in sample.target and "species" not in sample.target:
        return {}
    labels = read_labels(sample.target, ALL_RANKS) | sample.tags.get(UNASKED_LABEL, {})
    return {rank: named for rank, named in labels.items() if named}


def _require_checked_labels(run: Run) -> None:
    """A stored run may have taken a machine's labels for the truth. Its own columns show that."""
    roles = {column_key(heading): role for heading, role in usual_headings().items()}
    rows = run.folder.read_own_columns().values()
    role_of = {h: roles.get(column_key(h), "") for h in set().union(*rows)}
    if any(is_unreviewed({role_of[h]: cell for h, cell in row.items()}) for row in rows):
        raise InputError(
            f"{run.shown_name} was scored against a model's own names, which nobody had checked. "
            "Repeat its `harness eval` command, which leaves those out, and use the new run."
        )


def _doubts(run: Run) -> list[str]:
    doubts = [one for one in run.info.warnings if one.startswith(FROM_LABELS)]
    if run.info.status != "complete":
        doubts.append(
            f"{run.shown_name} is incomplete. Only the photos that it has answered count."
        )
    return doubts


def _threshold(photos: Calls, target: float) -> Threshold:
    labelled, calls = photos.accepted_at(-1), weighted(photos)
    if (threshold := choose_threshold(calls, target)) is None:
        reason = _why_none(labelled.accepted_at(0), target)
        return Threshold(threshold=None, precision=_NOT_KNOWN, coverage=_NOT_KNOWN, reason=reason)
    covered = labelled._replace(right=(labelled.confidence >= threshold).astype(float))
    return Threshold(
        threshold=threshold,
        precision=_interval(precision_of(calls.accepted_at(threshold))),
        coverage=_interval(precision_of(covered)),
        reason=None,
    )


def _why_none(calls: Calls, target: float) -> str:
    size, needed = independent_size(calls.occasions), fewest_needed(target)
    if size < needed:
        return (
            f"The data are too few: {counted(len(calls.right), 'checked answer')} with a "
            f"confidence, worth {size:.0f} independent ones, where it takes {needed:,} even if all "
            "are right. Label more events or specimens, or lower --precision."
        )
    return (
        f"At no confidence does the interval's lower end reach it. Of all {len(calls.right):,} "
        f"answers, {calls.right.mean():.0%} are right. Label more, lower --precision, or try "
        "another model."
    )


def _interval(estimate: Estimate) -> Interval:
    return Interval(value=estimate.value, low=estimate.low, high=estimate.high)
