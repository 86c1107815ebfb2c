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
from ..stats.intervals import Ints
from ..stats.statistics import Combined, Kappa, MacroF1, Share, Statistic, codes
from ..taxa.lineage import Named, names_in
from ..taxa.ranks import RANKS, Ranks, ranks_among

_split, _variant = attrgetter("sample.split"), attrgetter("sample.variant")


class ScoredSamples:
    """The samples that have an answer, one to a row, with the number of each row's cluster.

    Failed samples are not included. A subset shares the cached columns of the table it came from.
    """

    def __init__(self, rows: Sequence[Scored], clusters: Ints | None = None) -> None:
        self.rows = rows
        self.clusters = codes(row.sample.cluster for row in rows) if clusters is None else clusters
        self._all_rows, self._indices = rows, np.arange(len(rows))
        self._columns: dict[Callable[[Scored], object], NDArray[Any]] = {}
        self._scores: dict[object, dict[str, Statistic]] = {}

    def __iter__(self) -> Iterator[Scored]:
        return iter(self.rows)

    def scores(
        self, metric: Callable[["ScoredSamples"], dict[str, Statistic]]
    ) -> dict[str, Statistic]:
        """A metric's scores of these rows. They are computed once."""
        if metric not in self._scores:
            self._scores[metric] = metric(self)
        return self._scores[metric]

    @cached_property
    def ranks(self) -> Ranks:
        """The taxonomic ranks of the answers, if the answers are lineages."""
        return ranks_among(self._all_rows[0].answer.fields) if self._all_rows else RANKS

    def where(self, keep: Callable[[Scored], object]) -> "ScoredSamples":
        """The rows for which `keep` is true."""
        return self.only(np.fromiter(map(bool, map(keep, self.rows)), bool, len(self.rows)))

    def only(self, kept: NDArray[np.bool_]) -> "ScoredSamples":
        """The rows that a boolean mask selects."""
        if kept.all():
            return self
        return self._subset(list(compress(self.rows, kept.tolist())), kept)

    def column(self, cell: Callable[[Scored], object]) -> NDArray[Any]:
        """The value of `cell` for each row. It is computed once for a table and all its subsets."""
        if cell not in self._columns:
            self._columns[cell] = np.fromiter(map(cell, self._all_rows), object)
        return self._columns[cell][self._indices]

    def table(self, cells: Callable[[Scored], Iterable[object]], width: int) -> NDArray[Any]:
        """Like `column`, for a function that gives `width` values for each row."""
        if cells not in self._columns:
            flat = np.fromiter(chain.from_iterable(map(cells, self._all_rows)), object)
            self._columns[cells] = flat.reshape(-1, width)
        return self._columns[cells][self._indices]

    def _subset(self, rows: Sequence[Scored], chosen: Any) -> "ScoredSamples":
        subset = ScoredSamples(rows, self.clusters[chosen])
        subset._all_rows, subset._indices, subset._columns = (
            self._all_rows,
            self._indices[chosen],
            self._columns,
        )
        return subset

    @property
    def unperturbed(self) -> "ScoredSamples":
        return self.only(~self.column(_variant).astype(bool))

    def take(self, indices: list[int]) -> "ScoredSamples":
        return self._subset([self.rows[index] for index in indices], indices)

    def without(self, indices: list[int]) -> "ScoredSamples":
        return self.only(np.bincount(indices, minlength=len(self.rows)) == 0)

    def by(self, key: Callable[[Scored], str | None]) -> dict[str, "ScoredSamples"]:
        """The rows grouped by a key, sorted by that key. A row with a blank key is in no group."""
        groups: defaultdict[str, list[int]] = defaultdict(list)
        for index, row in enumerate(self.rows):
            if name := key(row):
                groups[name].append(index)
        return {name: self.take(groups[name]) for name in sorted(groups)}

    def matched(
        self, other: "ScoredSamples", key: Callable[[Scored], Hashable]
    ) -> tuple["ScoredSamples", "ScoredSamples"]:
        """Both tables reduced to the keys that they share, and aligned row for row."""
        theirs = {key(row): index for index, row in enumerate(other.rows)}
        ours = [index for index, row in enumerate(self.rows) if key(row) in theirs]
        return self.take(ours), other.take([theirs[key(self.rows[index])] for index in ours])

    def kappa(self, first: Iterable[Hashable], second: Iterable[Hashable]) -> Kappa:
        """Cohen's kappa between two sets of labels, each with one label for each row."""
        classes: dict[Hashable, int] = {}
        return Kappa(codes(first, classes), codes(second, classes), self.clusters, list(classes))

    @property
    def splits(self) -> NDArray[Any]:
        """The name of each row's split."""
        return self.column(_split)

    def split(self, name: str) -> "ScoredSamples":
        return self.only(self.splits == name)

    def share(self, hit: Callable[[Scored], float]) -> Share:
        """The mean of `hit` over the rows, where `hit` is from 0 to 1."""
        return Share([hit(row) for row in self.rows], self.clusters)

    def share_among(self, hits: Any, counted: Any) -> Share:
        """The mean of the array `hits` over the rows that the mask `counted` selects."""
        return Share(hits[counted], self.clusters[counted])

    def macro_f1(
        self,
        truth: Iterable[Hashable],
        predicted: Iterable[Hashable | None],
        *,
        count_predicted: bool = False,
    ) -> MacroF1:
        """Macro F1 over the true classes. A prediction of None is a miss, not a class.

        With `count_predicted`, classes that are only predicted count too.
        """
        classes: dict[Hashable, int] = {None: 0}
        true, answered = (codes(labels, classes) - 1 for labels in (truth, predicted))
        return MacroF1(
            true, answered, self.clusters, list(classes)[1:], count_predicted=count_predicted
        )

    def f1_of_names(self, truth: Collection[Named], predicted: Collection[Named]) -> Statistic:
        """Macro F1 where a row may have several names, each a hit, a miss or a false positive."""
        if tuple not in map(type, chain(truth, predicted)):
            return self.macro_f1(truth, predicted)
        cells = []  # One for each name that a row's label or answer holds.
        for at, (label, answer) in enumerate(zip(truth, predicted, strict=True)):
            true, given = names_in(label), names_in(answer)
            for name in sorted({*true, *given}):
                cells.append((at, name if name in true else None, name if name in given else None))
        indices, labels, answers = zip(*cells, strict=True)
        score = self.take(list(indices)).macro_f1(labels, answers)
        # Wrapped so that the score's n counts rows, not names.
        return Combined(lambda f1: f1, score, clusters=self.clusters)
