"""Main effects, interactions and the best cell of a full factorial."""

import math
from collections.abc import Callable, Iterator, Sequence
from itertools import combinations, product
from typing import TypedDict

from ...scoring.metric import Scorer
from ...scoring.perturbations import all_scores
from ...scoring.scored_samples import ScoredSamples
from ...stats.contrasts import Contrast, Effect, SharedResults, holm
from ...stats.intervals import Estimate
from ...stats.shuffling import shuffle_key
from ...stats.statistics import Statistic

Cell = tuple[str, ...]
"""One level of each factor."""
Terms = list[tuple[float, Cell, Cell]]
"""A weighted sum of differences. Each term is a weight, a cell, and the cell subtracted from it."""


class Winner(TypedDict):
    """The best cell on half the clusters, and its score and gain on the other half."""

    levels: dict[str, str]
    picked_on: float
    held_out: Estimate
    gain: Effect


class Factorial:
    """The scores of every combination of some factors' levels, and the effects among them.

    `arms` has the paired samples of each combination of levels, in the order of
    `itertools.product`.
    """

    def __init__(
        self,
        factors: dict[str, list[str]],
        arms: Sequence[ScoredSamples],
        metrics: Sequence[Scorer],
    ) -> None:
        self._factors, self._metrics = factors, metrics
        self.cells: list[Cell] = list(product(*factors.values()))
        self._arms = dict(zip(self.cells, arms, strict=True))
        self.scores = {cell: all_scores(metrics, arm) for cell, arm in self._arms.items()}
        self.samples = len(self._arms[self.cells[0]].rows)

    def effects(self, tested: Sequence[str]) -> dict[str, dict[str, Effect]]:
        """Estimate every main effect and two-way interaction, by contrast and then by metric.

        Only the `tested` metrics get p-values. Within a metric, Holm's method corrects for all the
        main effects and interactions together.
        """
        contrasts = dict(self._contrasts())
        effects: dict[str, dict[str, Effect]] = {label: {} for label in contrasts}
        for metric in self.scores[self.cells[0]]:
            if not all(metric in scores for scores in self.scores.values()):
                continue
            score = {cell: scores[metric] for cell, scores in self.scores.items()}
            computed: SharedResults = {}
            uncorrected = []
            for terms in contrasts.values():
                contrast = Contrast([(w, score[a], score[b]) for w, a, b in terms], computed)
                uncorrected.append(contrast.effect(test=metric in tested))
            for label, effect in zip(contrasts, holm(uncorrected), strict=True):
                effects[label][metric] = effect
        return effects

    def best(
        self, among: Sequence[Cell], metric: str, seed: int, merit: Callable[[float], float] = float
    ) -> Winner | None:
        """Pick the best cell on half the clusters, and score that cell on the other half.

        The highest of many scores is biased upwards, and the held-out score is not. `merit` maps a
        score to a number for which higher is better. The gain is over the first cell of `among`.
        """
        strata = {row.sample.cluster: row.sample.split for row in self._arms[among[0]]}
        picking = set(sorted(strata, key=lambda name: (strata[name], shuffle_key(name, seed)))[::2])

        def score(cell: Cell, *, held_out: bool) -> Statistic | None:
            rows = self._arms[cell].where(lambda row: (row.sample.cluster in picking) != held_out)
            return all_scores(self._metrics, rows, until=metric).get(metric)

        values = {cell: found.value() for cell in among if (found := score(cell, held_out=False))}
        defined = [cell for cell, value in values.items() if not math.isnan(value)]
        if not defined:
            return None
        winner = max(defined, key=lambda cell: merit(values[cell]))
        held_out, baseline = score(winner, held_out=True), score(among[0], held_out=True)
        if held_out is None or baseline is None:
            return None
        return Winner(
            levels=dict(zip(self._factors, winner, strict=True)),
            picked_on=values[winner],
            held_out=held_out.estimate(),
            gain=Contrast([(1, held_out, baseline)]).effect(test=True),
        )

    def _contrasts(self) -> Iterator[tuple[str, Terms]]:
        """Yield the label and the terms of each main effect, and then of each interaction.

        A main effect is a level minus its factor's first level, averaged over the other factors.
        An interaction is how much that difference grows when a second factor changes too.
        """
        changes = [
            (axis, level, f"{factor}={level}")
            for axis, (factor, levels) in enumerate(self._factors.items())
            for level in levels[1:]
        ]
        for axis, level, label in changes:
            cells = [cell for cell in self.cells if cell[axis] == level]
            yield label, self._differences(cells, axis, sign=1)
        for (axis, level, label), (axis_2, level_2, label_2) in combinations(changes, 2):
            if axis != axis_2:
                cells = [c for c in self.cells if (c[axis], c[axis_2]) == (level, level_2)]
                without_second = [self._at_first_level(cell, axis_2) for cell in cells]
                terms = self._differences(cells, axis, sign=1)
                terms += self._differences(without_second, axis, sign=-1)
                yield f"{label} x {label_2}", terms

    def _differences(self, cells: Sequence[Cell], axis: int, sign: int) -> Terms:
        """The mean of each cell minus the same cell with one factor at its first level."""
        return [(sign / len(cells), cell, self._at_first_level(cell, axis)) for cell in cells]

    def _at_first_level(self, cell: Cell, axis: int) -> Cell:
        return (*cell[:axis], self.cells[0][axis], *cell[axis + 1 :])
