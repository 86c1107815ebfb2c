"""Split the change in a score between two runs into changes in the data and in the model."""

import math
from collections import defaultdict
from collections.abc import Hashable, Mapping, Sequence
from typing import Any, Literal, NamedTuple, TypedDict

from ...core import Sample, Scored, canonical_json
from ...runs.documents import as_document
from ...scoring.comparison import Arm, photo_key, with_labels_of
from ...scoring.marking import Marker
from ...scoring.metric import Scorer, measure
from ...scoring.scored_samples import ScoredSamples
from ...stats.contrasts import Contrast, Effect
from ...stats.statistics import Statistic, codes

_TERMS = {
    "total": ("new", "old"),
    "labels": ("relabelled", "old"),
    "removals": ("shared_old", "relabelled"),
    "model": ("shared_new", "shared_old"),
    "additions": ("new", "shared_new"),
}
"""Each term of a change is the score at one stage minus the score at an earlier stage."""
ChangeKind = Literal["fix", "regression"]


class AnswerChange(TypedDict):
    """One `field` of a sample whose answer changed from `old` to `new`.

    `kind` is "fix" if the field became right, "regression" if it stopped being right, or else None.
    """

    sample: str
    field: str
    old: Any
    new: Any
    kind: ChangeKind | None


class DriftSamples(TypedDict):
    """The answers that `changed` between two runs, and the ids of the samples of each other kind.

    A sample is `asked_differently` if its photos, candidates, examples or context changed. It is
    `unanswered` if both runs have the sample, and at least one has no reply for it.
    """

    changed: list[AnswerChange]
    fixed: list[str]
    regressed: list[str]
    relabelled: list[str]
    removed: list[str]
    added: list[str]
    asked_differently: list[str]
    unanswered: list[str]


class DriftTerms(NamedTuple):
    """The change in each score between two runs, split into terms."""

    changes: dict[str, dict[str, Effect]]
    """By metric and then by term."""
    shared: int
    """How many samples both runs answered."""
    samples: DriftSamples
    sizes: dict[str, int]
    """By metric, how many of the shared samples it is computed from."""


def split_drift(
    old: Arm,
    new: Arm,
    metrics: Sequence[Scorer],
    marker: Marker,
    published: Mapping[str, float | None],
    only: str | None = None,
) -> DriftTerms:
    """Split the change in each score, or in `only` one, into four terms that sum to the total.

    Starting from the old run, each term makes one more change: take the new labels, drop the
    samples that the new run lacks, take the new answers, and add the samples that the old run
    lacked. `published` has the old run's scores as they were first reported. If today's scorer
    gives other values, that difference counts towards the labels term and the total.
    """
    old, new = ([row for row in arm if row.sample.variant is None] for arm in (old, new))
    counterpart = _counterparts(old, new)
    kept = [row for row in old if row.sample.id in counterpart]
    relabelled = [with_labels_of(counterpart.get(row.sample.id, row).sample, row) for row in old]
    shared_old = [with_labels_of(counterpart[row.sample.id].sample, row) for row in kept]
    shared_new = [counterpart[row.sample.id] for row in kept]
    cluster_numbers: dict[str, int] = {}

    def score(rows: Arm, clustered_as: Arm) -> dict[str, Statistic]:
        clusters = codes((row.sample.cluster for row in clustered_as), cluster_numbers)
        return measure(metrics, ScoredSamples(rows, clusters), only or "")

    stages = {
        # A relabelled sample has one cluster at every stage, so that the jackknife drops it in all.
        "old": score(old, relabelled),
        "relabelled": score(relabelled, relabelled),
        "shared_old": score(shared_old, shared_old),
        "shared_new": score(shared_new, shared_new),
        "new": score(new, new),
    }
    changes, sizes = {}, {}
    for name in [only] if only else list(stages["new"]):
        if all(name in scores for scores in stages.values()):
            by_stage = {stage: scores[name] for stage, scores in stages.items()}
            changes[name] = _terms(by_stage, published.get(name))
            sizes[name] = len(by_stage["shared_new"].clusters)
    changed = []
    for before, after in zip(shared_old, shared_new, strict=True):
        changed += _answer_changes(before, after, marker)
    pairs = list(zip(kept, shared_new, strict=True))
    shared_ids = {row.sample.id for row in shared_new}
    samples = DriftSamples(
        changed=changed,
        fixed=_samples_with("fix", changed),
        regressed=_samples_with("regression", changed),
        relabelled=[b.sample.id for a, b in pairs if _label(a) != _label(b)],
        removed=[row.sample.id for row in old if row.sample.id not in counterpart],
        added=[row.sample.id for row in new if row.sample.id not in shared_ids],
        asked_differently=[b.sample.id for a, b in pairs if a.sample.inputs != b.sample.inputs],
        unanswered=[],
    )
    return DriftTerms(changes, len(shared_new), samples, sizes)


def _terms(by_stage: Mapping[str, Statistic], published: float | None) -> dict[str, Effect]:
    """Estimate each term of one score's change. Only the model's term is tested."""
    scorer_change = 0.0
    if published is not None and not math.isnan(rescored := by_stage["old"].value()):
        scorer_change = rescored - published
    return {
        term: Contrast([(1, by_stage[after], by_stage[before])]).effect(
            test=term == "model", offset=scorer_change if before == "old" else 0
        )
        for term, (after, before) in _TERMS.items()
    }


def _counterparts(old: Arm, new: Arm) -> dict[str, Scored]:
    """Find the new run's row for each id of the old run that has one.

    A photo that was renamed, or that moved from the novel split to the known, is found by content.
    """
    found: dict[str, Scored] = {}
    for key in (_by_name, _by_content):
        taken = {row.sample.id for row in found.values()}
        unmatched: defaultdict[Hashable, list[Scored]] = defaultdict(list)
        for row in new:
            if row.sample.id not in taken:
                unmatched[key(row.sample)].append(row)
        for row in old:
            if row.sample.id not in found and (matches := unmatched.get(key(row.sample))):
                found[row.sample.id] = matches.pop(0)
    return found


def _by_name(sample: Sample) -> Hashable:
    return sample.id, photo_key(sample)


def _by_content(sample: Sample) -> Hashable:
    return sample.inputs.images, canonical_json(sample.inputs.fields.get("statement"))


def _label(row: Scored) -> tuple[str, dict[str, Any]]:
    return row.sample.split, row.sample.target


def _answer_changes(before: Scored, after: Scored, marker: Marker) -> list[AnswerChange]:
    """List the fields in which two answers to one sample differ."""
    if before.answer.fields == after.answer.fields:
        return []
    old_marks, new_marks = (marker(after.sample, row.answer).marks for row in (before, after))
    kinds: dict[str, ChangeKind] = {
        name: "fix" if new.right else "regression"
        for name, old, new in zip(marker.fields, old_marks, new_marks, strict=True)
        if old.right != new.right
    }
    old_values, new_values = (
        [field.value or field.status for field in row.answer.fields.values()]
        for row in (before, after)
    )
    return [
        AnswerChange(
            sample=after.sample.id,
            field=name,
            old=as_document(old, object),
            new=as_document(new, object),
            kind=kinds.get(name),
        )
        for name, old, new in zip(after.answer.fields, old_values, new_values, strict=True)
        if old != new and not isinstance(new, bytes)  # Bytes are an embedding.
    ]


def _samples_with(kind: ChangeKind, changed: Sequence[AnswerChange]) -> list[str]:
    return list(dict.fromkeys(change["sample"] for change in changed if change["kind"] == kind))
