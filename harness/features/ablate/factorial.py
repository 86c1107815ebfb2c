"""Main effects, interactions and the best cell of a factorial."""

import math
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from itertools import combinations, product
from typing import TypedDict, TypeVar

from msgspec.structs import replace

from ...core import Sample
from ...scoring.metric import Scorer
from ...scoring.perturbations import all_scores
from ...scoring.scored_samples import ScoredSamples
from ...stats.contrasts import Contrast, Effect, SharedResults, holm
from ...stats.intervals import Estimate
from ...stats.shuffling import shuffle_key
from ...stats.statistics import Statistic

K = TypeVar("K")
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
    """The scores of some combinations of factors' levels, and the effects among them."""

    def __init__(
        self,
        factors: dict[str, list[str]],
        arms: Sequence[ScoredSamples],
        metrics: Sequence[Scorer],
        cells: Sequence[Cell] = (),
    ) -> None:
        """`arms` has each cell's paired samples. The cells are by default all the combinations.

        Either way, they are in the order of `itertools.product`.
        """
        self._factors, self._metrics = factors, metrics
        self.cells: list[Cell] = list(cells or product(*factors.values()))
        self._arms = dict(zip(self.cells, arms, strict=True))
        self.scores = {cell: all_scores(metrics, arm) for cell, arm in self._arms.items()}
        self.samples = len(self._arms[self.cells[0]].rows)
        self._contrasts = dict(self._contrasts_among(self.cells))

    @cached_property
    def aliases(self) -> list[list[str]]:
        """The groups of interactions that these cells cannot tell apart."""
        groups = defaultdict(list)
        for label, terms in self._contrasts.items():
            # Two contrasts are aliases if they add the same cells, or the one adds what the other
            # subtracts.
            signs = {a: w > 0 for w, a, _ in terms} | {b: w < 0 for w, _, b in terms}
            first = signs[min(signs)]
            groups[frozenset((cell, sign == first) for cell, sign in signs.items())].append(label)
        return [labels for labels in groups.values() if len(labels) > 1]

    def effects(self, tested: Sequence[str]) -> dict[str, dict[str, Effect]]:
        """Estimate every main effect and two-way interaction, by contrast and then by metric.

        Only the `tested` metrics get p-values. Within a metric, Holm's method corrects for all the
        main effects and interactions together. Aliases count as one, and share their p-value.
        """
        first_alias = {label: group[0] for group in self.aliases for label in group[1:]}
        effects = self._estimate(self._contrasts, tested, first_alias.keys())
        for label, first in first_alias.items():
            for metric, effect in effects[label].items():
                effects[label][metric] = replace(effect, p=effects[first][metric].p)
        return effects

    def main_effects_by(
        self, factor: str, tested: Sequence[str]
    ) -> dict[str, dict[str, dict[str, Effect]]]:
        """Estimate the other factors' main effects at each level of one, corrected together."""
        axis, contrasts = list(self._factors).index(factor), {}
        for level in self._factors[factor]:
            cells = [cell for cell in self.cells if cell[axis] == level]
            for other, other_level, label in self._changes():
                if other != axis:
                    contrasts[level, label] = self._main_effect(cells, other, other_level)
        by_level = defaultdict[str, dict[str, dict[str, Effect]]](dict)
        for (level, label), by_metric in self._estimate(contrasts, tested, ()).items():
            by_level[level][label] = by_metric
        return dict(by_level)

    def _estimate(
        self, contrasts: Mapping[K, Terms], tested: Sequence[str], untested: Collection[K]
    ) -> dict[K, dict[str, Effect]]:
        effects: dict[K, dict[str, Effect]] = {label: {} for label in contrasts}
        for metric in self.scores[self.cells[0]]:
            if not all(metric in scores for scores in self.scores.values()):
                continue
            score = {cell: scores[metric] for cell, scores in self.scores.items()}
            computed: SharedResults = {}
            uncorrected = []
            for label, terms in contrasts.items():
                contrast = Contrast([(w, score[a], score[b]) for w, a, b in terms], computed)
                uncorrected.append(contrast.effect(test=metric in tested and label not in untested))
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
        picking = choosing_half((row.sample for row in self._arms[among[0]]), seed)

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

    def _changes(self) -> list[tuple[int, str, str]]:
        """List each level other than a first: its factor's place, the level, and its label."""
        return [
            (axis, level, f"{factor}={level}")
            for axis, (factor, levels) in enumerate(self._factors.items())
            for level in levels[1:]
        ]

    def _contrasts_among(self, cells: Sequence[Cell]) -> Iterator[tuple[str, Terms]]:
        """Yield the label and the terms of each main effect, and then of each interaction.

        An interaction is how much a main effect grows when a second factor changes too.
        """
        for axis, level, label in self._changes():
            yield label, self._main_effect(cells, axis, level)
        for (axis, level, label), (axis_2, level_2, label_2) in combinations(self._changes(), 2):
            if axis != axis_2:
                changed = [cell for cell in cells if cell[axis_2] == level_2]
                unchanged = [cell for cell in cells if cell[axis_2] == self.cells[0][axis_2]]
                terms = self._main_effect(changed, axis, level)
                terms += [(-w, a, b) for w, a, b in self._main_effect(unchanged, axis, level)]
                yield f"{label} x {label_2}", terms

    def _main_effect(self, cells: Sequence[Cell], axis: int, level: str) -> Terms:
        """The mean of the cells at a level, minus the mean of those at its factor's first level.

        In a full factorial, the two cells of each term differ in that factor alone.
        """
        after = [cell for cell in cells if cell[axis] == level]
        before = [cell for cell in cells if cell[axis] == self.cells[0][axis]]
        return [(1 / len(after), a, b) for a, b in zip(after, before, strict=True)]


def choosing_half(samples: Iterable[Sample], seed: int) -> set[str]:
    """Name half of the samples' clusters, and half of each split's. The others are held out."""
    splits = {sample.cluster: sample.split for sample in samples}
    return set(sorted(splits, key=lambda name: (splits[name], shuffle_key(name, seed)))[::2])
