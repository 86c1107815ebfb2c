"""Every score again under each perturbation, how far it moved, and how often answers flipped."""

import re
from collections.abc import Iterable, Sequence
from fnmatch import fnmatchcase

from ..core import Scored
from ..stats.statistics import Change, Share, Statistic
from .metric import Metric, Scorer, measure
from .sheet import Sheet
from .terms import Term, look_up


def all_scores(metrics: Sequence[Scorer], sheet: Sheet, until: str = "") -> dict[str, Statistic]:
    """The scores of the unperturbed samples, and under `perturb/` those of each perturbation.

    `until` is the last that is needed.
    """
    plain = sheet.unperturbed
    scores = measure(metrics, plain, until)
    if until in scores or plain is sheet:
        return scores
    for variant, rows in sheet.by(lambda row: row.sample.variant).items():
        before, after = plain.matched(rows, lambda row: row.sample.parent or row.sample.id)
        old, new = measure(metrics, before), measure(metrics, after)
        changes = {f"change/{name}": Change(new[name], old[name]) for name in new if name in old}
        for name, score in (new | changes | _stability(before, after)).items():
            scores[f"perturb/{variant}/{name}"] = score
    return scores


def _stability(before: Sheet, after: Sheet) -> dict[str, Statistic]:
    scores: dict[str, Statistic] = {}
    for name, field in before.rows[0].answer.fields.items() if before.rows else ():
        if not isinstance(field.value, bytes):  # An embedding is no answer that could flip.
            old, new = ([_said(row, name) for row in sheet] for sheet in (before, after))
            flips = [a != b for a, b in zip(old, new, strict=True)]
            scores[f"{name}/flip_rate"] = Share(flips, before.clusters)
            scores[f"{name}/kappa"] = before.kappa(old, new)
    return scores


def _said(row: Scored, name: str) -> tuple[str, object]:
    field = row.answer.fields[name]
    return field.status, field.value


_STABILITY = {
    "{field}/flip_rate": Term(
        "{field} flip rate", "The share of answers that differ from the unperturbed ones."
    ),
    "{field}/kappa": Term(
        "{field} kappa", "Agreement with the unperturbed answers beyond chance. Blind is 0."
    ),
}


def explain(metrics: Sequence[Metric], name: str) -> Term:
    """A score's title and meaning, under a perturbation too. One undeclared goes by its name."""
    if found := re.fullmatch("perturb/([^/]+)/(change/)?(.+)", name):
        variant, is_change, plain = found.groups()
        title, meaning = _declared(metrics, plain) or look_up(_STABILITY, plain) or Term(plain, "")
        return Term(f"{title}, {'change ' if is_change else ''}under {variant}", meaning)
    return _declared(metrics, name) or Term(name, "")


def _declared(metrics: Sequence[Metric], name: str) -> Term | None:
    return next(filter(None, (look_up(metric.terms, name) for metric in metrics)), None)


def merit(metrics: Sequence[Metric], also_lower: Sequence[str], name: str, value: float) -> float:
    """A score turned so that higher is better. It keeps its direction under a perturbation."""
    plain = re.sub("^perturb/[^/]+/(change/)?", "", name)

    def is_among(patterns: Iterable[str]) -> bool:
        return any(fnmatchcase(plain, pattern) for pattern in patterns)

    if any(is_among(metric.zero_is_best) for metric in metrics):
        return -abs(value)
    lower = ["*/flip_rate", *(pattern for metric in metrics for pattern in metric.lower_is_better)]
    return -value if is_among(lower) or {name, plain} & set(also_lower) else value
