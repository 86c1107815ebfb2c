"""A user's own metric: a function from one sample's labels and answer to a number."""

import inspect
import math

import numpy as np

from ..core import InputError, Scored
from ..plugins import Plugin
from ..stats.official import Undefined
from ..stats.statistics import Mean, Share, Statistic
from ..taxa.lineage import read_lineage
from ..taxa.ranks import RANKS
from .metric import Metric
from .sheet import Sheet
from .terms import Term

# Released manifests count on these endings to mean that lower is better, without saying so.
_FAULTY_RATES = ("invalid", "other", "unlisted", "flip", "absent", "contradiction")
_FAULTS = ("*error", "*fpr95", *(f"*{name}_rate" for name in _FAULTY_RATES))


def custom_metric(plugin: Plugin) -> Metric:
    """Make a Metric of a user's function: its mean over the samples where it is not None."""
    where = f"the metric {plugin.name}"
    if len(plugin.parameters) != 2:
        raise InputError(f"{where}: define it as {plugin.name}(labels, answer).")

    def value_of(row: Scored) -> float:
        answer = {name: field.value for name, field in row.answer.fields.items()}
        labels = row.sample.target
        if answer.keys() == set(RANKS):  # Tidied as the answer is, so that the two compare.
            labels = labels | {rank: field.value for rank, field in read_lineage(labels).items()}
        value = plugin.function(dict(labels), answer)
        return math.nan if value is None else float(value)

    def metric(sheet: Sheet) -> dict[str, Statistic]:
        try:
            values = np.array([value_of(row) for row in sheet])
        except Exception as error:  # noqa: BLE001 (the user's code runs here, after the spending)
            return {plugin.name: Undefined(f"its function raised {error!r}")}
        kept = np.isfinite(values)
        is_share = ((values[kept] >= 0) & (values[kept] <= 1)).all()
        return {plugin.name: (Share if is_share else Mean)(values[kept], sheet.clusters[kept])}

    meaning = (inspect.getdoc(plugin.function) or "A metric of your own.").partition("\n")[0]
    terms = {plugin.name: Term(plugin.name.replace("_", " "), meaning)}
    return Metric(plugin.name, metric, terms, lower_is_better=_FAULTS)
