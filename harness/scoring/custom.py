"""A user's own metric: a function from one sample's answer or record to a number."""

import dataclasses
import inspect
import math
from collections.abc import Callable
from functools import partial

import numpy as np

from ..core import InputError, Scored
from ..plugins import Plugin
from ..stats.official import Undefined
from ..stats.statistics import Mean, Share, Statistic
from ..taxa.lineage import read_labels
from ..taxa.ranks import ranks_among
from .metric import Metric
from .scored_samples import ScoredSamples
from .terms import Term

# Lower is better for a user's metric whose name has one of these endings. The manifests of stored
# runs rely on the list, so any change to it would silently reverse their rankings.
_ERROR_RATES = ("invalid", "other", "unlisted", "flip", "absent", "contradiction")
_LOWER_IS_BETTER = ("*error", "*fpr95", *(f"*{name}_rate" for name in _ERROR_RATES))


def custom_metric(plugin: Plugin) -> Metric:
    """A Metric for a user's function: its mean over the samples for which it is not None."""
    if len(plugin.parameters) not in (1, 2):
        raise InputError(
            f"the metric {plugin.name}: define it as {plugin.name}(labels, answer), or as "
            f"{plugin.name}(record)."
        )
    needs_record = len(plugin.parameters) == 1
    return _mean_of(plugin.name, meaning_of(plugin), partial(custom_value, plugin), needs_record)


def stored_metric(name: str, meaning: str) -> Metric:
    """A Metric for a user's function whose values are already stored in the run's records."""
    column = f"metric:{name}"
    mean = _mean_of(name, meaning, lambda row: row.record[column], needs_record=True)

    def score(scored: ScoredSamples) -> dict[str, Statistic]:
        if all(column in row.record for row in scored):
            return mean.score(scored)
        return {name: Undefined("it was not worked out for these answers; add it with --metric")}

    return dataclasses.replace(mean, score=score, overview=(name,))


def meaning_of(plugin: Plugin) -> str:
    """The first line of the function's docstring, which serves as the score's meaning."""
    return (inspect.getdoc(plugin.function) or "A metric of your own.").partition("\n")[0]


def custom_value(plugin: Plugin, row: Scored) -> float | None:
    """Call a user's function on one sample. A value that is not finite becomes None."""
    answer = {name: field.value for name, field in row.answer.fields.items()}
    labels = dict(row.sample.target)
    ranks = ranks_among(answer)
    if len(ranks) == len(answer) and "genus" in labels:
        # Normalise the labels as answers are normalised, so that the two can be compared.
        labels |= read_labels(labels, ranks)
    if len(plugin.parameters) == 1:
        value = plugin.function({**row.record, "labels": labels, "answer": answer})
    else:
        value = plugin.function(labels, answer)
    if value is None:
        return None
    number = float(value)
    return number if math.isfinite(number) else None


def _mean_of(
    name: str, meaning: str, value_of: Callable[[Scored], float | None], needs_record: bool
) -> Metric:
    def metric(scored: ScoredSamples) -> dict[str, Statistic]:
        try:
            values = np.array([value_of(row) for row in scored], float)
        except Exception as error:  # noqa: BLE001 (the user's code runs here, after the spending)
            return {name: Undefined(f"its function raised {error!r}")}
        kept = np.isfinite(values)
        is_share = ((values[kept] >= 0) & (values[kept] <= 1)).all()
        return {name: (Share if is_share else Mean)(values[kept], scored.clusters[kept])}

    terms = {name: Term(name.replace("_", " "), meaning)}
    return Metric(name, metric, terms, needs_record=needs_record, lower_is_better=_LOWER_IS_BETTER)
