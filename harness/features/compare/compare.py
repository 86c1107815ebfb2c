"""Test the differences between stored runs, on the samples that they share."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, NotRequired, TypedDict

from ...checklists.gbif import NameService
from ...core import InputError, Notes, counted, some_of
from ...runs.documents import PairedChange, as_document, change_document
from ...runs.finding import flatten_runs, open_run
from ...runs.run import Run, arms_of
from ...runs.run_settings import is_confounded_by_snapshot, settings_of
from ...runs.shared_resolver import default_name_service, share_resolver, warn_of_names_as_written
from ...scoring.comparison import differences_from_first, paired_samples
from ...storage.names import RunRef


class Compared(TypedDict):
    """One `run` compared with the baseline.

    `differences` is the run's score minus the baseline's, by metric. `differs` has each setting in
    which the two runs differ, with the baseline's value first.
    """

    run: str
    differences: dict[str, PairedChange]
    differs: dict[str, list[Any]]


class Comparison(TypedDict):
    """The result of `compare`. `samples` is how many samples all the runs answered.

    When just two runs are compared, the keys of the one comparison are repeated at the top level.
    """

    baseline: str
    samples: int
    headline: list[str]
    comparisons: list[Compared]
    warnings: list[str]
    run: NotRequired[str]
    differences: NotRequired[dict[str, PairedChange]]
    differs: NotRequired[dict[str, list[Any]]]


def compare(*runs: RunRef | Iterable[RunRef], results: str | Path = "results") -> Comparison:
    """Test how each run differs from the first, on the samples that all of them answered."""
    if len(named := flatten_runs(runs)) < 2:
        raise InputError("There is nothing to compare with. Give at least two runs.")
    opened, notes = [open_run(run, results) for run in named], Notes()
    prepare_comparison(opened, notes, default_name_service())
    arms, scorers = arms_of(opened, replay=True)
    paired = paired_samples(arms)
    shared = len(paired[0].rows)
    if not shared:
        raise InputError(
            "These runs share no answered sample with the same name and photo. Run them on the "
            "same data, with the same --limit and --seed."
        )
    for run in opened:
        if len(run.samples) > shared:
            number = counted(len(run.samples) - shared, "sample")
            notes.warn(f"{run.name}: left out {number} not shared.")
    if relabelled := _relabelled(opened):
        number = counted(len(relabelled), "sample")
        notes.warn(f"The labels of {number} differ. The last run's are used.")
    for run in opened[1:]:
        if is_confounded_by_snapshot(opened[0], run):
            snapshots = some_of(sorted({*opened[0].snapshots, *run.snapshots}))
            notes.warn(
                f"{run.name} differs in the model's snapshot too ({snapshots}), so this measures "
                f"no setting's effect. For that, ask both again with --period {run.period}-again."
            )
    comparisons = [
        Compared(
            run=str(run.folder.path),
            differences={name: change_document(effect) for name, effect in effects.items()},
            differs=differing_settings(opened[0], run),
        )
        for run, effects in zip(opened[1:], differences_from_first(paired, scorers), strict=True)
    ]
    comparison = Comparison(
        baseline=str(opened[0].folder.path),
        samples=shared,
        headline=opened[-1].scores.headline,
        comparisons=comparisons,
        warnings=list(notes),
    )
    if len(comparisons) == 1:
        return {**comparison, **comparisons[0]}
    return comparison


def _relabelled(runs: Sequence[Run]) -> set[str]:
    """Find the ids of the samples that some run labels differently from the last run."""
    latest = {sample.id: (sample.split, sample.target) for sample in runs[-1].samples}
    return {
        sample.id
        for run in runs
        for sample in run.samples
        if sample.id in latest and latest[sample.id] != (sample.split, sample.target)
    }


def differing_settings(first: Run, second: Run) -> dict[str, list[Any]]:
    """Give each setting in which two runs differ, with both values as JSON would hold them."""
    a, b = _compared_settings(first), _compared_settings(second)
    differing = {name: [a.get(name), b.get(name)] for name in a | b if a.get(name) != b.get(name)}
    return as_document(differing, dict)


def prepare_comparison(runs: Sequence[Run], notes: Notes, service: NameService | None) -> None:
    """Resolve all the runs' synonyms in the same way, and refuse runs that cannot be paired."""
    if len({run.task.comparison_key for run in runs}) > 1:
        raise InputError(
            "These runs share no kind of answer: they are of different tasks or --ranks, or one "
            "ranks by embeddings. Give runs of one kind."
        )
    share_resolver(runs, service)
    warn_of_names_as_written(runs, notes.warn)
    if len({settings_of(run)["taxonomy"] for run in runs}) > 1:
        raise InputError(
            "These runs were not scored against the same checklist, so their names do not line up. "
            "Score each with `harness score RUN --taxonomy FILE` first."
        )
    for run in runs:
        if run.tuning_notice:
            notes.warn(f"{run.name} is {run.tuning_notice}")
        if run.info.status != "complete":
            notes.warn(f"{run.name} is incomplete. Its unanswered samples count as absent from it.")


def _compared_settings(run: Run) -> dict[str, Any]:
    sizing, served = run.spec.backend.get("images"), ", ".join(run.scores.served_models)
    return settings_of(
        run, {"photo sizing": sizing, "served models": served, "data": run.spec.data.digest[:10]}
    )
