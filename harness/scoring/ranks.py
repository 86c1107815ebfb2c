"""F1, accuracy and abstention for each split and rank, and what a checklist shows of the names."""

from collections.abc import Callable, Iterable, Mapping
from functools import cache
from operator import attrgetter
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..core import Scored
from ..parsing.frames import LINEAGE
from ..stats.statistics import Statistic
from ..taxa.lineage import EMPTY, Named, read_labels
from ..taxa.ranks import ALL_RANKS, RANKS, Ranks
from .empty_frames import EMPTY_TERMS, empty_frame_scores
from .metric import Metric, left_unscored
from .sheet import Sheet
from .terms import Term

SPLITS = ("known", "novel")
_value, _status = attrgetter("value"), attrgetter("status")


class Names(NamedTuple):
    """A sheet's lineages as tables, with a row for each sample and a column for each rank."""

    true: NDArray[Any]
    said: NDArray[Any]
    """Each cell is a name, several, EMPTY or None."""
    status: NDArray[Any]

    @classmethod
    def of(cls, sheet: Sheet) -> "Names":
        return cls(*(sheet.table(cells, len(sheet.ranks)) for cells in _cells_at(sheet.ranks)))

    @property
    def labelled(self) -> NDArray[np.bool_]:
        return self.true.astype(bool)

    @property
    def right(self) -> NDArray[np.bool_]:
        right: NDArray[np.bool_] = self.labelled & (self.true == self.said)
        return right

    @property
    def withheld(self) -> NDArray[np.bool_]:
        withheld: NDArray[np.bool_] = self.status == "abstained"
        return withheld


@cache
def _cells_at(ranks: Ranks) -> tuple[Callable[[Scored], Iterable[object]], ...]:
    """A row's labels, answers and statuses. A sheet knows each table by its function."""
    return (
        lambda row: read_labels(row.sample.target, ranks).values(),
        lambda row: map(_value, map(row.answer.fields.__getitem__, ranks)),
        lambda row: map(_status, map(row.answer.fields.__getitem__, ranks)),
    )


def true_name(row: Scored, rank: str) -> Named:
    """A sample's label at this rank, tidied as an answer is, or None."""
    return read_labels(row.sample.target, (rank,))[rank]


def is_right(row: Scored, rank: str) -> bool:
    """Whether the answer gives the true name at this rank."""
    name = row.answer.fields[rank].value
    return name is not None and name == true_name(row, rank)


def abstains(row: Scored, rank: str) -> bool:
    return row.answer.fields[rank].status == "abstained"


def labelled(sheet: Sheet, rank: str) -> Sheet:
    """The rows that have a label at this rank."""
    return sheet.only(Names.of(sheet).labelled[:, sheet.ranks.index(rank)])


def rank_metrics(sheet: Sheet) -> dict[str, Statistic]:
    """F1 and accuracy are over the samples that have a label at the rank.

    Abstained, invalid, refused and truncated answers are misses, so a model that never names
    anything scores 0. Novel specimens mostly have no label at the finer ranks, so their rates of
    abstention and of unreadable answers are over the whole split. A split of any other name is
    scored as the known one is. An empty frame counts as one more taxon at every rank.
    """
    scores: dict[str, Statistic] = {}
    for split in dict.fromkeys([*SPLITS, *sorted(set(sheet.splits))]):
        rows = sheet.split(split)
        for rank, *columns in zip(sheet.ranks, *(table.T for table in Names.of(rows)), strict=True):
            at_rank = _at_rank(rows, Names(*columns), novel=split == "novel")
            scores |= {f"{split}/{rank}/{name}": score for name, score in at_rank.items()}
    return scores | _empty_frames(sheet)


def _empty_frames(sheet: Sheet) -> dict[str, Statistic]:
    names = Names.of(sheet)
    is_empty, says_empty = ((table == EMPTY).any(1) for table in (names.true, names.said))
    return empty_frame_scores(
        sheet,
        is_empty=is_empty,
        is_occupied=(names.labelled.any(1) | (sheet.splits == "novel")) & ~is_empty,
        says_empty=says_empty,
        names_one=names.said.astype(bool).any(1) & ~says_empty,
    )


