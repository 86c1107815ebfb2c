"""How answers and examples stand to what a model was given."""

from collections.abc import Collection
from functools import partial

from ..core import Scored
from ..stats.statistics import Statistic
from ..taxa.ranks import RANKS
from .metric import Metric
from .ranks import labelled, true_name
from .sheet import Sheet
from .terms import Term


def outside_metric(species: Collection[str]) -> Metric:
    """The share of the species named that are not among these."""
    listed = set(species)

    def score(sheet: Sheet) -> dict[str, Statistic]:
        named = sheet.where(lambda row: row.answer.fields["species"].value)
        outside = named.share(lambda row: row.answer.fields["species"].value not in listed)
        return {"candidates/outside_rate": outside}

    term = Term("Outside the candidates", "The share of the species named that the list lacks.")
    names = ("candidates/outside_rate",)
    return Metric("candidates", score, {names[0]: term}, overview=names, lower_is_better=names)


OUTSIDE_METRIC = outside_metric(())
"""For its name and its terms, which are the same for any list."""


def _example_metrics(sheet: Sheet) -> dict[str, Statistic]:
    def share(rank: str, row: Scored) -> float:
        shown = [example.labels[rank] for example in row.sample.inputs.examples]
        return shown.count(true_name(row, rank) or "") / len(shown)

    rows = sheet.where(lambda row: row.sample.inputs.examples)
    return {f"examples/{r}/shared_rate": labelled(rows, r).share(partial(share, r)) for r in RANKS}


EXAMPLES_METRIC = Metric(
    "examples",
    _example_metrics,
    {
        "examples/{rank}/shared_rate": Term(
            "Examples of the same {rank}", "The share of a photo's examples that have its label."
        )
    },
)
