"""The table of answered samples that metrics are computed from."""

from collections import defaultdict
from collections.abc import Callable, Collection, Hashable, Iterable, Iterator, Sequence
from functools import cached_property
from itertools import chain, compress
from operator import attrgetter
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..core import Scored
from ..stats.statistics import Combined, Ints, Kappa, MacroF1, Share, Statistic, codes
from ..taxa.lineage import Named, names_in
from ..taxa.ranks import RANKS, Ranks, ranks_among

_split, _variant = attrgetter("sample.split"), attrgetter("sample.variant")


class Sheet:
    """Rows, each with the number of its cluster. Failed samples are not in it."""

    def __init__(self, rows: Sequence[Scored], clusters: Ints | None = None) -> None:
        self.rows = rows
        self.clusters = codes(row.sample.cluster for row in rows) if clusters is None else clusters
        self._whole, self._places = rows, np.arange(len(rows))
        self._columns: dict[Callable[[Scored], object], NDArray[Any]] = {}

    def __iter__(self) -> Iterator[Scored]:
        return iter(self.rows)

    @cached_property
    def ranks(self) -> Ranks:
        """Those that the answers are given at, where they are lineages."""
        return ranks_among(self._whole[0].answer.fields) if self._whole else RANKS

    def where(self, keep: Callable[[Scored], object]) -> "Sheet":
        return self.only(np.fromiter(map(bool, map(keep, self.rows)), bool, len(self.rows)))

    def only(self, kept: NDArray[np.bool_]) -> "Sheet":
        if kept.all():
            return self
        return self._part(list(compress(self.rows, kept.tolist())), kept)

    def column(self, cell: Callable[[Scored], object]) -> NDArray[Any]:
        """Each row's `cell`. A sheet and all its parts work that out once."""
        if cell not in self._columns:
            self._columns[cell] = np.fromiter(map(cell, self._whole), object)
        return self._columns[cell][self._places]

    def table(self, cells: Callable[[Scored], Iterable[object]], width: int) -> NDArray[Any]:
        """The same for so many cells in each row."""
        if cells not in self._columns:
            flat = np.fromiter(chain.from_iterable(map(cells, self._whole)), object)
            self._columns[cells] = flat.reshape(-1, width)
        return self._columns[cells][self._places]

    def _part(self, rows: Sequence[Scored], chosen: Any) -> "Sheet":
        part = Sheet(rows, self.clusters[chosen])
        part._whole, part._places, part._columns = self._whole, self._places[chosen], self._columns
        return part

    @property
    def unperturbed(self) -> "Sheet":
        return self.only(~self.column(_variant).astype(bool))

    def take(self, indices: list[int]) -> "Sheet":
        return self._part([self.rows[index] for index in indices], indices)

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

    @property
    def splits(self) -> NDArray[Any]:
        return self.column(_split)

    def split(self, name: str) -> "Sheet":
        return self.only(self.splits == name)

    def share(self, hit: Callable[[Scored], float]) -> Share:
        return Share([hit(row) for row in self.rows], self.clusters)

    def share_among(self, hits: Any, counted: Any) -> Share:
        """The same from two arrays with a cell for each row: its hit, and whether it counts."""
        return Share(hits[counted], self.clusters[counted])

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

    def f1_of_names(self, truth: Collection[Named], said: Collection[Named]) -> Statistic:
        """Macro F1 where a row may have several names, each a hit, a miss or a false alarm."""
        if not any(isinstance(named, tuple) for named in chain(truth, said)):
            return self.macro_f1(truth, said)
        cells = [
            (at, name if name in true else None, name if name in given else None)
            for at, (true, given) in enumerate(
                zip(map(names_in, truth), map(names_in, said), strict=True)
            )
            for name in sorted({*true, *given})
        ]
        places, labels, answers = zip(*cells, strict=True)
        score = self.take(list(places)).macro_f1(labels, answers)
        return Combined(lambda f1: f1, score, clusters=self.clusters)  # Its n is rows, not names.
