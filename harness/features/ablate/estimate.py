"""An ablation's dry run: what it would cost, and what it could find."""

from collections.abc import Sequence
from itertools import combinations
from typing import TypedDict

from ...pipeline.dispatcher import estimates_of
from ...pipeline.estimate import TotalEstimate, sum_of
from ...pipeline.job import Job
from .design import Factors, count_cells
from .power import noise_of, size_of, smallest_effect


class Saving(TypedDict):
    """The `cells` that `fraction` would run, and about what those would cost."""

    cells: int
    cost_usd: float | None


class AblationEstimate(TotalEstimate):
    """The dry run of an ablation of so many `cells`, on so many `specimens`.

    `detectable` is the smallest main effect on `metric` that it would find four times in five,
    after correction, and `basis` says what that rests on. It is None if the data has too few
    clusters for any effect to be found. An effect of half the size needs `specimens_for_half`.
    `fraction` is None unless a fraction would have fewer cells.
    """

    metric: str
    title: str
    cells: int
    specimens: int
    detectable: float | None
    basis: str
    specimens_for_half: int | None
    fraction: Saving | None


def estimate_ablation(factors: Factors, cells: Sequence[Job], metric: str) -> AblationEstimate:
    total, noise = sum_of(estimates_of(cells)), noise_of(cells, metric)
    changes = [len(levels) - 1 for levels in factors.values()]
    tests = sum(changes) + sum(a * b for a, b in combinations(changes, 2))
    tests = min(tests, len(cells) - 1)  # In a fraction, the aliases count as one test.
    # A factor with more levels has fewer cells at each, so its effects are the hardest to find.
    most_levels = max((len(own) for name, own in factors.items() if name != "backend"), default=2)
    detectable = smallest_effect(noise, size_of(cells[0], metric), len(cells) // most_levels, tests)
    specimens, fraction = cells[0].dataset.specimen_count, None
    if (fewer := count_cells(factors, fraction=True)) < len(cells):
        usd = total["cost_usd"]
        fraction = Saving(cells=fewer, cost_usd=None if usd is None else usd * fewer / len(cells))
    return AblationEstimate(
        **total,
        metric=metric,
        title=cells[0].task.explain(metric).title,
        cells=len(cells),
        specimens=specimens,
        detectable=detectable,
        basis=noise.basis,
        specimens_for_half=None if detectable is None else 4 * specimens,
        fraction=fraction,
    )
