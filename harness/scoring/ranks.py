"""F1, accuracy and abstention for each split and rank, and checks of names against a checklist."""

from collections.abc import Callable, Iterable, Mapping
from functools import cache, lru_cache, partial
from operator import attrgetter
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..core import Scored
from ..parsing.lineage_format import LINEAGE
from ..stats.statistics import Statistic
from ..taxa.lineage import EMPTY, Named, read_labels
from ..taxa.ranks import ALL_RANKS, RANKS, Ranks
from .empty_photos import EMPTY_TERMS, empty_photo_scores
from .metric import Metric, left_unscored
from .scored_samples import ScoredSamples
from .terms import Term

SPLITS = ("known", "novel")
_value, _status = attrgetter("value"), attrgetter("status")


class Names(NamedTuple):
    """The true and predicted lineages, with a row for each sample and a column for each rank."""

    true: NDArray[Any]
    predicted: NDArray[Any]
    """Each cell, as in `true`, is a name, a tuple of names, EMPTY or None."""
    status: NDArray[Any]

    @classmethod
    def of(cls, scored: ScoredSamples) -> "Names":
        return cls(*(scored.table(cells, len(scored.ranks)) for cells in _cells_at(scored.ranks)))

    @property
    def labelled(self) -> NDArray[np.bool_]:
        return self.true.astype(bool)

    @property
    def right(self) -> NDArray[np.bool_]:
        right: NDArray[np.bool_] = self.labelled & (self.true == self.predicted)
        return right

    @property
    def abstained(self) -> NDArray[np.bool_]:
        abstained: NDArray[np.bool_] = self.status == "abstained"
        return abstained


@cache
def _cells_at(ranks: Ranks) -> tuple[Callable[[Scored], Iterable[object]], ...]:
    """The functions that give a row's labels, answers and statuses at these ranks.

    They are cached because `ScoredSamples.table` recognises a table by its function's identity.
    """
    return (
        partial(_labels, ranks),
        lambda row: map(_value, map(row.answer.fields.__getitem__, ranks)),
        lambda row: map(_status, map(row.answer.fields.__getitem__, ranks)),
    )


def _labels(ranks: Ranks, row: Scored) -> Iterable[Named]:
    try:
        return _cached_labels(ranks, *row.sample.target.items())
    except TypeError:  # A list of names cannot be part of a cache's key.
        return read_labels(row.sample.target, ranks).values()


@lru_cache(maxsize=32_768)
def _cached_labels(ranks: Ranks, *cells: tuple[str, str]) -> tuple[Named, ...]:
    return tuple(read_labels(dict(cells), ranks).values())


def true_name(row: Scored, rank: str) -> Named:
    """A sample's label at this rank, normalised as an answer is, or None."""
    return read_labels(row.sample.target, (rank,))[rank]


def is_right(row: Scored, rank: str) -> bool:
    """Whether the answer gives the true name at this rank."""
    name = row.answer.fields[rank].value
    return name is not None and name == true_name(row, rank)


def abstains(row: Scored, rank: str) -> bool:
    return row.answer.fields[rank].status == "abstained"


def labelled(scored: ScoredSamples, rank: str) -> ScoredSamples:
    """The rows that have a label at this rank."""
    return scored.only(Names.of(scored).labelled[:, scored.ranks.index(rank)])


