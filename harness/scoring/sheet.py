"""The table of answered samples that metrics are computed from."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from itertools import compress

import numpy as np

from ..core import Scored
from ..stats.statistics import Ints, Kappa, MacroF1, Share, codes


class Sheet:
    """Rows, each with the number of its cluster. Failed samples are not in it."""

    def __init__(self, rows: Sequence[Scored], clusters: Ints | None = None) -> None:
        self.rows = rows
        self.clusters = codes(row.sample.cluster for row in rows) if clusters is None else clusters

    def __iter__(self) -> Iterator[Scored]:
        return iter(self.rows)

    def where(self, keep: Callable[[Scored], object]) -> "Sheet":
        kept = np.fromiter((bool(keep(row)) for row in self.rows), bool, len(self.rows))
        return Sheet(list(compress(self.rows, kept.tolist())), self.clusters[kept])

    @property
    def unperturbed(self) -> "Sheet":
        return self.where(lambda row: row.sample.variant is None)

    def take(self, indices: list[int]) -> "Sheet":
        return Sheet([self.rows[index] for index in indices], self.clusters[indices])

    def by(self, key: Callable[[Scored], str | None]) -> dict[str, "Sheet"]:
        """The rows grouped by a key, in its order. A row whose key is blank is in no group."""
        groups: defaultdict[str, list[int]] = defaultdict(list)
        for index, row in enumerate(self.rows):
            if name := key(row):
                groups[name].append(index)
        return {name: self.take(groups[name]) for name in sorted(groups)}

    def matched(self, other: "Sheet", key: Callable[[Scored], Hashable]) -> tuple["Sheet", "Sheet"]:
        """Both sheets cut down to the keys that they share, row for row."""
        theirs = {key(row): index for index, row in enumerate(other.rows)}
        ours = [index for index, row in enumerate(self.rows) if key(row) in theirs]
        return self.take(ours), other.take([theirs[key(self.rows[index])] for index in ours])

    def kappa(self, first: Iterable[Hashable], second: Iterable[Hashable]) -> Kappa:
        classes: dict[Hashable, int] = {}
        return Kappa(codes(first, classes), codes(second, classes), self.clusters, list(classes))

    def split(self, name: str) -> "Sheet":
        return self.where(lambda row: row.sample.split == name)

    def share(self, hit: Callable[[Scored], float]) -> Share:
        return Share([hit(row) for row in self.rows], self.clusters)

    def macro_f1(
        self,
        truth: Iterable[Hashable],
        predicted: Iterable[Hashable | None],
        *,
        count_predicted: bool = False,
    ) -> MacroF1:
        """A prediction of None is a miss, not a class."""
        classes: dict[Hashable, int] = {None: 0}
        true, said = (codes(labels, classes) - 1 for labels in (truth, predicted))
        return MacroF1(
            true, said, self.clusters, list(classes)[1:], count_predicted=count_predicted
        )
