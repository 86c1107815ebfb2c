"""The sheet of identifications: a row for each file, in Darwin Core's terms."""

import os
import re
from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime
from pathlib import Path
from typing import Any

from ...core import clean_text
from ...datasets.dataset import CardFile, Item
from ...exports.roles import further_species
from ...exports.sheet import (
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
from ...exports.stamps import Stamp
from ...files.tables import column_key
from ...parsing.frames import speaks_of_empty
from ...parsing.verbatim import as_written, without_confidence
from ...runs.run import Run
from ...scoring.marking import OUTCOMES, Marked
from ...storage.tables import stored_answer
from ...taxa.lineage import EMPTY
from .decisions import Verdict, verdict_on
from .thresholds import Thresholds

SheetRow = dict[str, Any]
_OF_NAMES = re.compile("species|genus|family|order|name|label|taxon")


def identifications(
    run: Run,
    files: Sequence[CardFile],
    items: Sequence[Item],
    thresholds: Thresholds | None,
    root: Path,
    sheet: Path,
) -> list[SheetRow]:
    """A row for each file. Photos that were sent together share an answer."""
    answers, marker = _answers(run, _cuts(thresholds)), run.task.marker
    if run.task.manifest.views:
        together = {item.specimen: answers[item.id] for item in items if item.id in answers}
        answers = {i.id: together[i.specimen] for i in items if i.specimen in together} | answers
    hashes = {s.id: s.inputs.images[0].sha256 for s in run.samples if s.inputs.images}
    blank = dict.fromkeys([*(["label"] if marker.by_class else marker.fields), *ANSWER_COLUMNS], "")
    own, folder = carried_headings(files), sheet.resolve().parent
    photo_folder = _relative_path(root, folder)
    rows = []
    for file in files:
        answer = blank | (answers.get(file.name) or _unsent(file))
        about = {"eventDate": file.time, "eventID": file.event}
        carried = {name: file.columns.get(heading, "") for heading, name in own.items()}
        stamp = Stamp.of(
            answer, hashes.get(file.name, ""), {REMARKS: answer[REMARKS], **about, **carried}
        )
        link = link_to(file.name, photo_folder) if file.path or "://" in file.name else ""
        place = {"link": link, PHOTO_FOLDER: photo_folder, WRITTEN_AS: stamp.as_cell()}
        rows.append({"file": file.name, **answer, **about, **place, **carried})
    return rows


def carried_headings(files: Iterable[CardFile]) -> dict[str, str]:
    """What the sheet calls each of the user's columns.

    One gets own_ in front where it could be taken for the sheet's own, or for a part of its name.
    """
    taken, carried = {*map(column_key, (*HEADINGS, "identificationQualifier"))}, {}
    for heading in dict.fromkeys(heading for file in files for heading in file.columns):
        stem, _ = further_species(heading) or ("", "")
        name = f"own_{heading}" if _OF_NAMES.search(stem) else heading
        while column_key(name.removeprefix("dwc:")) in taken:
            name = f"own_{name}"
        taken.add(column_key(name))
        carried[heading] = name
    return carried


def _relative_path(path: Path, start: Path) -> str:
    try:
        return clean_text(Path(os.path.relpath(path, start)).as_posix())
    except ValueError:  # On Windows, a card is another drive.
        return clean_text(path.as_posix())


def name_cells(names: Mapping[str, Sequence[str]]) -> SheetRow:
    """The cells for these names by rank, or for these under `label`."""
    cells = {rank: BETWEEN_NAMES.join(some) for rank, some in names.items() if some}
    if "label" in names:
        return cells
    finest = next(reversed(cells), "")
    return {**cells, "scientificName": cells.get(finest, ""), "taxonRank": finest}


def link_to(name: str, photo_folder: str) -> str:
    """A file's path from the sheet, or its address."""
    if "://" in name:
        return name.partition("#")[0]
    return name if photo_folder == "." else f"{photo_folder}/{name}"


def _cuts(found: Thresholds | None) -> dict[str, float]:
    if not found:
        return {}
    cuts = found["sheet"]["thresholds"] | {
        EMPTY: found["empty"]["threshold"] if found["empty"] else None
    }
    return {name: cut for name, cut in cuts.items() if cut is not None}


def _unsent(file: CardFile) -> SheetRow:
    if file.is_held_back:
        status, why = HELD_BACK, "It is marked as not to be sent."
    else:
        status, why = "no name", "Video, RAW and sound files are not sent."
    return {"needs_review": "true", STATUS: status, REMARKS: why}


def _answers(run: Run, cuts: Mapping[str, float]) -> dict[str, SheetRow]:
    date = datetime.fromisoformat(run.info.created).date().isoformat()
    author = {"identifiedBy": run.spec.model, "dateIdentified": date}
    each = zip(run.samples, run.records, run.marked, strict=True)
    return {
        s.id: _answer(run, record, marked, cuts) | author
        for s, record, marked in each
        if s.is_tested
    }


def _answer(
    run: Run, record: Mapping[str, Any], marked: Marked, cuts: Mapping[str, float]
) -> SheetRow:
    marker, reply = run.task.marker, record["reply"] or ""
    answer = stored_answer(record, marker.fields)
    verdict = verdict_on(answer, marked, marker.fields, cuts)
    if not verdict.is_empty and speaks_of_empty(reply):
        # A prompt that does not offer Empty may get a name even for a frame that is called so.
        verdict = verdict_on(answer, marked, marker.fields, {})
        verdict = verdict._replace(is_empty=not (verdict.names or marker.by_class))
    names: Mapping[str, Sequence[str]]
    if marker.by_class:
        said = [
            _without_note(name) for name in verdict.names.get("class", ()) if _without_note(name)
        ]
        names = {"label": said}
    elif verdict.is_empty:
        said, names = [EMPTY], {}
    else:
        said, names = _finest_as_written(marker.fields, marked, reply), verdict.names
    trouble = (
        "The model names nothing." if record["status"] == "answered" else OUTCOMES[marked.outcome]
    )
    lineage = BETWEEN_RANKS.join(BETWEEN_NAMES.join(some) for some in names.values() if some)
    return name_cells(names) | {
        "confidence": verdict.confidence,
        "needs_review": "false" if verdict.standing == "accepted" else "true",
        STATUS: verdict.standing,
        "occurrenceStatus": _occurrence_status(verdict),
        VERBATIM: BETWEEN_NAMES.join(said),
        REMARKS: "" if said else record["error"] or trouble,
        PREVIOUS: lineage or (EMPTY if verdict.is_empty else ""),
    }


def _without_note(name: str) -> str:
    """A class as it is, or what the model gave in the place of one."""
    if name.endswith(NOT_LISTED):
        return without_confidence(name.removesuffix(NOT_LISTED))
    return name


def _finest_as_written(ranks: Sequence[str], marked: Marked, reply: str) -> list[str]:
    named = [(rank, mark.said) for rank, mark in zip(ranks, marked.marks, strict=True) if mark.said]
    if not named:
        return []
    rank, names = named[-1]
    return as_written(names, rank, reply)


def _occurrence_status(verdict: Verdict) -> str:
    if verdict.is_empty:
        return "absent"
    return "present" if verdict.names else ""
