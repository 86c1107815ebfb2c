"""Analyse the runs of an ablation, and find the stored ablations that a run belongs to."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any, TypedDict, cast

from ...core import InputError, counted, digest, in_a_list, log, some_of
from ...runs.documents import PairedChange, Score, change_document, score_document
from ...runs.resolver_choice import AS_WRITTEN
from ...runs.run import Run, paired_arms
from ...runs.shared_resolver import share_resolver
from ...scoring.comparison import SIGNIFICANCE
from ...scoring.metric import SCORER_VERSION
from ...stats.contrasts import Effect
from ...stats.formatting import tested_text
from ...storage.folder import RunFolder
from ...storage.scores import RunStatus
from .cells import Factors
from .factorial import Factorial, Winner
from .stored import stored_ablations


class AblationCell(TypedDict):
    """One combination of `levels`, with its run's folder, cost and score on the primary metric."""

    levels: dict[str, str]
    run: str
    cost_usd: float | None
    score: Score | None


class BestCell(TypedDict):
    """The `levels` that scored best on half the clusters, where their score was `picked_on`.

    `held_out` is their score on the other half, and `gain` is that score minus the first levels'.
    """

    levels: dict[str, str]
    picked_on: float
    held_out: Score
    gain: PairedChange


class AblationEffects(TypedDict):
    """The part of an Ablation that is computed from the stored runs of its cells."""

    metric: str
    factors: dict[str, list[str]]
    samples: int
    names_as_written: bool
    mixed_snapshots: list[str]
    cells: list[AblationCell]
    effects: dict[str, dict[str, PairedChange]]
    interactions: dict[str, dict[str, PairedChange]]
    best: dict[str, BestCell | None]


class Ablation(AblationEffects):
    """The result of `ablate`.

    `effects` and `interactions` are keyed by contrast, such as `format=json`, and then by metric.
    `best` is keyed by backend. `samples` is how many samples every cell answered. If one model's
    replies came from several snapshots, `mixed_snapshots` lists those, and no effect has a value.
    `retired` is true if only a model's retirement left the ablation incomplete.
    """

    status: RunStatus
    stopped: str | None
    retired: bool
    task: str
    period: str | None
    cost_usd: float | None
    possible_cost_usd: float | None
    runs: list[str]
    warnings: list[str]


class StoredAblation(Ablation, total=False):
    """An ablation's file. An older file may also lack some of the Ablation's later keys."""

    scorer: int
    """The SCORER_VERSION that computed the effects."""
    names: str
    """A digest of the taxonomies that the runs were scored against."""


def analyse_cells(
    factors: Factors, runs: Sequence[Run], tested: list[str], seed: int
) -> AblationEffects:
    """Estimate the effects among the runs of a full factorial, which are one for each cell.

    `tested` lists the metrics that get p-values, with the primary metric first.
    """
    share_resolver(runs, None)
    grid, metric = Factorial(factors, *paired_arms(runs)), tested[0]
    mixed = _mixed_snapshots(runs)
    contrasts = {
        label: {
            name: change_document(Effect(None) if mixed else effect)
            for name, effect in by_metric.items()
        }
        for label, by_metric in grid.effects(tested).items()
    }
    main = {f"{name}={level}" for name, levels in factors.items() for level in levels[1:]}
    cells = []
    by_backend: dict[str, list[tuple[str, ...]]] = {}
    for cell, run in zip(grid.cells, runs, strict=True):
        by_backend.setdefault(run.spec.model, []).append(cell)
        score = grid.scores[cell].get(metric)
        cells.append(
            AblationCell(
                levels=dict(zip(factors, cell, strict=True)),
                run=str(run.folder.path),
                cost_usd=run.scores.cost_usd,
                score=score_document(score.estimate()) if score else None,
            )
        )
    merit = partial(runs[0].task.oriented_score, metric)
    winners = {
        model: None if mixed else grid.best(own, metric, seed, merit)
        for model, own in by_backend.items()
    }
    return AblationEffects(
        metric=metric,
        factors=factors,
        samples=grid.samples,
        names_as_written=any(run.names_as_written for run in runs),
        mixed_snapshots=mixed,
        cells=cells,
        effects={label: one for label, one in contrasts.items() if label in main},
        interactions={label: one for label, one in contrasts.items() if label not in main},
        best={model: _best_cell(winner) if winner else None for model, winner in winners.items()},
    )


def _mixed_snapshots(runs: Sequence[Run]) -> list[str]:
    """List the snapshots of each model that answered the cells in more than one."""
    by_model: defaultdict[object, set[str]] = defaultdict(set)
    for run in runs:
        if not run.task.extras.strategy:  # A user's strategy may ask several models on purpose.
            by_model[run.spec.model, run.spec.backend.get("endpoint")].update(run.snapshots)
    return sorted({name for names in by_model.values() if len(names) > 1 for name in names})


