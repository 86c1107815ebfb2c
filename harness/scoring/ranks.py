"""F1, accuracy and abstention rate for each split and rank."""

from ..core import Scored
from ..parsing import LINEAGE
from ..stats import Statistic
from ..taxa import RANKS, read_lineage
from .metric import Metric
from .sheet import Sheet

SPLITS = ("known", "novel")


def true_name(row: Scored, rank: str) -> str | None:
    name: str | None = read_lineage(row.sample.target)[rank].value
    return name


def is_right(row: Scored, rank: str) -> bool:
    name = row.answer.fields[rank].value
    return name is not None and name == true_name(row, rank)


def abstains(row: Scored, rank: str) -> bool:
    return row.answer.fields[rank].status == "abstained"


def labelled(sheet: Sheet, rank: str) -> Sheet:
    return sheet.where(lambda row: true_name(row, rank))


def rank_metrics(sheet: Sheet) -> dict[str, Statistic]:
    """F1 and accuracy are over the samples that have a label at the rank.

    Abstained, invalid, refused and truncated answers are misses, so a model that never names
    anything scores 0. Novel specimens mostly have no label at the finer ranks, so their rates of
    abstention and of unreadable answers are over the whole split.
    """
    scores = {}
    for split in SPLITS:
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


PARTS = [
    Metric(
        "ranks",
        rank_metrics,
        reads=(LINEAGE.kind,),
        lower_is_better=("known/*/abstain_rate", "*/invalid_rate"),
    )
]
