"""Compare stored runs."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, TypedDict

from ...checklists.gbif import NameService
from ...core import InputError, Notes, counted
from ...runs.documents import PairedChange, as_document
from ...runs.finding import listed, open_run
from ...runs.run import Run, arms_of
from ...runs.shared_resolver import resolve_alike, usual_service, warn_of_names_as_written
from ...runs.traits import traits_of
from ...scoring.comparison import compare_sheets, paired_sheets
from ...storage.names import RunRef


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


def compare(*runs: RunRef | Iterable[RunRef], results: str | Path = "results") -> Comparison:
    """Test each later run minus the first, on the samples that all of them answered."""
    if len(given_runs := listed(runs)) < 2:
        raise InputError("There is nothing to compare with. Give at least two runs.")
    opened, notes = [open_run(run, results) for run in given_runs], Notes()
    prepare_comparison(opened, notes, usual_service())
    arms, scorers = arms_of(opened, replay=True)
    sheets = paired_sheets(arms)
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
        for run, found in zip(opened[1:], compare_sheets(sheets, scorers), strict=True)
    ]
    document = {
        "baseline": opened[0].folder.path,
        "samples": shared,
        "headline": opened[-1].scores.headline,
        "comparisons": comparisons,
        "warnings": notes,
    }
    return as_document(document | (comparisons[0] if len(comparisons) == 1 else {}), Comparison)


def differing(first: Run, second: Run) -> dict[str, list[Any]]:
    """Each trait in which two runs differ, with both values."""
    a, b = _traits(first), _traits(second)
    return {name: [a.get(name), b.get(name)] for name in a | b if a.get(name) != b.get(name)}


def prepare_comparison(runs: Sequence[Run], notes: Notes, service: NameService | None) -> None:
    """Resolve the runs' names alike, refuse runs that cannot be paired, and warn of gaps."""
    if len({run.task.pairing for run in runs}) > 1:
        raise InputError(
            "These runs share no kind of answer: they are of different tasks or --ranks, or one "
            "ranks by embeddings. Give runs of one kind."
        )
    resolve_alike(runs, service)
    warn_of_names_as_written(runs, notes.warn)
    if len({traits_of(run)["taxonomy"] for run in runs}) > 1:
        raise InputError(
            "These runs were not scored against the same checklist, so their names do not line up. "
            "Score each with `harness score RUN --taxonomy FILE` first."
        )
    for run in (run for run in runs if run.info.status != "complete"):
        notes.warn(f"{run.name} is incomplete. Its unanswered samples count as absent from it.")


def _traits(run: Run) -> dict[str, Any]:
    sizing, served = run.spec.backend.get("images"), ", ".join(run.scores.served_models)
    return traits_of(
        run, {"photo sizing": sizing, "served models": served, "data": run.spec.data.digest[:10]}
    )