def snapshot_warning(ablation: Mapping[str, Any]) -> str | None:
    """Say why an ablation has no effects, if its model changed while it was asked."""
    if not (snapshots := ablation.get("mixed_snapshots")):
        return None
    return (
        f"No effect can be measured, since the cells have MIXED SNAPSHOTS ({some_of(snapshots)}). "
        f"To ask them afresh, repeat `harness ablate` with --period {ablation['period']}-again."
    )


def _best_cell(winner: Winner) -> BestCell:
    return BestCell(
        levels=winner["levels"],
        picked_on=winner["picked_on"],
        held_out=score_document(winner["held_out"]),
        gain=change_document(winner["gain"]),
    )


def primary_sample_size(ablation: AblationEffects) -> int:
    """Count the samples that the ablation's primary metric is computed from."""
    score = ablation["cells"][0]["score"]
    return score["n"] if score else ablation["samples"]


def effects_on_primary(ablation: Mapping[str, Any]) -> dict[str, PairedChange]:
    """Give each main effect and interaction on the ablation's primary metric."""
    contrasts, metric = ablation["effects"] | ablation["interactions"], ablation["metric"]
    return {name: by_metric[metric] for name, by_metric in contrasts.items() if metric in by_metric}


def ablation_conclusion(ablation: Mapping[str, Any], title: str) -> str:
    """Say in a sentence which levels clearly change the primary metric, whose title is given."""
    if mixture := snapshot_warning(ablation):
        return mixture
    effects = effects_on_primary(ablation)
    if ablation.get("names_as_written"):
        title += f" ({AS_WRITTEN})"
    clear = [
        f"{name} ({tested_text(effect)})"
        for name, effect in effects.items()
        if effect["p"] is not None and effect["p"] < SIGNIFICANCE
    ]
    if clear:
        return f"{title} is clearly changed by {in_a_list(clear)}."
    if all(effect["p"] is None for effect in effects.values()):
        shared = counted(ablation["samples"], "sample")
        return f"The cells have {shared} in common, which is too few to tell what changes {title}."
    sizes = [size for effect in effects.values() if (size := effect.get("detectable"))]
    missed = f" An effect under about {min(sizes):.3f} could be missed." if sizes else ""
    return f"No level of {in_a_list(list(ablation['factors']))} clearly changes {title}.{missed}"


# Stored ablations


def finished_ablations(results: Path) -> list[StoredAblation]:
    """Read the ablations in a results folder, except those that have no effects yet."""
    return [cast(StoredAblation, one) for one in stored_ablations(results) if one.get("runs")]


def ablations_of(runs: Sequence[Run]) -> list[StoredAblation]:
    """Find the finished ablations that have any of these runs as a cell.

    An ablation is analysed again if the scorer or its runs' taxonomy has changed since.
    """
    names = {run.name for run in runs}
    return [
        _up_to_date(ablation, results)
        for results in sorted({run.folder.path.parent for run in runs})
        for ablation in finished_ablations(results)
        if names.intersection(cell_names(ablation))
    ]


def _up_to_date(ablation: StoredAblation, results: Path) -> StoredAblation:
    same_scorer = ablation.get("scorer") == SCORER_VERSION
    is_current = same_scorer and "mixed_snapshots" in ablation
    if is_current and ablation.get("names") == taxonomy_digest(ablation, results):
        return ablation
    try:
        return analyse_again(ablation, results)
    except InputError as error:
        log.warning(f"An ablation keeps the figures of an older version. {error}")
        return ablation


def analyse_again(ablation: StoredAblation, results: Path) -> StoredAblation:
    """Compute a stored ablation's effects afresh from its runs in the `results` folder."""
    runs = [Run(RunFolder(results / name)) for name in cell_names(ablation)]
    tested = [ablation["metric"]]
    for by_metric in ablation["effects"].values():
        tested += [metric for metric, effect in by_metric.items() if effect["p"] is not None]
    effects = analyse_cells(ablation["factors"], runs, tested, runs[0].spec.data.seed)
    return {
        **ablation,
        **effects,
        "scorer": SCORER_VERSION,
        "names": taxonomy_digest(ablation, results),
    }


def taxonomy_digest(ablation: Ablation, results: Path) -> str:
    """Digest the taxonomies of an ablation's runs, so that a later rescoring can be noticed."""
    scores = (RunFolder(results / name).last_scores() for name in cell_names(ablation))
    return digest([one.taxonomy if one else None for one in scores])[:12]


def cell_names(ablation: Ablation) -> list[str]:
    """List the folder names of an ablation's runs."""
    return [Path(run).name for run in ablation["runs"]]


def is_only_a_cell(run: Run, ablations: Sequence[Ablation]) -> bool:
    """True if the run was made by an ablation, and no other command has asked for or named it.

    An older run does not record this. Then each ablation's first cell counts as an ordinary run.
    """
    if run.given_name:
        return False
    if run.info.is_only_ablation_cell is not None:
        return run.info.is_only_ablation_cell
    return any(run.name in cell_names(ablation)[1:] for ablation in ablations)
