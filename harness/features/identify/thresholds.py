"""Find, for each rank, the confidence at which a run's answers reach a target precision."""

from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import TypedDict

import numpy as np

from ...catalog.task import Task
from ...core import ONE_CLASS, Answer, InputError, Notes, Sample, counted
from ...datasets.hints import FROM_LABELS
from ...datasets.labels import UNASKED_LABEL
from ...exports.reviews import is_unreviewed
from ...exports.roles import usual_headings
from ...files.tables import column_key
from ...runs.finding import open_run
from ...runs.run import Run
from ...runs.shared_resolver import look_up_names
from ...scoring.marking import Marked
from ...stats.intervals import Estimate, Interval
from ...stats.statistics import codes
from ...stats.thresholds import (
    RatedAnswers,
    choose_threshold,
    effective_size,
    fewest_needed,
    precision_of,
    reweighted,
    thresholds_with_fallback,
)
from ...storage.info import ChosenPrecision
from ...storage.names import RunRef
from ...storage.tables import stored_answer
from ...taxa.known_lineages import KnownLineages
from ...taxa.lineage import Named, read_labels
from ...taxa.ranks import ALL_RANKS
from .decisions import fallback_order, is_one_name, is_right_at, says_empty

_DEFAULT_PRECISION = 0.95
_FILE = "threshold.json"
_NO_INTERVAL = Interval(value=None, low=None, high=None)


class Threshold(TypedDict):
    """The lowest confidence at which answers reach the target precision.

    `precision` is the share of the answers at or above `threshold` that are right, and `coverage`
    is the share of the labelled photos that get such an answer. If no confidence is high enough,
    `threshold` is None and `reason` says why.
    """

    threshold: float | None
    precision: Interval
    coverage: Interval
    reason: str | None


class SheetThresholds(TypedDict):
    """The `thresholds` that `identify` applies, from the finest rank up to the family.

    Each is chosen on the photos that the finer ranks did not accept. `precision` and `coverage` are
    those of all the accepted names together.
    """

    thresholds: dict[str, float | None]
    precision: Interval
    coverage: Interval


class Thresholds(TypedDict):
    """A run's confidence thresholds for the `target` precision.

    `ranks` has a Threshold for each rank, or one for "class". `empty` is the Threshold for the
    answer that a photo is empty, or None if the model never gave that answer.
    """

    run: str
    target: float
    ranks: dict[str, Threshold]
    empty: Threshold | None
    sheet: SheetThresholds
    warnings: list[str]


def threshold(
    run: RunRef, *, precision: float | None = None, results: str | Path = "results"
) -> Thresholds:
    """Find, for each rank, the confidence at which a run's answers are right often enough.

    `precision` is the share of accepted answers that must be right. The run remembers it for
    `identify` and for later calls; until it is first given, it is 0.95. No model is called.
    """
    stored = open_run(run, results)
    target = target_precision(stored, precision)
    if not asks_for_one_name(stored.task):
        raise InputError(f"{stored.task.name} asks for no lineage or class. Give another run.")
    if not has_confidence(stored):
        raise InputError(
            f"{stored.shown_name} has no confidences. Run it again with --set confidence=stated or "
            "--set confidence=logprobs, with --draws, or with --probe zero-shot."
        )
    notes = Notes()
    look_up_names([stored], notes.warn)
    found = thresholds_of(stored, target)
    if precision is not None:
        _remember_target(stored, target)
    for warning in found["warnings"]:
        notes.warn(warning)
    found["warnings"] = list(notes)
    return found


def asks_for_one_name(task: Task) -> bool:
    """Whether the task asks what a photo shows, as a lineage or as one class."""
    return task.answer.holds_lineage or (task.marker.by_class and task.shape.kind == ONE_CLASS)


def has_confidence(run: Run) -> bool:
    columns = [f"{field}_confidence" for field in run.task.marker.fields]
    return any(record[column] is not None for record in run.records for column in columns)


def target_precision(run: Run, given: float | None) -> float:
    """The precision that was given, or else the one last given for this run, or else 0.95."""
    if given is None:
        remembered = run.folder.read_json_file(_FILE, ChosenPrecision)
        return remembered.precision if remembered else _DEFAULT_PRECISION
    if not 0 < given < 1:
        raise InputError(f"--precision {given}: give a share between 0 and 1, such as 0.95.")
    return given


def _remember_target(run: Run, target: float) -> None:
    with suppress(OSError):  # A run may be read-only.
        run.folder.write_json_file(_FILE, ChosenPrecision(target))


def thresholds_of(run: Run, target: float) -> Thresholds:
    """Compute a run's thresholds.

    Empty photos get a threshold of their own. They are many and easy, so they would inflate the
    precision of the names.
    """
    _require_checked_labels(run)
    answers, fields = _LabelledAnswers(run), run.task.marker.fields
    rated = {field: answers.of_names(field) for field in fields}
    ranks = {field: _threshold(rated[field], target) for field in fields}
    order, empties = fallback_order(fields), answers.of_empty()
    cutoffs, accepted = thresholds_with_fallback([rated[field] for field in order], target)
    is_covered = np.zeros(len(empties.right), bool)
    for field, cutoff in zip(order, cutoffs, strict=True):
        if cutoff is not None:
            is_covered |= rated[field].confidence >= cutoff
    sheet = SheetThresholds(
        thresholds=dict(zip(order, cutoffs, strict=True)),
        precision=_interval(precision_of(accepted)),
        coverage=_interval(precision_of(empties._replace(right=is_covered.astype(float)))),
    )
    return Thresholds(
        run=str(run.folder.path),
        target=target,
        ranks=ranks,
        empty=_threshold(empties, target) if any(answers.says_empty) else None,
        sheet=sheet,
        warnings=_warnings(run),
    )


