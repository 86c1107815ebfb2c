"""Find the confidence from which a run's answers can be trusted."""

from pathlib import Path

from ...core import InputError, Notes
from ...runs.finding import open_run
from ...runs.shared_resolver import look_up_names
from ...storage.names import RunRef
from .thresholds import (
    Thresholds,
    gives_one_name,
    has_confidence,
    remember_target,
    target_for,
    thresholds_of,
)


def threshold(
    run: RunRef, *, precision: float | None = None, results: str | Path = "results"
) -> Thresholds:
    """For each rank, the confidence from which answers are right this often. No model is called.

    The run remembers `precision`, for `identify` and for the next call. At first it is 0.95.
    """
    stored = open_run(run, results)
    target = target_for(stored, precision)
    if not gives_one_name(stored.task):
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
        remember_target(stored, target)
    for warning in found["warnings"]:
        notes.warn(warning)
    found["warnings"] = list(notes)
    return found
