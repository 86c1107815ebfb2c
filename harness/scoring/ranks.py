"""F1, accuracy and abstention for each split and rank, and what a checklist shows of the names."""

from ..core import Scored
from ..parsing.lineage import LINEAGE
from ..stats.statistics import Statistic
from ..taxa.lineage import read_lineage
from ..taxa.ranks import RANKS
from .metric import Metric, left_unscored
from .sheet import Sheet

SPLITS = ("known", "novel")


def true_name(row: Scored, rank: str) -> str | None:
    """A sample's label at this rank, tidied as an answer is, or None."""
    name: str | None = read_lineage(row.sample.target)[rank].value
    return name


def is_right(row: Scored, rank: str) -> bool:
    """Whether the answer gives the true name at this rank."""
    name = row.answer.fields[rank].value
    return name is not None and name == true_name(row, rank)


def abstains(row: Scored, rank: str) -> bool:
    return row.answer.fields[rank].status == "abstained"


def labelled(sheet: Sheet, rank: str) -> Sheet:
    """The rows that have a label at this rank."""
    return sheet.where(lambda row: true_name(row, rank))


def rank_metrics(sheet: Sheet) -> dict[str, Statistic]:
    """F1 and accuracy are over the samples that have a label at the rank.

    Abstained, invalid, refused and truncated answers are misses, so a model that never names
    anything scores 0. Novel specimens mostly have no label at the finer ranks, so their rates of
    abstention and of unreadable answers are over the whole split. A split of any other name is
    scored as the known one is.
    """
    scores = {}
    for split in dict.fromkeys([*SPLITS, *sorted({row.sample.split for row in sheet})]):
        rows = sheet.split(split)
        for rank in RANKS:
            for name, score in _at_rank(rows, rank, novel=split == "novel").items():
                scores[f"{split}/{rank}/{name}"] = score
    return scores


def _at_rank(rows: Sheet, rank: str, *, novel: bool) -> dict[str, Statistic]:
    named = labelled(rows, rank)
    asked = rows if novel else named
    return {
        "f1": named.macro_f1(
            (true_name(row, rank) for row in named),
            (row.answer.fields[rank].value for row in named),
        ),
        "accuracy": named.share(lambda row: is_right(row, rank)),
        "abstain_rate": asked.share(lambda row: abstains(row, rank)),
        "invalid_rate": asked.share(lambda row: row.answer.fields[rank].status == "invalid"),
    }


def _unscored(sheet: Sheet) -> list[str]:
    def counts(row: Scored) -> bool:
        return row.sample.split == "novel" or any(true_name(row, rank) for rank in RANKS)

    return left_unscored(sheet, counts)


def name_metrics(sheet: Sheet) -> dict[str, Statistic]:
    """Of the names given at each rank, the share that the checklist lacks; and of the answers
    that name two ranks or more, the share whose ranks cannot all be true together."""
    rows = sheet.where(lambda row: row.sample.name_notes)
    if not rows.rows:
        return {}
    several = rows.where(lambda row: sum(bool(f.value) for f in row.answer.fields.values()) > 1)
    scores: dict[str, Statistic] = {
        "names/contradiction_rate": several.share(lambda row: row.sample.name_notes["contradicts"])
    }
    listed = rows.where(lambda row: "absent" in row.sample.name_notes)
    return scores | {f"names/{rank}/absent_rate": _absent_rate(listed, rank) for rank in RANKS}


def _absent_rate(rows: Sheet, rank: str) -> Statistic:
    named = rows.where(lambda row: row.answer.fields[rank].value)
    return named.share(lambda row: rank in row.sample.name_notes["absent"])


NAME_METRIC = Metric("names", name_metrics, lower_is_better=("names/*",))
"""Every task has it. It gives scores only where a checklist was used."""


PARTS = [
    Metric(
        "ranks",
        rank_metrics,
        reads=(LINEAGE.kind,),
        caveats=_unscored,
        lower_is_better=("known/*/abstain_rate", "*/invalid_rate"),
        only_in_json=("*/invalid_rate",),
    )
]
