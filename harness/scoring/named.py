"""What can be said of answers that have no labels to be checked against."""

from ..stats.statistics import Statistic
from .metric import Metric
from .sheet import Sheet
from .terms import Term


def named_metrics(sheet: Sheet) -> dict[str, Statistic]:
    named = sheet.share(lambda row: any(field.value for field in row.answer.fields.values()))
    return {"named_rate": named}


NAMED_METRIC = Metric(
    "named",
    named_metrics,
    {"named_rate": Term("Named", "The share of photos that get a name, right or wrong.")},
)
PARTS = [NAMED_METRIC]
