"""The turns, tool calls and money that a sample takes, when it may take many calls."""

import numpy as np

from ..core import OUT_OF_TURNS
from ..stats.statistics import Mean, Statistic
from .metric import Metric
from .scored_samples import ScoredSamples
from .terms import Term

_TERMS = {
    "usage/turns": Term("Turns", "How many replies of a model a sample takes, on average."),
    "usage/tool_calls": Term("Tool calls", "How many calls of tools a sample takes, on average."),
    "usage/cost_usd": Term("Cost a sample", "What its replies cost when bought, in US dollars."),
    "usage/out_of_turns_rate": Term("Out of turns", "The share that reach --max-turns unanswered."),
}


class _NonNegativeMean(Mean):
    bounds = (0, np.inf)


def usage_metrics(scored: ScoredSamples) -> dict[str, Statistic]:
    """What it takes to answer a sample, with tools or a strategy of your own.

    - `usage/turns`: the mean number of replies from a model for each sample.
    - `usage/tool_calls`: the mean number of tool calls for each sample.
    - `usage/cost_usd`: the mean cost of a sample's replies when they were bought, in US dollars.
      Samples of unknown cost are left out.
    - `usage/out_of_turns_rate`: the share of samples that reach `--max-turns` without an answer.
    """

    def mean(column: str) -> Statistic:
        rows = scored.where(lambda row: row.record.get(column) is not None)
        return _NonNegativeMean([row.record[column] for row in rows], rows.clusters)

    ran_out = scored.share(lambda row: OUT_OF_TURNS in (row.record.get("read_by") or ""))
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
