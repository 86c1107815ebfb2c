"""Explain the change between two runs, or between two periods."""

from pathlib import Path
from typing import Any, TypedDict

from ...checklists.gbif import NameService
from ...core import InputError, Notes, counted, some_of, unknown_name, user_path
from ...runs.documents import PairedChange, as_document
from ...runs.finding import open_run, open_runs
from ...runs.run import Run
from ...runs.shared_resolver import usual_service
from ...storage.names import RunRef, stored_periods
from ..compare.compare import differing, prepare_comparison
from .series import drift_between, drift_verdict, series_of


class Drift(TypedDict):
    """What `drift` found. `changes` is by metric, then by term."""

    old: str
    new: str
    label: str
    verdict: str
    anchor: int
    headline: list[str]
    changes: dict[str, dict[str, PairedChange]]
    served_models: dict[str, dict[str, int]]
    samples: dict[str, list[Any]]
    differs: dict[str, list[Any]]
    warnings: list[str]


class PeriodDrift(TypedDict):
    """What `drift` found between two periods, for each model and set-up that both have."""

    old: str
    new: str
    drifts: list[Drift]
    warnings: list[str]


def drift(old: RunRef, new: RunRef, *, results: str | Path = "results") -> Drift | PeriodDrift:
    """Split each score's change into `labels`, `removals`, `model` and `additions`.

    Give two runs, or two periods such as "2026-Q3" and "2026-Q4" for every pair of runs in them.
    """
    periods = stored_periods(user_path(results))
    if not any(isinstance(given, str) and given in periods for given in (old, new)):
        return _of_runs(open_run(old, results), open_run(new, results), usual_service())
    if unknown := [str(given) for given in (old, new) if given not in periods]:
        raise unknown_name(f"The runs in {results}", "period", unknown[0], periods)
    if old == new:
        raise InputError("Both periods are the same. Give two different ones.")
    return _of_periods(str(old), str(new), results)


def _of_periods(old: str, new: str, results: str | Path) -> PeriodDrift:
    runs = [run for run in open_runs(None, results) if run.period in (old, new) and not run.judged]
    drifts, notes, paired, service = [], Notes(), set(), usual_service()
    for series in (series for series in series_of(runs) if len(series) == 2):
        before, after = sorted(series, key=lambda run: run.period != old)
        paired |= {before, after}
        try:
            drifts.append(_of_runs(before, after, service))
        except InputError as error:
            notes.warn(f"Left out {after.name}. {error}")
    if not drifts:
        raise InputError(
            f"No model was run alike, on overlapping data, in both {old} and {new}. See "
            "`harness runs`, and give two runs instead."
        )
    if alone := [run.name for run in runs if run not in paired]:
        notes.warn(f"Left out, with no like run in the other period: {some_of(alone)}.")
    return {"old": old, "new": new, "drifts": drifts, "warnings": list(notes)}


def _of_runs(before: Run, after: Run, service: NameService | None) -> Drift:
    notes = Notes()
    prepare_comparison([before, after], notes, service)
    found = drift_between(before, after)
    if not found.anchor:
        raise InputError("These runs share no answered photo. Give two runs on overlapping data.")
    differs, samples = differing(before, after), found.samples
    listed = {s.id for s in before.samples} & {s.id for s in after.samples}
    failed = {r["sample"] for r in before.records + after.records if r["status"] == "failed"}
    samples["unanswered"] = sorted(listed & failed)
    for kind in ("removed", "added"):
        samples[kind] = [name for name in samples[kind] if name not in listed & failed]
    if reworded := len(samples["asked_differently"]):
        notes.warn(
            f"The data changed the question for {counted(reworded, 'sample')}, through candidates, "
            "examples or context. The model term includes the effect of that."
        )
    if before.info.created > after.info.created:
        notes.warn("The old run is the more recent of the two. Check their order.")
    expected = {"period", "served models", "data", "source", "limit", "seed"}
    if others := [name for name in differs if name not in expected]:
        notes.warn(f"The runs also differ in {', '.join(others)}, which the model term includes.")
    elif before.spec.period == after.spec.period:
        notes.warn(
            "The runs are of one period and share their replies, so no model drift can show."
        )
    document = {
        "old": before.folder.path,
        "new": after.folder.path,
        "label": after.given_name or after.spec.title,
        "verdict": drift_verdict(found, after, after.scores.headline[0]),
        "anchor": found.anchor,
        "headline": after.scores.headline,
        "changes": found.changes,
        "served_models": {
            "old": before.scores.served_models,
            "new": after.scores.served_models,
        },
        "samples": found.samples,
        "differs": differs,
        "warnings": notes,
    }
    return as_document(document, Drift)
