"""Successive halving: each round doubles the data, and drops the worse half of the cells."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import accumulate
from typing import NamedTuple, TypeVar

C = TypeVar("C")


class Round(NamedTuple):
    cells: int
    """How many cells are still in the race."""
    clusters: list[str]
    """The clusters that they are scored on, which include those of the earlier rounds."""
    samples: int


def rounds_of(cells: int, clusters: Mapping[str, int]) -> list[Round]:
    """Plan a race of so many cells. `clusters` has each cluster's number of samples, in order.

    The last round has two cells and all the clusters.
    """
    count, names = math.ceil(math.log2(cells)), list(clusters)
    totals, rounds = list(accumulate(clusters.values())), []
    for number in range(count):
        wanted = totals[-1] / 2 ** (count - 1 - number)
        taken = max(1, sum(total <= wanted for total in totals))
        rounds.append(Round(math.ceil(cells / 2**number), names[:taken], totals[taken - 1]))
    return rounds


def samples_asked(rounds: Sequence[Round]) -> int:
    """Count the samples that these rounds ask about, over all cells. None is asked twice."""
    before = [0, *(one.samples for one in rounds)]
    return sum(
        one.cells * (one.samples - known) for one, known in zip(rounds, before, strict=False)
    )


def race(
    cells: Sequence[C],
    clusters: Mapping[str, int],
    merits_of: Callable[[list[C], list[str]], Sequence[float]],
) -> Iterator[list[C]]:
    """Run the rounds, and after each yield its cells from the best to the worst.

    `merits_of` scores some cells on some clusters, so that higher is better. Of two cells that tie,
    the earlier in `cells` is ahead.
    """
    standing = list(range(len(cells)))
    for one in rounds_of(len(cells), clusters):
        running = sorted(standing[: one.cells])
        merits = merits_of([cells[index] for index in running], one.clusters)
        merit_at = dict(zip(running, merits, strict=True))
        standing = sorted(running, key=lambda index: -merit_at[index])
        yield [cells[index] for index in standing]
