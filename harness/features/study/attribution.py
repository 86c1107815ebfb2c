"""Split the change in a score between two runs into changes in the data and in the model."""

import math
from collections import defaultdict
from collections.abc import Hashable, Mapping, Sequence, Set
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
    other_causes: dict[str, dict[str, float]]
    """By metric, how much of the total is due to labels, scorer, data and missing replies."""


def split_drift(
    old: Arm,
    new: Arm,
    metrics: Sequence[Scorer],
    marker: Marker,
    published: Mapping[str, float | None],
    unanswered: tuple[Sequence[Sample], Sequence[Sample]],
    only: str | None = None,
) -> DriftTerms:
    """Split the change in each score, or in `only` one, into four terms that sum to the total.

    Starting from the old run, each term makes one more change: take the new labels, drop the
    samples that the new run lacks, take the new answers, and add the samples that the old run
    lacked. `published` has the old run's scores as they were first reported. If today's scorer
    gives other values, that difference counts towards the labels term and the total.
    `unanswered` has the old run's samples that lack a reply, and then the new run's.
    """
    old, new = ([row for row in arm if row.sample.variant is None] for arm in (old, new))
    counterpart = counterpart_rows(old, new)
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
    shared_ids = {row.sample.id for row in shared_new}
    lost = _answered_only_here(old, counterpart.keys(), unanswered[1])
    gained = _answered_only_here(new, shared_ids, unanswered[0])
    # The samples that both runs' data holds, whether or not the other run answered them.
    in_both = shared_old + [row for row in old if row.sample.id in lost]
    stages["in_both_old"] = score(in_both, in_both) if lost else stages["shared_old"]
    in_both = shared_new + [row for row in new if row.sample.id in gained]
    stages["in_both_new"] = score(in_both, in_both) if gained else stages["shared_new"]
    changes, sizes, other_causes = {}, {}, {}
    for name in [only] if only else list(stages["new"]):
        if all(name in scores for scores in stages.values()):
            by_stage = {stage: scores[name] for stage, scores in stages.items()}
            scorer_change = _scorer_change(by_stage["old"], published.get(name))
            changes[name] = _terms(by_stage, scorer_change)
            sizes[name] = len(by_stage["shared_new"].clusters)
            other_causes[name] = _other_causes(by_stage, changes[name], scorer_change)
    changed = []
    for before, after in zip(shared_old, shared_new, strict=True):
        changed += _answer_changes(before, after, marker)
    pairs = list(zip(kept, shared_new, strict=True))
    by_neither = counterparts(*unanswered)
    samples = DriftSamples(
        changed=changed,
        fixed=_samples_with("fix", changed),
        regressed=_samples_with("regression", changed),
        relabelled=[b.sample.id for a, b in pairs if label_of(a.sample) != label_of(b.sample)],
        removed=_ids_besides(old, {*counterpart, *lost}),
        added=_ids_besides(new, shared_ids | gained),
        asked_differently=[b.sample.id for a, b in pairs if a.sample.inputs != b.sample.inputs],
        unanswered=sorted({*lost, *gained, *by_neither}),
    )
    return DriftTerms(changes, len(shared_new), samples, sizes, other_causes)


def _answered_only_here(arm: Arm, shared: Set[str], unanswered: Sequence[Sample]) -> set[str]:
    """The ids of the arm's samples that the other run has too, among its `unanswered` ones."""
    unshared = [row.sample for row in arm if row.sample.id not in shared]
    return set(counterparts(unshared, unanswered))


def _ids_besides(arm: Arm, excluded: Set[str]) -> list[str]:
    return [row.sample.id for row in arm if row.sample.id not in excluded]


def _scorer_change(old: Statistic, published: float | None) -> float:
    """Today's score of the old run, minus the score that was first reported for it."""
    if published is None or math.isnan(rescored := old.value()):
        return 0.0
    return rescored - published


def _other_causes(
    by_stage: Mapping[str, Statistic], terms: Mapping[str, Effect], scorer_change: float
) -> dict[str, float]:
    """Put the terms other than the model's down to their causes. An undefined part is left out."""
    labels, removals, additions = (
        math.nan if (value := terms[term].value) is None else value
        for term in ("labels", "removals", "additions")
    )
    missing = 0.0
    for after, before in (("shared_old", "in_both_old"), ("in_both_new", "shared_new")):
        if by_stage[after] is not by_stage[before]:
            missing += by_stage[after].value() - by_stage[before].value()
    causes = {
        "labels": labels - scorer_change,
        "scorer": scorer_change,
        "data": removals + additions - missing,
        "missing replies": missing,
    }
    return {cause: size for cause, size in causes.items() if not math.isnan(size)}


def _terms(by_stage: Mapping[str, Statistic], scorer_change: float) -> dict[str, Effect]:
    """Estimate each term of one score's change. Only the model's term is tested."""
    return {
        term: Contrast([(1, by_stage[after], by_stage[before])]).effect(
            test=term == "model", offset=scorer_change if before == "old" else 0
        )
        for term, (after, before) in _TERMS.items()
    }


def counterparts(old: Sequence[Sample], new: Sequence[Sample]) -> dict[str, Sample]:
    """Find the new sample for each id among the old samples that has one.

    A photo that was renamed, or that moved from the novel split to the known, is found by content.
    """
    found: dict[str, Sample] = {}
    for key in (_by_name, _by_content):
        taken = {sample.id for sample in found.values()}
        unmatched: defaultdict[Hashable, list[Sample]] = defaultdict(list)
        for sample in new:
            if sample.id not in taken:
                unmatched[key(sample)].append(sample)
        for sample in old:
            if sample.id not in found and (matches := unmatched.get(key(sample))):
                found[sample.id] = matches.pop(0)
    return found


def counterpart_rows(old: Arm, new: Arm) -> dict[str, Scored]:
    """Find the new run's row for each id of the old run that has one."""
    rows = {row.sample.id: row for row in new}
    found = counterparts([row.sample for row in old], [row.sample for row in new])
    return {id: rows[sample.id] for id, sample in found.items()}


def _by_name(sample: Sample) -> Hashable:
    return sample.id, photo_key(sample)


def _by_content(sample: Sample) -> Hashable:
    return sample.inputs.images, canonical_json(sample.inputs.fields.get("statement"))


def label_of(sample: Sample) -> tuple[str, dict[str, Any]]:
    return sample.split, sample.target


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
