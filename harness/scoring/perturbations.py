"""Scores under perturbations, and the title and direction of any score by its name."""

import re
from collections.abc import Iterable, Sequence
from fnmatch import fnmatchcase

from ..core import Scored
from ..stats.statistics import Change, Share, Statistic
from .empty_photos import EMPTY_TERMS
from .metric import Metric, Scorer, measure
from .scored_samples import ScoredSamples
from .terms import Term, look_up


def all_scores(
    metrics: Sequence[Scorer], scored: ScoredSamples, until: str = ""
) -> dict[str, Statistic]:
    """The scores of the unperturbed samples, and under `perturb/` those of each perturbation.

    A perturbation is scored on the samples that have an answer both with and without it.

    - `perturb/NAME/SCORE`: any of the task's scores under the perturbation.
    - `perturb/NAME/change/SCORE`: that score minus the unperturbed one, with a paired interval.
    - `perturb/NAME/FIELD/flip_rate`: the share of answers that changed. `FIELD` is a field of the
      answer, such as a rank.
    - `perturb/NAME/FIELD/kappa`: Cohen's kappa between the two sets of answers. It is 0 for a model
      that always says the same.

    If `until` names a score, those that come after it may be skipped.
    """
    plain = scored.unperturbed
    scores = measure(metrics, plain, until)
    if until in scores or plain is scored:
        return scores
    for variant, rows in scored.by(lambda row: row.sample.variant).items():
        before, after = plain.matched(rows, original_id)
        old, new = measure(metrics, before), measure(metrics, after)
        changes = {f"change/{name}": Change(new[name], old[name]) for name in new if name in old}
        for name, score in (new | changes | _stability(before, after)).items():
            scores[f"perturb/{variant}/{name}"] = score
    return scores


def _stability(before: ScoredSamples, after: ScoredSamples) -> dict[str, Statistic]:
    """The flip rate and kappa of each field of the answer, between two aligned tables."""
    if not before.rows:
        return {}
    scores: dict[str, Statistic] = {}
    for name, field in before.rows[0].answer.fields.items():
        if not isinstance(field.value, bytes):  # An embedding has no flip rate.
            old, new = ([_status_and_value(row, name) for row in side] for side in (before, after))
            scores[f"{name}/flip_rate"] = flip_rate(before, after, name)
            scores[f"{name}/kappa"] = before.kappa(old, new)
    return scores


def flip_rate(before: ScoredSamples, after: ScoredSamples, field: str) -> Share:
    """The share of the rows of two aligned tables in which a field of the answer differs."""
    pairs = zip(before, after, strict=True)
    flips = [_status_and_value(old, field) != _status_and_value(new, field) for old, new in pairs]
    return Share(flips, before.clusters)


def original_id(row: Scored) -> str:
    """Give the id of a row's sample or, if that is a perturbed copy, of its original."""
    return row.sample.parent or row.sample.id


def _status_and_value(row: Scored, name: str) -> tuple[str, object]:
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
    """The title and meaning of any score. A score that no metric declares is titled by its name."""
    if found := re.fullmatch("perturb/([^/]+)/(change/)?(.+)", name):
        variant, is_change, plain = found.groups()
        title, meaning = _declared(metrics, plain) or look_up(_STABILITY, plain) or Term(plain, "")
        return Term(f"{title}, {'change ' if is_change else ''}under {variant}", meaning)
    return _declared(metrics, name) or Term(name, "")


def _declared(metrics: Sequence[Metric], name: str) -> Term | None:
    return next(filter(None, (look_up(metric.terms, name) for metric in metrics)), None)


def is_additive(metrics: Sequence[Metric], name: str) -> bool:
    """Whether each sample counts the same in a score, whichever others are scored with it."""
    if name in EMPTY_TERMS:  # These scores exist only if some sample is empty.
        return False
    declaring = [metric for metric in metrics if look_up(metric.terms, name)]
    return bool(declaring) and all(metric.is_additive for metric in declaring)


def oriented_score(
    metrics: Sequence[Metric], also_lower: Sequence[str], name: str, value: float
) -> float:
    """A score's value, with its sign changed if need be so that higher is better.

    `also_lower` names further scores for which lower is better. A score keeps its direction under a
    perturbation.
    """
    plain = re.sub("^perturb/[^/]+/(change/)?", "", name)

    def is_among(patterns: Iterable[str]) -> bool:
        return any(fnmatchcase(plain, pattern) for pattern in patterns)

    if any(is_among(metric.zero_is_best) for metric in metrics):
        return -abs(value)
    lower = ["*/flip_rate", *(pattern for metric in metrics for pattern in metric.lower_is_better)]
    return -value if is_among(lower) or {name, plain} & set(also_lower) else value
