"""Scores about the candidate list and the examples that a model was shown."""

from collections.abc import Collection
from functools import partial

from ..core import INVALID, Scored
from ..stats.statistics import Statistic
from ..taxa.lineage import EMPTY, names_in
from .metric import Metric
from .ranks import labelled, true_name
from .scored_samples import ScoredSamples
from .terms import Term


def outside_metric(species: Collection[str]) -> Metric:
    """The Metric that checks answers against this list of candidate species."""
    listed = set(species)

    def score(scored: ScoredSamples) -> dict[str, Statistic]:
        """How often a model names a species that is not among the `--candidates`.

        - `candidates/outside_rate`: among the answers that name a species, the share that name one
          that the list lacks.
        """
        named = scored.where(_species_named)
        outside = named.share(lambda row: not listed.issuperset(_species_named(row)))
        return {"candidates/outside_rate": outside}

    term = Term("Outside the candidates", "The share of the species named that the list lacks.")
    names = ("candidates/outside_rate",)
    return Metric("candidates", score, {names[0]: term}, overview=names, lower_is_better=names)


def _species_named(row: Scored) -> set[str]:
    return set(names_in(row.answer.fields.get("species", INVALID).value)) - {EMPTY}


OUTSIDE_METRIC = outside_metric(())
"""Stands for the metric where only its name and terms matter, which no list changes."""


def _example_metrics(scored: ScoredSamples) -> dict[str, Statistic]:
    """How closely the examples from `--examples-from` match the photos that they are shown with.

    - `examples/RANK/shared_rate`: the share of a photo's examples that have the photo's label at
      that rank, averaged over the labelled photos.
    """

    def share(rank: str, row: Scored) -> float:
        shown = [example.labels[rank] for example in row.sample.inputs.examples]
        return sum(map(shown.count, names_in(true_name(row, rank)))) / len(shown)

    rows = scored.where(lambda row: row.sample.inputs.examples)
    return {
        f"examples/{rank}/shared_rate": labelled(rows, rank).share(partial(share, rank))
        for rank in scored.ranks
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
