"""The random exchanges of clusters between two arms, on which a paired permutation test rests."""

from collections.abc import Callable
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from .intervals import Floats, Ints

PERMUTATIONS = 9_999

_DRAWN_AT_ONCE = 1_111
"""The order of the random numbers, and so every p-value, depends on this."""
_CLUSTERS_AT_ONCE = 16
"""So small a product stays in the processor's cache, and BLAS starts no threads for it."""
_SUBSETS_OF_EIGHT = (np.arange(256) >> np.arange(8)[:, None]) % 2.0
"""A column for each way to exchange some of eight clusters, which spells its number in binary."""


class Permutations:
    """Many ways of exchanging some clusters' results between two arms."""

    def __init__(self, exchanged: NDArray[np.int8]) -> None:
        """`exchanged` has a row for each cluster and a column for each permutation, of 0 or 1."""
        self._exchanged = exchanged
        self.clusters, self.count = exchanged.shape

    def moved(self, amounts: Floats, clusters: Ints) -> Floats:
        """For each permutation, the sum of the amounts whose clusters it exchanges.

        The last axis of `amounts` follows `clusters`, and that of the result the permutations.
        """
        if len(clusters) == 1:  # The commonest case, in which a matrix product is slower.
            row: Floats = self._exchanged[clusters[0]].astype(np.float64)
            return amounts * row
        sums = np.zeros((*amounts.shape[:-1], self.count))
        for index in np.ndindex(amounts.shape[:-1]):
            moving = np.flatnonzero(amounts[index])
            for start in range(0, len(moving), _CLUSTERS_AT_ONCE):
                some = moving[start : start + _CLUSTERS_AT_ONCE]
                sums[index] += amounts[index][some] @ self._exchanged[clusters[some]].astype(float)
        return sums

    def sum_over_rows(
        self, function: Callable[[Floats], Floats], amounts: Floats, clusters: Ints
    ) -> Floats:
        """Apply a function to what is `moved` in each row of `clusters`, and add up the rows.

        `clusters` has the shape (rows, width), and `amounts` the shape (..., rows, width). The
        function must treat each permutation by itself: a few clusters can be exchanged in only a
        few ways, and it gets each way once.
        """
        width = clusters.shape[1]
        if width > len(_SUBSETS_OF_EIGHT):
            moved = [self.moved(amounts[..., row, :], own) for row, own in enumerate(clusters)]
            return np.asarray(function(np.stack(moved, axis=-2)).sum(-2))
        by_way = function(amounts @ _SUBSETS_OF_EIGHT[:width, : 2**width])
        ways = np.zeros((len(clusters), self.count), np.uint8)
        for column in clusters.T[::-1]:
            ways += ways + self._exchanged[column].view(np.uint8)
        # Many values are the same in every way, so only the changes from the first are looked up.
        first, changes = by_way[..., :1], by_way - by_way[..., :1]
        sums: Floats = first.sum(-2).repeat(self.count, axis=-1)
        for *index, row in np.argwhere(changes.any(-1)).tolist():
            sums[*index] += changes[*index, row].take(ways[row])
        return sums

    def totals(self, ours: Floats, theirs: Floats) -> tuple[Floats, Floats]:
        """Each arm's totals under each permutation, from rows with an amount for each cluster.

        If the two arms' amounts are the same, one column stands for all the permutations.
        """
        gaps = theirs - ours
        differing = np.flatnonzero(gaps.any(0))
        moved = self.moved(gaps[:, differing], differing) if len(differing) else 0
        return ours.sum(1, keepdims=True) + moved, theirs.sum(1, keepdims=True) - moved


@lru_cache(maxsize=3)
def seeded_permutations(clusters: int) -> Permutations:
    """Random permutations of so many clusters, which are the same for every test."""
    rng, exchanged = np.random.default_rng(0), np.empty((clusters, PERMUTATIONS), np.int8)
    for block in np.hsplit(exchanged, PERMUTATIONS // _DRAWN_AT_ONCE):
        block[:] = rng.integers(0, 2, (_DRAWN_AT_ONCE, clusters), np.int8).T
    return Permutations(exchanged)
