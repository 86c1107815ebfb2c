"""The metric for answers that have no labels to be checked against."""

from ..stats.statistics import Statistic
from .metric import Metric
from .scored_samples import ScoredSamples
from .terms import Term


def named_metrics(scored: ScoredSamples) -> dict[str, Statistic]:
    """How often a model gives a name, for photos without labels.

    - `named_rate`: the share of samples whose answer holds a name at any rank, right or wrong.
    """
    named = scored.share(lambda row: any(field.value for field in row.answer.fields.values()))
    return {"named_rate": named}


NAMED_METRIC = Metric(
    "named",
    named_metrics,
    {"named_rate": Term("Named", "The share of photos that get a name, right or wrong.")},
)
PARTS = [NAMED_METRIC]