def _at_rank(rows: Sheet, names: Names, *, novel: bool) -> dict[str, Statistic]:
    named = names.labelled
    asked = named | novel
    return {
        "f1": rows.only(named).f1_of_names(names.true[named], names.said[named]),
        "accuracy": rows.share_among(names.right, named),
        "abstain_rate": rows.share_among(names.withheld, asked),
        "invalid_rate": rows.share_among(names.status == "invalid", asked),
    }


def _unscored(sheet: Sheet) -> list[str]:
    counts = (sheet.splits == "novel") | Names.of(sheet).labelled.any(1)
    if counts.all():
        return []
    uncounted = {row.sample.id for row in sheet.only(~counts)}
    return left_unscored(sheet, lambda row: row.sample.id not in uncounted)


def name_metrics(sheet: Sheet) -> dict[str, Statistic]:
    """Of the names given at each rank, the share that the checklist lacks; and of the answers
    that name two ranks or more, the share whose ranks cannot all be true together."""
    rows = sheet.where(lambda row: "contradicts" in row.sample.name_notes)
    if not rows.rows:
        return {}
    several = rows.where(lambda row: sum(bool(f.value) for f in row.answer.fields.values()) > 1)
    scores: dict[str, Statistic] = {
        "names/contradiction_rate": several.share(lambda row: row.sample.name_notes["contradicts"])
    }
    ranks = [rank for rank in sheet.ranks if rank in RANKS]  # A checklist holds no others.
    listed = rows.where(lambda row: "absent" in row.sample.name_notes)
    return scores | {f"names/{rank}/absent_rate": _absent_rate(listed, rank) for rank in ranks}


def _absent_rate(rows: Sheet, rank: str) -> Statistic:
    listed = rows.where(lambda row: rank not in row.sample.name_notes["unlisted_ranks"])
    named = listed.where(lambda row: row.answer.fields[rank].value)
    return named.share(lambda row: rank in row.sample.name_notes["absent"])


def _in_words(values: Mapping[str, float]) -> str:
    shares = {
        rank: values[name] for rank in ALL_RANKS if (name := f"known/{rank}/accuracy") in values
    }
    if not shares:
        return ""
    coarsest, *finer = shares
    then = f", and the right {finer[-1]} for {shares[finer[-1]]:.0%}" if finer else ""
    return f"It gives the right {coarsest} for {shares[coarsest]:.0%} of known photos{then}."


_AT_A_RANK = {
    "f1": Term("F1", "Balances missed names against wrong ones, with every taxon counting alike."),
    "accuracy": Term("accuracy", "The share of labelled photos that get the right name."),
    "abstain_rate": Term("left Unknown", "The share of photos for which the model says Unknown."),
    "invalid_rate": Term("unreadable", "The share of answers that could not be read."),
}
_RANK_TERMS = {
    f"{split}/{{rank}}/{name}": Term(f"{{rank}} {title}{suffix}", meaning)
    for split, suffix in (("known", ""), ("{split}", " ({split})"))
    for name, (title, meaning) in _AT_A_RANK.items()
}
_NAME_TERMS = {
    "names/contradiction_rate": Term(
        "Contradictory names", "The share of answers whose ranks cannot all be true together."
    ),
    "names/{rank}/absent_rate": Term(
        "{rank} not in the checklist", "The share of the names given that the checklist lacks."
    ),
}
NAME_METRIC = Metric("names", name_metrics, _NAME_TERMS, lower_is_better=("names/*",))
"""Every task has it. It gives scores only where a checklist file was used."""


PARTS = [
    Metric(
        "ranks",
        rank_metrics,
        _RANK_TERMS | EMPTY_TERMS,
        overview=(*(f"known/{rank}/f1" for rank in ALL_RANKS), *EMPTY_TERMS),
        in_words=_in_words,
        reads=(LINEAGE.kind,),
        caveats=_unscored,
        lower_is_better=("known/*/abstain_rate", "*/invalid_rate", *EMPTY_TERMS),
    )
]
