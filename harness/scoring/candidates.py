"""How answers and examples stand to what a model was given."""

from collections.abc import Collection
from functools import partial

from ..core import INVALID, Scored
from ..stats.statistics import Statistic
from ..taxa.lineage import EMPTY, names_in
from .metric import Metric
from .ranks import labelled, true_name
from .sheet import Sheet
from .terms import Term


def outside_metric(species: Collection[str]) -> Metric:
    """The share of the species named that are not among these."""
    listed = set(species)

    def score(sheet: Sheet) -> dict[str, Statistic]:
        named = sheet.where(_species_named)
        outside = named.share(lambda row: not listed.issuperset(_species_named(row)))
        return {"candidates/outside_rate": outside}

    term = Term("Outside the candidates", "The share of the species named that the list lacks.")
    names = ("candidates/outside_rate",)
    return Metric("candidates", score, {names[0]: term}, overview=names, lower_is_better=names)


def _species_named(row: Scored) -> set[str]:
    return set(names_in(row.answer.fields.get("species", INVALID).value)) - {EMPTY}


OUTSIDE_METRIC = outside_metric(())
"""For its name and its terms, which are the same for any list."""


def _example_metrics(sheet: Sheet) -> dict[str, Statistic]:
    def share(rank: str, row: Scored) -> float:
        shown = [example.labels[rank] for example in row.sample.inputs.examples]
        return sum(map(shown.count, names_in(true_name(row, rank)))) / len(shown)

    rows = sheet.where(lambda row: row.sample.inputs.examples)
    return {
        f"examples/{rank}/shared_rate": labelled(rows, rank).share(partial(share, rank))
        for rank in sheet.ranks
    }


EXAMPLES_METRIC = Metric(
    "examples",
    _example_metrics,
    {
        "examples/{rank}/shared_rate": Term(
            "Examples of the same {rank}", "The share of a photo's examples that have its label."
        )
    },
)
