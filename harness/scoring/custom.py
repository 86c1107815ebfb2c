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
from .sheet import Sheet
from .terms import Term

# Released manifests count on these endings to mean that lower is better, without saying so.
_FAULTY_RATES = ("invalid", "other", "unlisted", "flip", "absent", "contradiction")
_FAULTS = ("*error", "*fpr95", *(f"*{name}_rate" for name in _FAULTY_RATES))


def custom_metric(plugin: Plugin) -> Metric:
    """Make a Metric of a user's function: its mean over the samples where it is not None."""
    if len(plugin.parameters) not in (1, 2):
        raise InputError(
            f"the metric {plugin.name}: define it as {plugin.name}(labels, answer), or as "
            f"{plugin.name}(record)."
        )
    needs_record = len(plugin.parameters) == 1
    return _mean_of(plugin.name, meaning_of(plugin), partial(own_value, plugin), needs_record)


def added_metric(name: str, meaning: str) -> Metric:
    """One whose values were worked out before, and lie in the records."""
    column = f"metric:{name}"
    mean = _mean_of(name, meaning, lambda row: row.record[column], True)

    def score(sheet: Sheet) -> dict[str, Statistic]:
        if all(column in row.record for row in sheet):
            return mean.score(sheet)
        return {name: Undefined("it was not worked out for these answers; add it with --metric")}

    return dataclasses.replace(mean, score=score, overview=(name,))


def meaning_of(plugin: Plugin) -> str:
    return (inspect.getdoc(plugin.function) or "A metric of your own.").partition("\n")[0]


def own_value(plugin: Plugin, row: Scored) -> float | None:
    """What a user's function makes of one sample."""
    answer = {name: field.value for name, field in row.answer.fields.items()}
    labels = dict(row.sample.target)
    ranks = ranks_among(answer)
    if len(ranks) == len(answer) and "genus" in labels:  # Tidied as the answer is, to compare.
        labels |= read_labels(labels, ranks)
    if len(plugin.parameters) == 1:
        value = plugin.function({**row.record, "labels": labels, "answer": answer})
    else:
        value = plugin.function(labels, answer)
    return None if value is None or not math.isfinite(value := float(value)) else value


def _mean_of(
    name: str, meaning: str, value_of: Callable[[Scored], float | None], needs_record: bool
) -> Metric:
    def metric(sheet: Sheet) -> dict[str, Statistic]:
        try:
            values = np.array([value_of(row) for row in sheet], float)
        except Exception as error:  # noqa: BLE001 (the user's code runs here, after the spending)
            return {name: Undefined(f"its function raised {error!r}")}
        kept = np.isfinite(values)
        is_share = ((values[kept] >= 0) & (values[kept] <= 1)).all()
        return {name: (Share if is_share else Mean)(values[kept], sheet.clusters[kept])}

    terms = {name: Term(name.replace("_", " "), meaning)}
    return Metric(name, metric, terms, needs_record=needs_record, lower_is_better=_FAULTS)