def rank_metrics(scored: ScoredSamples) -> dict[str, Statistic]:
    """F1, accuracy and abstention for each split and taxonomic rank.

    `SPLIT` is `known` or `novel`, and a split of any other name is scored as `known` is. Unknown,
    unreadable, refused and truncated answers are misses, so a model that names nothing scores 0.

    - `SPLIT/RANK/f1`: macro F1, the unweighted mean of F1 over the names in the labels, on the
      samples that are labelled at that rank.
    - `SPLIT/RANK/accuracy`: the share of those samples that get the right name.
    - `SPLIT/RANK/abstain_rate`: the share of answers that are Unknown. It is over the labelled
      samples, or over the whole novel split, which mostly has no labels at the finer ranks.
    - `SPLIT/RANK/invalid_rate`: the share of the same samples whose answer could not be read.

    "Empty" counts as one more taxon at every rank. Two more scores appear if a label or an answer
    says that a photo is empty:

    - `empty/false_alarm_rate`: the share of empty photos in which an organism is named.
    - `empty/missed_rate`: the share of photos with an organism that are called empty.
    """
    scores: dict[str, Statistic] = {}
    for split in dict.fromkeys([*SPLITS, *sorted(set(scored.splits))]):
        rows = scored.split(split)
        for rank, *columns in zip(
            scored.ranks, *(table.T for table in Names.of(rows)), strict=True
        ):
            at_rank = _at_rank(rows, Names(*columns), novel=split == "novel")
            scores |= {f"{split}/{rank}/{name}": score for name, score in at_rank.items()}
    return scores | _empty_photo_scores(scored)


def _empty_photo_scores(scored: ScoredSamples) -> dict[str, Statistic]:
    names = Names.of(scored)
    is_empty, says_empty = ((table == EMPTY).any(1) for table in (names.true, names.predicted))
    return empty_photo_scores(
        scored,
        is_empty=is_empty,
        is_occupied=(names.labelled.any(1) | (scored.splits == "novel")) & ~is_empty,
        says_empty=says_empty,
        names_organism=names.predicted.astype(bool).any(1) & ~says_empty,
    )


def _at_rank(rows: ScoredSamples, names: Names, *, novel: bool) -> dict[str, Statistic]:
    has_label = names.labelled
    counted = has_label | novel
    return {
        "f1": rows.only(has_label).f1_of_names(names.true[has_label], names.predicted[has_label]),
        "accuracy": rows.share_among(names.right, has_label),
        "abstain_rate": rows.share_among(names.abstained, counted),
        "invalid_rate": rows.share_among(names.status == "invalid", counted),
    }


def _unscored(scored: ScoredSamples) -> list[str]:
    counts = (scored.splits == "novel") | Names.of(scored).labelled.any(1)
    if counts.all():
        return []
    uncounted = {row.sample.id for row in scored.only(~counts)}
    return left_unscored(scored, lambda row: row.sample.id not in uncounted)


def name_metrics(scored: ScoredSamples) -> dict[str, Statistic]:
    """Whether the names given exist in the `--taxonomy` checklist, and fit together.

    - `names/contradiction_rate`: among the answers that name two ranks or more, the share whose
      species is not in their genus, or whose family or order is not the checklist's for a finer
      name.
    - `names/RANK/absent_rate`: the share of the names given at that rank that the checklist lacks.
      It is undefined for a table of synonyms, and at a rank that the checklist does not list.
    """
    rows = scored.where(lambda row: "contradicts" in row.sample.name_notes)
    if not rows.rows:
        return {}
    several = rows.where(lambda row: sum(bool(f.value) for f in row.answer.fields.values()) > 1)
    scores: dict[str, Statistic] = {
        "names/contradiction_rate": several.share(lambda row: row.sample.name_notes["contradicts"])
    }
    ranks = [rank for rank in scored.ranks if rank in RANKS]  # A checklist holds no others.
    listed = rows.where(lambda row: "absent" in row.sample.name_notes)
    return scores | {f"names/{rank}/absent_rate": _absent_rate(listed, rank) for rank in ranks}


def _absent_rate(rows: ScoredSamples, rank: str) -> Statistic:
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
"""Every task has this metric, but it gives scores only if a checklist file was used."""


PARTS = [
    Metric(
        "ranks",
        rank_metrics,
        _RANK_TERMS | EMPTY_TERMS,
        overview=(*(f"known/{rank}/f1" for rank in ALL_RANKS), *EMPTY_TERMS),
        in_words=_in_words,
        reads=(LINEAGE.kind,),
        caveats=_unscored,
        is_additive=True,
        lower_is_better=("known/*/abstain_rate", "*/invalid_rate", *EMPTY_TERMS),
    )
]
