"""Measure how a run's score and answers hold up under each of its perturbations."""

from collections.abc import Sequence
from typing import TypedDict

from ..catalog.task import Task
from ..scoring.metric import measure
from ..scoring.perturbations import flip_rate, original_id
from ..scoring.scored_samples import ScoredSamples
from ..stats.contrasts import Contrast, Effect, holm
from .documents import PairedChange, Score, change_document, score_document

REPEAT = "repeat"


class Consistency(TypedDict):
    """What one `perturbation` does to a run, on the samples answered both with and without it.

    `plain` and `score` are the `metric` without and with it, and `change` is their difference.
    `flip_rate` is the share of answers whose `field` changed, and `beyond_repeat` is that minus the
    flip rate of a plain repeat. Each p is corrected for the run's number of perturbations.
    """

    perturbation: str
    metric: str
    title: str
    field: str | None
    plain: Score
    score: Score
    change: PairedChange
    flip_rate: Score | None
    beyond_repeat: PairedChange | None


def consistency_of(task: Task, answered: ScoredSamples, metric: str) -> list[Consistency]:
    """Test each perturbation among a run's answered samples. The plain repeat comes first."""
    variants, plain = answered.by(lambda row: row.sample.variant), answered.unperturbed
    if not (variants and plain.rows):
        return []
    found, changes, excesses = [], [], []
    field, repeat = _field_of(metric, plain), variants.get(REPEAT)
    for name in sorted(variants, key=lambda name: name != REPEAT):
        before, after = plain.matched(variants[name], original_id)
        old, new = (measure(task.scorers, side, metric).get(metric) for side in (before, after))
        if not (old and new and before.rows):
            continue
        changes.append(Contrast([(1, new, old)]).effect(test=True))
        excesses.append(Effect(None))
        if field and repeat and name != REPEAT:
            excesses[-1] = _beyond_repeat(before, after, repeat, field)
        flips = score_document(flip_rate(before, after, field).estimate()) if field else None
        found.append((name, score_document(old.estimate()), score_document(new.estimate()), flips))
    return [
        Consistency(
            perturbation=name,
            metric=metric,
            title=task.explain(metric).title,
            field=field,
            plain=old_score,
            score=new_score,
            change=change_document(change),
            flip_rate=flips,
            beyond_repeat=None if excess.value is None else change_document(excess),
        )
        for (name, old_score, new_score, flips), change, excess in zip(
            found, holm(changes), holm(excesses), strict=True
        )
    ]


def _field_of(metric: str, answered: ScoredSamples) -> str | None:
    """Choose the field whose flips are counted: the metric's rank, or else the answer's last."""
    fields = answered.rows[0].answer.fields
    comparable: Sequence[str] = [n for n, one in fields.items() if not isinstance(one.value, bytes)]
    named = [name for name in comparable if name in metric.split("/")]
    return next(reversed(named or comparable), None)


def _beyond_repeat(
    before: ScoredSamples, after: ScoredSamples, repeat: ScoredSamples, field: str
) -> Effect:
    """Test a perturbation's flip rate against the repeat's, on the samples that have all three."""
    after, repeat = after.matched(repeat, original_id)
    after, before = after.matched(before, original_id)
    if not before.rows:
        return Effect(None)
    flips, by_chance = flip_rate(before, after, field), flip_rate(before, repeat, field)
    return Contrast([(1, flips, by_chance)]).effect(test=True)
