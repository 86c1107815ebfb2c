"""Main effects, interactions and the best cell of a full factorial."""

from collections.abc import Callable, Iterator, Sequence
from itertools import combinations, product
from typing import Any

from ...scoring.comparison import Arm, paired_sheets
from ...scoring.metric import Scorer
from ...scoring.perturbations import all_scores
from ...stats.contrasts import Contrast, Differences, Effect, holm
from ...stats.dealing import dealing_key

Cell = tuple[str, ...]
Terms = list[tuple[float, Cell, Cell]]


class Factorial:
    """The scores of every combination of some factors' levels, and the effects among them.

    `arms` has one run for each combination of `factors`' levels, in the order of `product`.
    """

    def __init__(
        self, factors: dict[str, list[str]], arms: Sequence[Arm], metrics: Sequence[Scorer]
    ) -> None:
        self._factors, self._metrics = factors, metrics
        self.cells: list[Cell] = list(product(*factors.values()))
        self._sheets = dict(zip(self.cells, paired_sheets(arms), strict=True))
        self.scores = {cell: all_scores(metrics, sheet) for cell, sheet in self._sheets.items()}
        self.samples = len(self._sheets[self.cells[0]].rows)

    def effects(self, tested: Sequence[str]) -> dict[str, dict[str, Effect]]:
        """By contrast and metric. Only the `tested` metrics get p-values, and for each of them the
        main effects and interactions together are the family that Holm's method corrects."""
        contrasts = dict(self._contrasts())
        effects: dict[str, dict[str, Effect]] = {label: {} for label in contrasts}
        for metric in (
            m for m in self.scores[self.cells[0]] if all(m in s for s in self.scores.values())
        ):
            known: Differences = {}
            found = [
                Contrast(
                    [(w, self.scores[a][metric], self.scores[b][metric]) for w, a, b in terms],
                    known,
                ).effect(test=metric in tested)
                for terms in contrasts.values()
            ]
            for label, effect in zip(contrasts, holm(found), strict=True):
                effects[label][metric] = effect
        return effects

    def best(
        self, among: Sequence[Cell], metric: str, seed: int, merit: Callable[[float], float] = float
    ) -> dict[str, Any] | None:
        """The cell of highest `merit`, picked on half the clusters and reported on the rest.

        A winner's own score flatters it.
        """
        strata = {row.sample.cluster: row.sample.split for row in self._sheets[among[0]]}
        picking = set(sorted(strata, key=lambda name: (strata[name], dealing_key(name, seed)))[::2])

        def score(cell: Cell, *, held_out: bool) -> Any:
            rows = self._sheets[cell].where(lambda row: (row.sample.cluster in picking) != held_out)
            return all_scores(self._metrics, rows, until=metric).get(metric)

        values = {cell: found.value() for cell in among if (found := score(cell, held_out=False))}
        defined = [cell for cell, value in values.items() if value == value]
        if not defined:
            return None
        winner = max(defined, key=lambda cell: merit(values[cell]))
        ours, first = (score(cell, held_out=True) for cell in (winner, among[0]))
        return ours and {
            "levels": dict(zip(self._factors, winner, strict=True)),
            "picked_on": values[winner],
            "held_out": ours.estimate(),
            "gain": Contrast([(1, ours, first)]).effect(test=True),
        }

    def _contrasts(self) -> Iterator[tuple[str, Terms]]:
        """A level against its factor's first, averaged over the other factors' cells."""
        changes = [
            (axis, level, f"{factor}={level}")
            for axis, (factor, levels) in enumerate(self._factors.items())
            for level in levels[1:]
        ]
        for axis, level, label in changes:
            cells = [cell for cell in self.cells if cell[axis] == level]
            yield label, [(1 / len(cells), cell, self._reset(cell, axis)) for cell in cells]
        for (axis, level, label), (other, its_level, its_label) in combinations(changes, 2):
            if axis != other:
                cells = [c for c in self.cells if (c[axis], c[other]) == (level, its_level)]
                signed = [(1, c) for c in cells] + [(-1, self._reset(c, other)) for c in cells]
                terms = [
                    (sign / len(cells), cell, self._reset(cell, axis)) for sign, cell in signed
                ]
                yield f"{label} x {its_label}", terms

    def _reset(self, cell: Cell, axis: int) -> Cell:
        return (*cell[:axis], self.cells[0][axis], *cell[axis + 1 :])
