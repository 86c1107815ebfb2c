"""Follow one model and set-up from period to period, and say whether the model has changed."""

from collections.abc import Sequence

from ...core import canonical_json, counted
from ...runs.documents import change_document
from ...runs.run import Run, arms_of
from ...runs.run_settings import settings_of
from ...scoring.comparison import SIGNIFICANCE
from ...stats.formatting import tested_text
from .attribution import DriftTerms, split_drift


def series_of(runs: Sequence[Run]) -> list[list[Run]]:
    """Group the runs that differ only in period and data. A series has each period's latest run.

    Where one period has runs on several data sets, each of those is a series of its own.
    """
    groups: dict[bytes, list[Run]] = {}
    for run in sorted(runs, key=lambda run: (run.period, run.info.created)):
        setup = settings_of(run) | {"period": None, "source": None}
        groups.setdefault(canonical_json(setup), []).append(run)
    series: list[list[Run]] = []
    for group in groups.values():
        periods_and_sources = {(run.period, run.spec.data.source) for run in group}
        by_source = len(periods_and_sources) > len({run.period for run in group})
        latest: dict[str, dict[str, Run]] = {}
        for run in group:
            latest.setdefault(run.spec.data.source if by_source else "", {})[run.period] = run
        series += [list(by_period.values()) for by_period in latest.values()]
    return series


def drift_between(old: Run, new: Run, only: str | None = None) -> DriftTerms:
    """Split the change in every score, or in `only` one, which is quicker."""
    stored = old.folder.read_scores()
    published = (stored.published or stored.values()) if stored else {}
    (before, after), scorers = arms_of([old, new], replay=not only)
    return split_drift(before, after, scorers, new.task.marker, published, only)


def drift_conclusion(found: DriftTerms, new: Run, metric: str) -> str:
    """Say in sentences whether the model got better or worse on the samples of both runs."""
    title, terms = new.task.explain(metric).title, found.changes.get(metric)
    if not terms or (change := terms["model"].value) is None:
        return f"{title} is undefined on the samples that both runs answered."
    p, now = terms["model"].p, new.value(metric) or 0
    if p is None:
        text = "There are too few clusters to test for a change"
    elif p >= SIGNIFICANCE:
        text = "No clear change in the model"
    elif new.task.oriented_score(metric, now) > new.task.oriented_score(metric, now - change):
        text = "The model improved"
    else:
        text = "The model regressed"
    figure = tested_text(change_document(terms["model"]))
    text += f": {title} {figure}, on {counted(found.sizes[metric], 'sample')} of both runs."
    fixed, regressed = len(found.samples["fixed"]), len(found.samples["regressed"])
    text += (
        f" In any part of their answer, {fixed:,} samples were fixed and {regressed:,} regressed."
    )
    total = terms["total"].value
    if total is not None and abs(total - change) >= 0.0005:
        text += f" Changes in the data, the scorer or the synonyms add {total - change:+.3f}."
    return text
