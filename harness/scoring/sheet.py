"""The table of answered samples that metrics are computed from."""

from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence

from ..core import Answer, Record, Scored
from ..stats import Estimate, Ints, MacroF1, Share, Statistic, codes


class Sheet:
    """Rows, each with the number of its cluster. Failed samples are not in it."""

    def __init__(self, rows: Sequence[Scored], clusters: Ints | None = None) -> None:
        self.rows = rows
        self.clusters = codes(row.sample.cluster for row in rows) if clusters is None else clusters

    @classmethod
    def of(cls, records: Iterable[Record]) -> "Sheet":
        return cls(
            [
                Scored(record.sample, record.result, record.replies[-1].text)
                for record in records
                if isinstance(record.result, Answer)
            ]
        )

    def __iter__(self) -> Iterator[Scored]:
        return iter(self.rows)

    def where(self, keep: Callable[[Scored], object]) -> "Sheet":
        kept = [index for index, row in enumerate(self.rows) if keep(row)]
        return Sheet([self.rows[index] for index in kept], self.clusters[kept])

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
        classes: dict[Hashable, int] = {None: -1}
        return MacroF1(
            codes(truth, classes),
            codes(predicted, classes),
            self.clusters,
            count_predicted=count_predicted,
        )


Metric = Callable[[Sheet], dict[str, Statistic]]


def estimate_all(metrics: Iterable[Metric], sheet: Sheet) -> dict[str, Estimate]:
    return {name: score.estimate() for metric in metrics for name, score in metric(sheet).items()}
