"""Explain the change between two runs, or between two periods."""

from pathlib import Path
from typing import Any, TypedDict, final

from ...checklists.gbif import NameService
from ...core import InputError, Notes, counted, some_of, unknown_name, user_path
from ...runs.documents import PairedChange, change_document
from ...runs.finding import open_run, open_runs
from ...runs.run import Run
from ...runs.shared_resolver import default_name_service
from ...storage.names import RunRef, stored_periods
from ..compare.compare import differing_settings, prepare_comparison
from .attribution import DriftSamples
from .series import drift_between, drift_conclusion, series_of


@final
class Drift(TypedDict):
    """The result of `drift` for two runs. `verdict` says in words whether the model changed.

    `changes` is keyed by metric and then by term: total, labels, removals, model and additions.
    `anchor` is how many samples both runs answered. `differs` has each setting in which the runs
    differ, with the old value first.
    """

    old: str
    new: str
    label: str
    verdict: str
    anchor: int
    headline: list[str]
    changes: dict[str, dict[str, PairedChange]]
    served_models: dict[str, dict[str, int]]
    samples: DriftSamples
    differs: dict[str, list[Any]]
    warnings: list[str]


@final
class PeriodDrift(TypedDict):
    """The result of `drift` for two periods: a Drift for each model and set-up that both have."""

    old: str
    new: str
    drifts: list[Drift]
    warnings: list[str]


def drift(old: RunRef, new: RunRef, *, results: str | Path = "results") -> Drift | PeriodDrift:
    """Split each score's change into `labels`, `removals`, `model` and `additions`.

    Give two runs, or two periods such as "2026-Q3" and "2026-Q4". Two periods compare every model
    and set-up that was run in both.
    """
    periods = stored_periods(user_path(results))
    if not any(isinstance(given, str) and given in periods for given in (old, new)):
        return _between_runs(open_run(old, results), open_run(new, results), default_name_service())
    if unknown := [str(given) for given in (old, new) if given not in periods]:
        raise unknown_name(f"The runs in {results}", "period", unknown[0], periods)
    if old == new:
        raise InputError("Both periods are the same. Give two different ones.")
    return _between_periods(str(old), str(new), results)


def _between_periods(old: str, new: str, results: str | Path) -> PeriodDrift:
    runs = [run for run in open_runs(None, results) if run.period in (old, new) and not run.judged]
    drifts, notes, paired, service = [], Notes(), set(), default_name_service()
    for series in series_of(runs):
        if len(series) != 2:
            continue
        before, after = sorted(series, key=lambda run: run.period != old)
        paired |= {before, after}
        try:
            drifts.append(_between_runs(before, after, service))
        except InputError as error:
            notes.warn(f"Left out {after.name}. {error}")
    if not drifts:
        raise InputError(
            f"No model was run alike, on overlapping data, in both {old} and {new}. See "
            "`harness runs`, and give two runs instead."
        )
    if alone := [run.name for run in runs if run not in paired]:
        notes.warn(f"Left out, with no like run in the other period: {some_of(alone)}.")
    return PeriodDrift(old=old, new=new, drifts=drifts, warnings=list(notes))


def _between_runs(before: Run, after: Run, service: NameService | None) -> Drift:
    notes = Notes()
    prepare_comparison([before, after], notes, service)
    found = drift_between(before, after)
    if not found.shared:
        raise InputError("These runs share no answered photo. Give two runs on overlapping data.")
    differs, samples = differing_settings(before, after), found.samples
    in_both = {s.id for s in before.samples} & {s.id for s in after.samples}
    failed = {r["sample"] for r in before.records + after.records if r["status"] == "failed"}
    unanswered = in_both & failed
    samples["unanswered"] = sorted(unanswered)
    samples["removed"] = [name for name in samples["removed"] if name not in unanswered]
    samples["added"] = [name for name in samples["added"] if name not in unanswered]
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
    return Drift(
        old=str(before.folder.path),
        new=str(after.folder.path),
        label=after.given_name or after.spec.title,
        verdict=drift_conclusion(found, after, after.scores.headline[0]),
        anchor=found.shared,
        headline=after.scores.headline,
        changes={
            metric: {term: change_document(effect) for term, effect in terms.items()}
            for metric, terms in found.changes.items()
        },
        served_models={"old": before.scores.served_models, "new": after.scores.served_models},
        samples=samples,
        differs=differs,
        warnings=list(notes),
    )
