"""The confidence from which a stored run's answers can be trusted, rank by rank."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from typing import NamedTuple, TypedDict

import numpy as np

from ..catalog.task import Task
from ..core import ONE_CLASS, UNLISTED, InputError, Sample, counted
from ..datasets.hints import FROM_LABELS
from ..runs.info import ChosenPrecision
from ..runs.tables import stored_answer
from ..stats.intervals import Estimate, Interval
from ..stats.statistics import codes
from ..stats.thresholds import (
    Calls,
    choose_threshold,
    fewest_needed,
    independent_size,
    precision_of,
)
from ..taxa.frames import means_empty
from .stored import StoredRun

USUAL_PRECISION, _FILE = 0.95, "threshold.json"
_NOT_KNOWN = Interval(value=None, low=None, high=None)


class Threshold(TypedDict):
    """Answers with a confidence of `threshold` or more are right as often as `precision` says, and
    name the share `coverage` of the labelled photos. Where there is none, `reason` says why."""

    threshold: float | None
    precision: Interval
    coverage: Interval
    reason: str | None


class Thresholds(TypedDict):
    """For the `target` precision: a Threshold for each of the `ranks`, or for `class`, and one for
    calling a frame `empty`, if any was called so."""

    run: str
    target: float
    ranks: dict[str, Threshold]
    empty: Threshold | None
    warnings: list[str]


class _Checked(NamedTuple):
    """One field of an answer to a labelled photo."""

    sample: Sample
    confidence: float | None
    """None for all that could never be accepted: Unknown, several names or an unlisted class."""
    right: bool
    says_empty: bool


def gives_one_name(task: Task) -> bool:
    """Whether the task asks what a photo shows, as a lineage or as one class."""
    return task.answer.holds_lineage or (task.marker.by_class and task.shape.kind == ONE_CLASS)


def has_confidence(run: StoredRun) -> bool:
    columns = [f"{field}_confidence" for field in run.task.marker.fields]
    return any(record[column] is not None for record in run.records for column in columns)


def target_for(run: StoredRun, given: float | None) -> float:
    """The precision that was given, or else the one last given for this run, or the usual one."""
    if given is None:
        remembered = run.folder.read_extra(_FILE, ChosenPrecision)
        return remembered.precision if remembered else USUAL_PRECISION
    if not 0 < given < 1:
        raise InputError(f"--precision {given}: give a share between 0 and 1, such as 0.95.")
    return given


def remember_target(run: StoredRun, target: float) -> None:
    with suppress(OSError):  # A run may be read-only.
        run.folder.write_extra(_FILE, ChosenPrecision(target))


def thresholds_of(run: StoredRun, target: float) -> Thresholds:
    """Empty frames have a threshold of their own: being many and easy, they would flatter names."""
    occasions = run.folder.read_occasions()
    checked = {field: list(_checked(run, field)) for field in run.task.marker.fields}
    ranks = {
        field: _threshold(rows, occasions, target, of_empty=False)
        for field, rows in checked.items()
    }
    fullest = max(checked.values(), key=len)
    has_empty = any(row.says_empty for row in fullest)
    empty = _threshold(fullest, occasions, target, of_empty=True) if has_empty else None
    return Thresholds(
        run=str(run.folder.path), target=target, ranks=ranks, empty=empty, warnings=_doubts(run)
    )


def _doubts(run: StoredRun) -> list[str]:
    doubts = [FROM_LABELS] if FROM_LABELS in run.info.warnings else []
    if run.info.status != "complete":
        doubts.append(f"{run.name} is incomplete. Only the photos that it has answered count.")
    return doubts


def _checked(run: StoredRun, field: str) -> Iterator[_Checked]:
    at = run.task.marker.fields.index(field)
    for sample, record, marked in zip(run.labelled, run.records, run.marked, strict=True):
        mark, said = marked.marks[at], stored_answer(record, [field]).fields[field]
        says_empty = len(mark.said) == 1 and means_empty(mark.said[0])
        # Empty is wrong for a photo that is labelled at any rank, if not at this one.
        is_missed = says_empty and marked.outcome == "wrong"
        if sample.is_tested and (mark.right is not None or is_missed):
            is_one_name = isinstance(said.value, str) and said.value != UNLISTED
            yield _Checked(
                sample, said.confidence if is_one_name else None, bool(mark.right), says_empty
            )


def _threshold(
    rows: Sequence[_Checked], occasions: Mapping[str, str], target: float, *, of_empty: bool
) -> Threshold:
    rated = (row.confidence if row.says_empty == of_empty else None for row in rows)
    labelled = Calls(
        np.array([-1 if confidence is None else confidence for confidence in rated], float),
        np.array([row.right for row in rows], float),
        codes(occasions.get(row.sample.id, row.sample.cluster) for row in rows),
        codes(row.sample.cluster for row in rows),
    )
    calls = labelled.accepted_at(0)
    if (threshold := choose_threshold(calls, target)) is None:
        reason = _why_none(calls, target)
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
        f"Too few of even the surest answers are right to show it; of all {len(calls.right):,}, "
        f"{calls.right.mean():.0%} are. Label more, lower --precision, or try another model."
    )


def _interval(estimate: Estimate) -> Interval:
    return Interval(value=estimate.value, low=estimate.low, high=estimate.high)
