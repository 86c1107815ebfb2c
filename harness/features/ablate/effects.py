"""What the runs of an ablation show, and which runs belong to one."""

from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from ...core import InputError, counted, digest, in_a_list, log
from ...runs.documents import as_document
from ...runs.resolver_choice import AS_WRITTEN
from ...runs.run import Run, arms_of
from ...runs.shared_resolver import resolve_alike
from ...scoring.comparison import SIGNIFICANCE
from ...scoring.metric import SCORER_VERSION
from ...stats.wording import tested_text
from ...storage.folder import RunFolder
from .cells import Factors
from .factorial import Factorial
from .stored import stored_ablations

Found = Mapping[str, Any]
"""What `ablate` returned."""


def analyse_cells(
    factors: Factors, runs: Sequence[Run], tested: list[str], seed: int
) -> dict[str, Any]:
    """The effects among a full factorial's runs. The first of `tested` is the primary metric."""
    resolve_alike(runs, None)
    grid = Factorial(factors, *arms_of(runs))
    effects = grid.effects(tested)
    by_backend: dict[str, list[tuple[str, ...]]] = {}
    for cell, run in zip(grid.cells, runs, strict=True):
        by_backend.setdefault(run.spec.model, []).append(cell)
    main = {f"{name}={level}" for name, levels in factors.items() for level in levels[1:]}
    return {
        "metric": tested[0],
        "factors": factors,
        "samples": grid.samples,
        "names_as_written": any(run.names_as_written for run in runs),
        "cells": [
            {
                "levels": dict(zip(factors, cell, strict=True)),
                "run": run.folder.path,
                "cost_usd": run.scores.cost_usd,
                "score": score.estimate() if (score := grid.scores[cell].get(tested[0])) else None,
            }
            for cell, run in zip(grid.cells, runs, strict=True)
        ],
        "effects": {label: found for label, found in effects.items() if label in main},
        "interactions": {label: found for label, found in effects.items() if label not in main},
        "best": {
            model: grid.best(own, tested[0], seed, partial(runs[0].task.merit, tested[0]))
            for model, own in by_backend.items()
        },
    }


def analysed_again(found: Found, results: Path) -> Found:
    """An ablation's findings as they follow from its runs under `results` today."""
    runs = [Run(RunFolder(results / name)) for name in cell_names(found)]
    effects = (pair for by_metric in found["effects"].values() for pair in by_metric.items())
    tested = [found["metric"], *(metric for metric, effect in effects if effect["p"] is not None)]
    now = analyse_cells(found["factors"], runs, tested, runs[0].spec.data.seed)
    return {
        **found,
        **as_document(now, dict),
        "scorer": SCORER_VERSION,
        "names": names_used(found, results),
    }


def names_used(found: Found, results: Path) -> str:
    """A digest of the checklists of an ablation's runs, by which a later rescoring is noticed."""
    scores = (RunFolder(results / name).last_scores() for name in cell_names(found))
    return digest([one.taxonomy if one else None for one in scores])[:12]


def size_of(found: Found) -> int:
    """How many samples an ablation's own metric rests on."""
    score = found["cells"][0]["score"]
    return int(score["n"] if score else found["samples"])


def effects_on_primary(found: Found) -> dict[str, Mapping[str, Any]]:
    """Each main effect and interaction, on the ablation's own metric."""
    contrasts, metric = found["effects"] | found["interactions"], found["metric"]
    return {name: by_metric[metric] for name, by_metric in contrasts.items() if metric in by_metric}


def ablation_verdict(found: Found, title: str) -> str:
    """Which levels clearly change the score of this title, in plain words."""
    effects = effects_on_primary(found)
    if found.get("names_as_written"):
        title += f" ({AS_WRITTEN})"
    clear = [
        f"{name} ({tested_text(effect)})"
        for name, effect in effects.items()
        if effect["p"] is not None and effect["p"] < SIGNIFICANCE
    ]
    if clear:
        return f"{title} is clearly changed by {in_a_list(clear)}."
    if all(effect["p"] is None for effect in effects.values()):
        shared = counted(found["samples"], "sample")
        return f"The cells have {shared} in common, which is too few to tell what changes {title}."
    sizes = [effect["detectable"] for effect in effects.values() if effect.get("detectable")]
    missed = f" An effect under about {min(sizes):.3f} could be missed." if sizes else ""
    return f"No level of {in_a_list(list(found['factors']))} clearly changes {title}.{missed}"


def ablations_of(runs: Sequence[Run]) -> list[Found]:
    """The finished ablations that any of these runs is a cell of, by today's scorer."""
    names = {run.name for run in runs}
    return [
        _up_to_date(found, results)
        for results in sorted({run.folder.path.parent for run in runs})
        for found in stored_ablations(results)
        if names.intersection(cell_names(found))
    ]


def _up_to_date(found: Found, results: Path) -> Found:
    if found.get("scorer") == SCORER_VERSION and found.get("names") == names_used(found, results):
        return found
    try:
        return analysed_again(found, results)
    except InputError as error:
        log.warning(f"An ablation keeps the figures of an older version. {error}")
        return found


def cell_names(found: Found) -> list[str]:
    """The names of the folders of an ablation's runs."""
    return [Path(run).name for run in found.get("runs", ())]


def is_only_a_cell(run: Run, ablations: Sequence[Found]) -> bool:
    """Whether nothing but an ablation has asked for a run.

    An older run does not say. There each ablation's first cell is taken to be the plain run.
    """
    if run.given_name:
        return False
    if run.info.only_a_cell is not None:
        return run.info.only_a_cell
    return any(run.name in cell_names(found)[1:] for found in ablations)
