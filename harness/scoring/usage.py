"""What it took to answer a sample, where that may be many calls."""

import numpy as np

from ..core import OUT_OF_TURNS
from ..stats.statistics import Mean, Statistic
from .metric import Metric
from .sheet import Sheet
from .terms import Term

_TERMS = {
    "usage/turns": Term("Turns", "How many replies of a model a sample takes, on average."),
    "usage/tool_calls": Term("Tool calls", "How many calls of tools a sample takes, on average."),
    "usage/cost_usd": Term("Cost a sample", "What its replies cost when bought, in US dollars."),
    "usage/out_of_turns_rate": Term("Out of turns", "The share that reach --max-turns unanswered."),
}


class _Amount(Mean):
    bounds = (0, np.inf)


def usage_metrics(sheet: Sheet) -> dict[str, Statistic]:
    def mean(column: str) -> Statistic:
        rows = sheet.where(lambda row: row.record.get(column) is not None)
        return _Amount([row.record[column] for row in rows], rows.clusters)

    ran_out = sheet.share(lambda row: OUT_OF_TURNS in (row.record.get("read_by") or ""))
    means = {f"usage/{column}": mean(column) for column in ("turns", "tool_calls", "cost_usd")}
    return means | {"usage/out_of_turns_rate": ran_out}


USAGE_METRIC = Metric(
    "usage",
    usage_metrics,
    _TERMS,
    overview=("usage/turns",),
    needs_record=True,
    lower_is_better=("usage/*",),
)
