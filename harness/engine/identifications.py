"""The sheet of identifications: a row for each photo, in Darwin Core's terms."""

from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import Any

from ..analysis.marking import OUTCOMES
from ..analysis.verdicts import Verdict, verdict_on
from ..datasets.dataset import Item
from ..exports.identified import AS_WRITTEN, BETWEEN_NAMES, BETWEEN_RANKS, PHOTO_FOLDER, STANDING
from ..files.tables import column_key
from ..runs.tables import stored_answer
from ..taxa.lineage import EMPTY
from ..taxa.ranks import ALL_RANKS
from .stored import StoredRun
from .thresholds import Thresholds

Cells = dict[str, Any]


def identifications(
    run: StoredRun, items: Sequence[Item], thresholds: Thresholds | None, photo_folder: str
) -> list[Cells]:
    """Photos that were sent together share an answer. Every row has the same columns."""
    answers = _answers(run, _cuts(thresholds))
    together = {
        i.specimen: answers[i.id] for i in items if i.id in answers and run.task.manifest.views
    }
    headings = list(dict.fromkeys(heading for item in items for heading in item.columns))
    rows = []
    for item in items:
        if answer := answers.get(item.id) or together.get(item.specimen):
            rows.append({"file": item.id, **answer, PHOTO_FOLDER: photo_folder})
    own = _carried_as(headings, rows[0])
    columns = {item.id: item.columns for item in items}
    return [row | {own[h]: columns[row["file"]].get(h, "") for h in headings} for row in rows]


def _carried_as(headings: Sequence[str], ours: Cells) -> dict[str, str]:
    """A column of the user's gets own_ in front where it could be taken for one of the sheet's."""
    taken, carried = {column_key(name) for name in (*ours, *ALL_RANKS, "label")}, {}
    for heading in headings:
        name = heading
        while column_key(name.removeprefix("dwc:")) in taken:
            name = f"own_{name}"
        taken.add(column_key(name))
        carried[heading] = name
    return carried


def _cuts(found: Thresholds | None) -> dict[str, float]:
    if not found:
        return {}
    cuts = found["sheet"]["thresholds"] | {
        EMPTY: found["empty"]["threshold"] if found["empty"] else None
    }
    return {name: cut for name, cut in cuts.items() if cut is not None}


def _answers(run: StoredRun, cuts: Mapping[str, float]) -> dict[str, Cells]:
    marker, date = run.task.marker, datetime.fromisoformat(run.info.created).date().isoformat()
    answers = {}
    for sample, record, marked in zip(run.samples, run.records, run.marked, strict=True):
        if not sample.is_tested:
            continue
        verdict = verdict_on(stored_answer(record, marker.fields), marked, marker.fields, cuts)
        names = _class_cells(verdict) if marker.by_class else _rank_cells(verdict, marker.fields)
        as_written = names.pop(AS_WRITTEN)
        trouble = (
            "The model names nothing."
            if record["status"] == "answered"
            else OUTCOMES[marked.outcome]
        )
        answers[sample.id] = names | {
            "confidence": verdict.confidence,
            "needs_review": "false" if verdict.standing == "accepted" else "true",
            STANDING: verdict.standing,
            "occurrenceStatus": _occurrence_status(verdict),
            "verbatimIdentification": BETWEEN_NAMES.join(verdict.said),
            "identificationRemarks": "" if verdict.said else record["error"] or trouble,
            "identifiedBy": run.spec.model,
            "dateIdentified": date,
            AS_WRITTEN: as_written,
        }
    return answers


def _occurrence_status(verdict: Verdict) -> str:
    if verdict.is_empty:
        return "absent"
    return "present" if verdict.names else ""


def _class_cells(verdict: Verdict) -> Cells:
    label = BETWEEN_NAMES.join(verdict.names.get("class", ()))
    return {"label": label, "scientificName": "", "taxonRank": "", AS_WRITTEN: label}


def _rank_cells(verdict: Verdict, ranks: Sequence[str]) -> Cells:
    named = {
        r: BETWEEN_NAMES.join(names) for r, names in verdict.names.items() if not verdict.is_empty
    }
    finest = next(reversed(named), "")
    return {
        **{rank: named.get(rank, "") for rank in ranks},
        "scientificName": named.get(finest, ""),
        "taxonRank": finest,
        AS_WRITTEN: EMPTY if verdict.is_empty else BETWEEN_RANKS.join(named.values()),
    }
