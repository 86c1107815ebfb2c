"""Measure how a run's score and answers hold up under each of its perturbations."""

from collections.abc import Sequence
from typing import TypedDict

from ..scoring.metric import measure
from ..scoring.perturbations import flip_rate, original_id
from ..scoring.scored_samples import ScoredSamples
from ..stats.contrasts import Contrast, Effect, holm
from ..stats.intervals import NO_ESTIMATE
from .documents import PairedChange, Score, change_document, score_document
from .run import Run
from .short_caveats import UNREAD, caveats_of, statuses_of

REPEAT = "repeat"


class Consistency(TypedDict):
    """What one `perturbation` does to a run, on the samples answered both with and without it.

    `plain` and `score` are the `metric` without and with it, and `change` is their difference.
    `flip_rate` is the share of answers whose `field` changed, and `beyond_repeat` is that minus the
    flip rate of a plain repeat. Each p is corrected for the run's number of perturbations.

    Of the perturbed `samples`, `missing` have no reply and `unread` have one without an answer.
    `caveats` are those of the run.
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
    samples: int
    missing: int
    unread: int
    caveats: list[str]


def consistency_of(run: Run, answered: ScoredSamples, metric: str) -> list[Consistency]:
    """Test each of a run's perturbations, even one without replies. The plain repeat is first."""
    names = sorted(run.spec.perturbations, key=lambda name: name != REPEAT)
    if not (names and answered.unperturbed.rows):
        return []
    task, plain, caveats = run.task.with_usable_metrics, answered.unperturbed, caveats_of(run)
    variants, field = answered.by(lambda row: row.sample.variant), _field_of(metric, plain)
    found, changes, excesses = [], [], []
    for name in names:
        statuses, change, excess = statuses_of(run, name), Effect(None), Effect(None)
        one = Consistency(
            perturbation=name,
            metric=metric,
            title=task.explain(metric).title,
            field=field,
            plain=score_document(NO_ESTIMATE),
            score=score_document(NO_ESTIMATE),
            change=change_document(change),
            flip_rate=None,
            beyond_repeat=None,
            samples=statuses.total(),
            missing=statuses["failed"],
            unread=sum(statuses[status] for status in UNREAD),
            caveats=caveats,
        )
        before, after = plain.matched(variants.get(name, ScoredSamples([])), original_id)
        if before.rows:
            old, new = (measure(task.scorers, side, metric).get(metric) for side in (before, after))
            if old and new:
                one["plain"], one["score"] = (score_document(s.estimate()) for s in (old, new))
                change = Contrast([(1, new, old)]).effect(test=True)
            if field:
                one["flip_rate"] = score_document(flip_rate(before, after, field).estimate())
            if field and name != REPEAT and REPEAT in variants:
                excess = _beyond_repeat(before, after, variants[REPEAT], field)
        found.append(one)
        changes.append(change)
        excesses.append(excess)
    for one, change, excess in zip(found, holm(changes), holm(excesses), strict=True):
        one["change"] = change_document(change)
        one["beyond_repeat"] = None if excess.value is None else change_document(excess)
    return found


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
