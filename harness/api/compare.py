"""Compare stored runs, and explain the change between two periods."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, TypedDict

from ..analysis.comparison import compare_sheets, paired_sheets
from ..analysis.drift import split_drift
from ..core import InputError, Notes, counted
from ..engine.result import PairedChange, as_document
from ..engine.stored import StoredRun, open_run


class Compared(TypedDict, total=False):
    """One `run` minus the baseline, by metric, and each trait in which the two differ."""

    run: str
    differences: dict[str, PairedChange]
    differs: dict[str, list[Any]]


class Comparison(Compared):
    """What `compare` found. Of just two runs, the one comparison's keys are at the top too."""

    baseline: str
    samples: int
    headline: list[str]
    comparisons: list[Compared]
    warnings: list[str]


class Drift(TypedDict):
    """What `drift` found. `changes` is by metric, then by term."""

    old: str
    new: str
    anchor: int
    headline: list[str]
    changes: dict[str, dict[str, PairedChange]]
    served_models: dict[str, dict[str, int]]
    samples: dict[str, list[Any]]
    differs: dict[str, list[Any]]
    warnings: list[str]


def compare(*runs: str | Path, results: str | Path = "results") -> Comparison:
    """Test each later run minus the first, on the samples that all of them answered."""
    if len(runs) < 2:
        raise InputError("There is nothing to compare with. Give at least two runs.")
    opened, notes = [open_run(run, results) for run in runs], Notes()
    _check_alike(opened, notes)
    sheets = paired_sheets([run.replayed() for run in opened])
    shared = len(sheets[0].rows)
    if not shared:
        raise InputError(
            "These runs share no answered sample with the same name and photo. Run them on the "
            "same data, with the same --limit and --seed."
        )
    for run in (run for run in opened if len(run.samples) > shared):
        number = counted(len(run.samples) - shared, "sample")
        notes.warn(f"{run.name}: left out {number} not shared.")
    labels = {sample.id: (sample.split, sample.target) for sample in opened[-1].samples}
    given = ((s.id, (s.split, s.target)) for run in opened for s in run.samples)
    relabelled = {id for id, label in given if labels.get(id, label) != label}
    if relabelled:
        number = counted(len(relabelled), "sample")
        notes.warn(f"The labels of {number} differ. The last run's are used.")
    comparisons = [
        {"run": run.folder.path, "differences": found, "differs": differing(opened[0], run)}
        for run, found in zip(
            opened[1:], compare_sheets(sheets, opened[-1].task.scorers), strict=True
        )
    ]
    document = {
        "baseline": opened[0].folder.path,
        "samples": shared,
        "headline": opened[-1].scores["headline"],
        "comparisons": comparisons,
        "warnings": notes,
    }
    return as_document(document | (comparisons[0] if len(comparisons) == 1 else {}), Comparison)


def drift(old: str | Path, new: str | Path, *, results: str | Path = "results") -> Drift:
    """Split each score's change into `labels`, `removals`, `model` and `additions`."""
    before, after, notes = open_run(old, results), open_run(new, results), Notes()
    stored = before.folder.read_scores() or {"metrics": {}}
    values = {name: estimate["value"] for name, estimate in stored["metrics"].items()}
    published = stored.get("published") or values
    _check_alike([before, after], notes)
    found = split_drift(before.replayed(), after.replayed(), after.task.scorers, published)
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
        "anchor": found.anchor,
        "headline": after.scores["headline"],
        "changes": found.changes,
        "served_models": {
            "old": before.scores["served_models"],
            "new": after.scores["served_models"],
        },
        "samples": found.samples,
        "differs": differs,
        "warnings": notes,
    }
    return as_document(document, Drift)


def differing(first: StoredRun, second: StoredRun) -> dict[str, list[Any]]:
    """Each trait in which two runs differ, with both values."""
    a, b = _traits(first), _traits(second)
    return {name: [a.get(name), b.get(name)] for name in a | b if a.get(name) != b.get(name)}


def _check_alike(runs: Sequence[StoredRun], notes: Notes) -> None:
    if len({run.task.pairing for run in runs}) > 1:
        raise InputError(
            "These runs share no kind of answer: they are of different tasks, or one ranks by "
            "embeddings. Give runs of one kind."
        )
    if len({run.traits()["taxonomy"] for run in runs}) > 1:
        raise InputError(
            "These runs were not scored against the same checklist, so their names do not line up. "
            "Score each with `harness score RUN --taxonomy FILE` first."
        )
    for run in (run for run in runs if run.info.status != "complete"):
        notes.warn(f"{run.name} is incomplete. Its unanswered samples count as absent from it.")


def _traits(run: StoredRun) -> dict[str, Any]:
    sizing, served = run.spec.backend.get("images"), ", ".join(run.scores["served_models"])
    return run.traits(
        {"photo sizing": sizing, "served models": served, "data": run.spec.data.digest[:10]}
    )
