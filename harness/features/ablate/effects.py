"""Analyse the runs of an ablation, and find the stored ablations that a run belongs to."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any, NotRequired, TypedDict, cast

from ...core import InputError, digest, in_a_list, log
from ...runs.documents import PairedChange, Score, change_document, score_document
from ...runs.run import Run, paired_arms
from ...runs.shared_resolver import share_resolver
from ...scoring.metric import SCORER_VERSION
from ...stats.contrasts import Effect
from ...storage.folder import RunFolder
from ...storage.scores import RunStatus
from .design import Cell, Factors, cells_of, count_cells
from .factorial import Factorial, Winner
from .stored import stored_ablations

_Contrasts = dict[str, dict[str, PairedChange]]


class AblationCell(TypedDict):
    """One combination of `levels`, with its run's folder, cost and score on the primary metric."""

    levels: dict[str, str]
    run: str
    cost_usd: float | None
    score: Score | None


class BestCell(TypedDict):
    """The `levels` that scored best on half the clusters, where their score was `picked_on`.

    `held_out` is their score on the other half, and `gain` is that score minus the first levels'.
    `command` is the `eval` that uses the levels, `settings` its keywords in Python, and
    `study_entry` the backend's entry for a study file. These three are not stored.
    """

    levels: dict[str, str]
    picked_on: float
    held_out: Score
    gain: PairedChange
    command: NotRequired[str]
    settings: NotRequired[dict[str, Any]]
    study_entry: NotRequired[str]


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
    aliases: list[list[str]]
    effects_by_backend: dict[str, dict[str, dict[str, PairedChange]]]
    best: dict[str, BestCell | None]


class Ablation(AblationEffects):
    """The result of `ablate`.

    `effects` and `interactions` are keyed by contrast, such as `format=json`, and then by metric.
    `aliases` has the groups of interactions that a fraction cannot tell apart. With several
    backends, `effects_by_backend` has each one's own main effects.
    `best` is keyed by backend. `samples` is how many samples every cell answered. If one model's
    replies came from several snapshots, `mixed_snapshots` lists those, and no effect has a value.
    `retired` is true if only a model's retirement left the ablation incomplete.
    """

    name: str | None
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
    factors: Factors, levels: Sequence[Cell], runs: Sequence[Run], tested: list[str], seed: int
) -> AblationEffects:
    """Estimate the effects among the runs of a factorial. `levels` has the cell of each run.

    `tested` lists the metrics that get p-values, with the primary metric first.
    """
    share_resolver(runs, None)
    in_order = [tuple(cell[name] for name in factors) for cell in levels]
    grid, metric = Factorial(factors, *paired_arms(runs), in_order), tested[0]
    mixed = mixed_snapshots(runs)

    def documents(effects: Mapping[str, Mapping[str, Effect]]) -> _Contrasts:
        return {
            label: {name: change_document(Effect(None) if mixed else e) for name, e in own.items()}
            for label, own in effects.items()
        }

    contrasts = documents(grid.effects(tested))
    has_backends = "backend" in factors and "backend" not in runs[0].task.levels
    own_effects = grid.main_effects_by("backend", tested) if has_backends else {}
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
        aliases=grid.aliases,
        effects_by_backend={name: documents(own) for name, own in own_effects.items()},
        best={model: _best_cell(winner) if winner else None for model, winner in winners.items()},
    )


def mixed_snapshots(runs: Sequence[Run]) -> list[str]:
    """List the snapshots of each model that answered the cells in more than one."""
    by_model: defaultdict[object, set[str]] = defaultdict(set)
    for run in runs:
        if not run.task.extras.strategy:  # A user's strategy may ask several models on purpose.
            by_model[run.spec.model, run.spec.backend.get("endpoint")].update(run.snapshots)
    return sorted({name for names in by_model.values() if len(names) > 1 for name in names})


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
    is_current = same_scorer and "effects_by_backend" in ablation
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
    levels = [cell["levels"] for cell in ablation["cells"]]
    if len(runs) == count_cells(ablation["factors"]):  # Only a fraction's cells must be trusted.
        levels = cells_of(ablation["factors"])
    effects = analyse_cells(ablation["factors"], levels, runs, tested, runs[0].spec.data.seed)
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


def ablation_title(ablation: Ablation) -> str:
    """Name an ablation as the user did, or else by its factors and its models."""
    if name := ablation.get("name"):
        return name
    factors = ", ".join(name for name in ablation["factors"] if name != "backend")
    return f"Ablation of {factors} for {ablation_models(ablation)}"


def ablation_models(ablation: Ablation) -> str:
    return in_a_list([name.partition(":")[2].rpartition("/")[2] for name in ablation["best"]])
