"""Build the rows of an identification sheet: one for each file, with Darwin Core headings."""

import os
import re
from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime
from pathlib import Path
from typing import Any

from ...core import clean_text
from ...datasets.dataset import Item, SheetFile
from ...exports.identification_sheet import (
    ANSWER_COLUMNS,
    BETWEEN_NAMES,
    BETWEEN_RANKS,
    HEADINGS,
    HELD_BACK,
    NOT_LISTED,
    PHOTO_FOLDER,
    PREVIOUS,
    REMARKS,
    STATUS,
    VERBATIM,
    WRITTEN_AS,
)
from ...exports.roles import further_species
from ...exports.stamps import Stamp
from ...files.tables import column_key
from ...parsing.lineage_format import mentions_empty
from ...parsing.verbatim import as_written, without_confidence
from ...runs.run import Run
from ...scoring.marking import OUTCOMES, Marked
from ...storage.tables import stored_answer
from ...taxa.lineage import EMPTY
from .decisions import Decision, decide
from .thresholds import Thresholds

SheetRow = dict[str, Any]
_NAME_HEADING = re.compile("species|genus|family|order|name|label|taxon")


def identifications(
    run: Run,
    files: Sequence[SheetFile],
    items: Sequence[Item],
    thresholds: Thresholds | None,
    root: Path,
    sheet: Path,
) -> list[SheetRow]:
    """Build a row for each file. Photos that were sent in one request share its answer."""
    answers, marker = _cells_by_sample(run, _thresholds_by_name(thresholds)), run.task.marker
    if run.task.manifest.views:
        by_specimen = {item.specimen: answers[item.id] for item in items if item.id in answers}
        for item in items:
            if item.specimen in by_specimen:
                answers.setdefault(item.id, by_specimen[item.specimen])
    hashes = {s.id: s.inputs.images[0].sha256 for s in run.samples if s.inputs.images}
    name_columns = ["label"] if marker.by_class else marker.fields
    blank = dict.fromkeys([*name_columns, *ANSWER_COLUMNS], "")
    headings = own_headings(files)
    photo_folder = _relative_path(root, sheet.resolve().parent)
    rows = []
    for file in files:
        answer = blank | (answers.get(file.name) or _cells_for_unsent(file))
        event = {"eventDate": file.time, "eventID": file.event}
        own = {name: file.columns.get(heading, "") for heading, name in headings.items()}
        others = {REMARKS: answer[REMARKS], **event, **own}
        stamp = Stamp.of(answer, hashes.get(file.name, ""), others)
        link = link_to(file.name, photo_folder) if file.path or "://" in file.name else ""
        place = {"link": link, PHOTO_FOLDER: photo_folder, WRITTEN_AS: stamp.as_cell()}
        rows.append({"file": file.name, **answer, **event, **place, **own})
    return rows


def own_headings(files: Iterable[SheetFile]) -> dict[str, str]:
    """The heading that each column of the user's table gets in the identification sheet.

    A heading gets the prefix own_ if it could be mistaken for one of the sheet's own columns, or
    for a further species, as Species2 could.
    """
    taken, headings = {*map(column_key, (*HEADINGS, "identificationQualifier"))}, {}
    for heading in dict.fromkeys(heading for file in files for heading in file.columns):
        stem, _ = further_species(heading) or ("", "")
        name = f"own_{heading}" if _NAME_HEADING.search(stem) else heading
        while column_key(name.removeprefix("dwc:")) in taken:
            name = f"own_{name}"
        taken.add(column_key(name))
        headings[heading] = name
    return headings


def _relative_path(path: Path, start: Path) -> str:
    try:
        return clean_text(Path(os.path.relpath(path, start)).as_posix())
    except ValueError:  # On Windows, no relative path leads to another drive.
        return clean_text(path.as_posix())


