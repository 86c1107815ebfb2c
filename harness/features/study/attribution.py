"""Split the change in a score between two periods into what the data did and what the model did."""

import math
from collections import defaultdict
from collections.abc import Hashable, Mapping, Sequence
from typing import Any, NamedTuple

from ...core import Sample, Scored, canonical_json
from ...scoring.comparison import Arm, photos_of
from ...scoring.marking import Marker
from ...scoring.metric import Scorer, measure
from ...scoring.sheet import Sheet
from ...stats.contrasts import Contrast, Effect
from ...stats.statistics import codes

_STEPS = {
    "total": (4, 0),
    "labels": (1, 0),
    "removals": (2, 1),
    "model": (3, 2),
    "additions": (4, 3),
}


class DriftTerms(NamedTuple):
    changes: dict[str, dict[str, Effect]]
    anchor: int
    samples: dict[str, list[Any]]
    sizes: dict[str, int]
    """How many of the anchor's samples each score rests on."""


def split_drift(
    old: Arm,
    new: Arm,
    metrics: Sequence[Scorer],
    marker: Marker,
    published: Mapping[str, float | None],
    only: str | None = None,
) -> DriftTerms:
    """Split each score's change between two runs into what the data and the model did.

    Walk from the old score to the new in four steps, so that the steps sum to the total.

    The anchor is the photos that both runs answered. `published` is what the old run last scored.
    `only` is the one score that is wanted.
    """
    old, new = ([row for row in arm if row.sample.variant is None] for arm in (old, new))
    today = _counterparts(old, new)
    kept = [row for row in old if row.sample.id in today]
    relabelled = [row._replace(sample=today.get(row.sample.id, row).sample) for row in old]
    then = [row._replace(sample=today[row.sample.id].sample) for row in kept]
    now = [today[row.sample.id] for row in kept]
    numbers: dict[str, int] = {}
    # A relabelled photo stays in one cluster throughout, or leaving that out would split it.
    stages = [(old, relabelled), (relabelled, relabelled), (then, then), (now, now), (new, new)]
    scores = [
        measure(metrics, Sheet(rows, codes((r.sample.cluster for r in of), numbers)), only or "")
        for rows, of in stages
    ]
    changes, wanted = {}, [only] if only else scores[-1]
    for name in (name for name in wanted if all(name in stage for stage in scores)):
        shown = published.get(name)
        scorer = (
            0 if shown is None or math.isnan(value := scores[0][name].value()) else value - shown
        )
        changes[name] = {
            term: Contrast([(1, scores[after][name], scores[before][name])]).effect(
                test=term == "model", offset=scorer if before == 0 else 0
            )
            for term, (after, before) in _STEPS.items()
        }
    anchored = {row.sample.id for row in now}
    changed = [c for pair in zip(then, now, strict=True) for c in _changes(*pair, marker)]
    samples: dict[str, list[Any]] = {
        "changed": changed,
        "fixed": _samples_with("fix", changed),
        "regressed": _samples_with("regression", changed),
        "relabelled": [
            b.sample.id for a, b in zip(kept, now, strict=True) if _label(a) != _label(b)
        ],
        "removed": [row.sample.id for row in old if row.sample.id not in today],
        "added": [row.sample.id for row in new if row.sample.id not in anchored],
    }
    samples["asked_differently"] = [
        b.sample.id for a, b in zip(kept, now, strict=True) if a.sample.inputs != b.sample.inputs
    ]
    return DriftTerms(changes, len(now), samples, {n: len(scores[3][n].clusters) for n in changes})


def _counterparts(old: Arm, new: Arm) -> dict[str, Scored]:
    """By old id. A photo that was renamed, or moved from Novel to Known, is found by content."""
    found: dict[str, Scored] = {}
    for key in (_by_name, _by_content):
        taken = {row.sample.id for row in found.values()}
        waiting: defaultdict[Hashable, list[Scored]] = defaultdict(list)
        for row in (row for row in new if row.sample.id not in taken):
            waiting[key(row.sample)].append(row)
        for row in old:
            if row.sample.id not in found and (matches := waiting.get(key(row.sample))):
                found[row.sample.id] = matches.pop(0)
    return found


def _by_name(sample: Sample) -> Hashable:
    return sample.id, photos_of(sample)


def _by_content(sample: Sample) -> Hashable:
    return sample.inputs.images, canonical_json(sample.inputs.fields.get("statement"))


def _label(row: Scored) -> tuple[str, dict[str, Any]]:
    return row.sample.split, row.sample.target


def _changes(then: Scored, now: Scored, marker: Marker) -> list[dict[str, Any]]:
    """Each field that differs. It is a fix if it became right, and a regression if it was."""
    if then.answer.fields == now.answer.fields:
        return []
    said = ([f.value or f.status for f in row.answer.fields.values()] for row in (then, now))
    marks = (marker(now.sample, row.answer).marks for row in (then, now))
    kinds = {
        name: "fix" if new.right else "regression"
        for name, old, new in zip(marker.fields, *marks, strict=True)
        if old.right != new.right
    }
    return [
        {"sample": now.sample.id, "field": name, "old": old, "new": new, "kind": kinds.get(name)}
        for name, old, new in zip(now.answer.fields, *said, strict=True)
        if old != new and not isinstance(new, bytes)
    ]


def _samples_with(kind: str, changed: Sequence[Mapping[str, Any]]) -> list[str]:
    return list(dict.fromkeys(change["sample"] for change in changed if change["kind"] == kind))