class _LabelledAnswers:
    """A run's answers to its labelled photos.

    An answer that can never be accepted gets a confidence of -1.
    """

    def __init__(self, run: Run) -> None:
        self._fields = run.task.marker.fields
        self._rows: list[tuple[Answer, Marked]] = []
        samples = []
        for sample, record, marked in zip(run.labelled, run.records, run.marked, strict=True):
            if not sample.is_tested or marked.outcome == "failed":
                continue
            if marked.outcome != "unlabelled" or _labels(sample):
                samples.append(sample)
                self._rows.append((stored_answer(record, self._fields), marked))
        units = run.folder.read_sampling_units()
        self._labels = [_labels(sample) for sample in samples]
        self._known = KnownLineages(sample.target for sample in run.labelled)
        self._sampling_units = codes(units.get(sample.id, sample.cluster) for sample in samples)
        self._clusters = codes(sample.cluster for sample in samples)
        self.says_empty = [says_empty(marked) for _, marked in self._rows]

    def of_names(self, field: str) -> RatedAnswers:
        """For each photo, the confidence in the name at this field, and whether it is right."""
        confidences, right = [], []
        each = zip(self._rows, self.says_empty, self._labels, strict=True)
        for (answer, marked), is_empty, labels in each:
            is_acceptable = is_one_name(answer, marked) and not is_empty
            confidences.append(answer.fields[field].confidence if is_acceptable else None)
            marks = dict(zip(self._fields, marked.marks, strict=True))
            right.append(is_right_at(field, marks, labels, self._known))
        return self._rated(confidences, right)

    def of_empty(self) -> RatedAnswers:
        """For each photo, the confidence that it is empty, and whether the answer is right."""
        confidences = (
            answer.fields[self._fields[-1]].confidence if is_empty else None
            for (answer, _), is_empty in zip(self._rows, self.says_empty, strict=True)
        )
        return self._rated(confidences, (marked.outcome == "right" for _, marked in self._rows))

    def _rated(
        self, confidences: Iterable[float | None], right: Iterable[bool | None]
    ) -> RatedAnswers:
        confidence = np.nan_to_num(np.array(list(confidences), float), nan=-1)
        return RatedAnswers(
            confidence, np.array(list(right), float), self._sampling_units, self._clusters
        )


def _labels(sample: Sample) -> dict[str, Named]:
    """A sample's labels by rank, whether or not the task asks for that rank."""
    if "class" in sample.target and "species" not in sample.target:
        return {}
    labels = read_labels(sample.target, ALL_RANKS) | sample.tags.get(UNASKED_LABEL, {})
    return {rank: named for rank, named in labels.items() if named}


def _require_checked_labels(run: Run) -> None:
    """Refuse a run whose stored table columns show that its labels were a model's, unreviewed."""
    roles = {column_key(heading): role for heading, role in usual_headings().items()}
    rows = run.folder.read_own_columns().values()
    role_of = {h: roles.get(column_key(h), "") for h in set().union(*rows)}
    if any(is_unreviewed({role_of[h]: cell for h, cell in row.items()}) for row in rows):
        raise InputError(
            f"{run.shown_name} was scored against a model's own names, which nobody had checked. "
            "Repeat its `harness eval` command, which leaves those out, and use the new run."
        )


def _warnings(run: Run) -> list[str]:
    warnings = [one for one in run.info.warnings if one.startswith(FROM_LABELS)]
    if run.info.status != "complete":
        warnings.append(
            f"{run.shown_name} is incomplete. Only the photos that it has answered count."
        )
    return warnings


def _threshold(photos: RatedAnswers, target: float) -> Threshold:
    labelled, rated = photos.accepted_at(-1), reweighted(photos)
    if (threshold := choose_threshold(rated, target)) is None:
        reason = _reason_for_no_threshold(labelled.accepted_at(0), target)
        return Threshold(
            threshold=None, precision=_NO_INTERVAL, coverage=_NO_INTERVAL, reason=reason
        )
    covered = labelled._replace(right=(labelled.confidence >= threshold).astype(float))
    return Threshold(
        threshold=threshold,
        precision=_interval(precision_of(rated.accepted_at(threshold))),
        coverage=_interval(precision_of(covered)),
        reason=None,
    )


def _reason_for_no_threshold(rated: RatedAnswers, target: float) -> str:
    size, needed = effective_size(rated.sampling_units), fewest_needed(target)
    if size < needed:
        return (
            f"The data are too few: {counted(len(rated.right), 'checked answer')} with a "
            f"confidence, worth {size:.0f} independent ones, where it takes {needed:,} even if all "
            "are right. Label more events or specimens, or lower --precision."
        )
    return (
        f"At no confidence does the interval's lower end reach it. Of all {len(rated.right):,} "
        f"answers, {rated.right.mean():.0%} are right. Label more, lower --precision, or try "
        "another model."
    )


def _interval(estimate: Estimate) -> Interval:
    return Interval(value=estimate.value, low=estimate.low, high=estimate.high)