def name_cells(names: Mapping[str, Sequence[str]]) -> SheetRow:
    """A row's cells for names that are given by rank, or for classes given under "label"."""
    cells = {rank: BETWEEN_NAMES.join(some) for rank, some in names.items() if some}
    if "label" in names:
        return cells
    finest = next(reversed(cells), "")
    return {**cells, "scientificName": cells.get(finest, ""), "taxonRank": finest}


def link_to(name: str, photo_folder: str) -> str:
    """A file's path relative to the sheet, or its URL."""
    if "://" in name:
        return name.partition("#")[0]
    return name if photo_folder == "." else f"{photo_folder}/{name}"


def _thresholds_by_name(found: Thresholds | None) -> dict[str, float]:
    if not found:
        return {}
    thresholds = dict(found["sheet"]["thresholds"])
    if found["empty"]:
        thresholds[EMPTY] = found["empty"]["threshold"]
    return {name: threshold for name, threshold in thresholds.items() if threshold is not None}


def _cells_for_unsent(file: SheetFile) -> SheetRow:
    if file.is_held_back:
        status, why = HELD_BACK, "It is marked as not to be sent."
    else:
        status, why = "no name", "Video, RAW and sound files are not sent."
    return {"needs_review": "true", STATUS: status, REMARKS: why}


def _cells_by_sample(run: Run, thresholds: Mapping[str, float]) -> dict[str, SheetRow]:
    date = datetime.fromisoformat(run.info.created).date().isoformat()
    author = {"identifiedBy": run.spec.model, "dateIdentified": date}
    each = zip(run.samples, run.records, run.marked, strict=True)
    return {
        s.id: _cells_for_answer(run, record, marked, thresholds) | author
        for s, record, marked in each
        if s.is_tested
    }


def _cells_for_answer(
    run: Run, record: Mapping[str, Any], marked: Marked, thresholds: Mapping[str, float]
) -> SheetRow:
    marker, reply = run.task.marker, record["reply"] or ""
    answer = stored_answer(record, marker.fields)
    decision = decide(answer, marked, marker.fields, thresholds)
    if not decision.is_empty and mentions_empty(reply):
        # If the prompt does not offer Empty, the model may call a photo empty and still give a
        # name. No threshold is applied to such a reply.
        decision = decide(answer, marked, marker.fields, {})
        decision = decision._replace(is_empty=not (decision.names or marker.by_class))
    names: Mapping[str, Sequence[str]]
    if marker.by_class:
        classes = map(_without_note, decision.names.get("class", ()))
        said = [name for name in classes if name]
        names = {"label": said}
    elif decision.is_empty:
        said, names = [EMPTY], {}
    else:
        said, names = _finest_as_written(marker.fields, marked, reply), decision.names
    problem = (
        "The model names nothing." if record["status"] == "answered" else OUTCOMES[marked.outcome]
    )
    lineage = BETWEEN_RANKS.join(BETWEEN_NAMES.join(some) for some in names.values() if some)
    return name_cells(names) | {
        "confidence": decision.confidence,
        "needs_review": "false" if decision.status == "accepted" else "true",
        STATUS: decision.status,
        "occurrenceStatus": _occurrence_status(decision),
        VERBATIM: BETWEEN_NAMES.join(said),
        REMARKS: "" if said else record["error"] or problem,
        PREVIOUS: lineage or (EMPTY if decision.is_empty else ""),
    }


def _without_note(name: str) -> str:
    """Remove from a class's name the note that it is not in the task's list."""
    if name.endswith(NOT_LISTED):
        return without_confidence(name.removesuffix(NOT_LISTED))
    return name


def _finest_as_written(ranks: Sequence[str], marked: Marked, reply: str) -> list[str]:
    named = [(rank, mark.said) for rank, mark in zip(ranks, marked.marks, strict=True) if mark.said]
    if not named:
        return []
    rank, names = named[-1]
    return as_written(names, rank, reply)


def _occurrence_status(decision: Decision) -> str:
    if decision.is_empty:
        return "absent"
    return "present" if decision.names else ""
