"""The random exchanges of clusters between two arms, on which a paired permutation test rests."""

from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from .intervals import Floats, Ints

PERMUTATIONS = 9_999

_DRAWN_AT_ONCE = 1_111
"""The order of the random numbers, and so every p-value, depends on this."""
_CLUSTERS_AT_ONCE = 16
"""So few rows stay in the processor's cache when they are converted to floats."""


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
        for start in range(0, len(clusters), _CLUSTERS_AT_ONCE):
            some = slice(start, start + _CLUSTERS_AT_ONCE)
            sums += amounts[..., some] @ self._exchanged[clusters[some]].astype(np.float64)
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
