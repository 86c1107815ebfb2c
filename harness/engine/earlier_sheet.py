"""Carry what people have done in an earlier sheet of identifications into the new one."""

import os
from collections import defaultdict
from collections.abc import Iterable, Sequence
from datetime import datetime
from pathlib import Path
from typing import NamedTuple

from ..core import InputError, Sample, some_of
from ..datasets.dataset import CardFile
from ..exports.corrections import Review, photo_folder_of, review_of
from ..exports.export import Cells, respelt
from ..exports.sheet import (
    HEADINGS,
    OF_THE_IDENTIFICATION,
    PHOTO_FOLDER,
    REMARKS,
    STATUS,
    VERBATIM,
    WRITTEN_AS,
    has_classes,
    is_sheet,
    unescaped,
)
from ..files.folders import portable_name
from ..files.resaving import as_number, is_resaved
from ..files.tables import MissingColumnError, Row, read_whole_table
from ..suites.own_data.events import MADE_UP
from ..taxa.ranks import ALL_RANKS
from .alignment import Aligner
from .identifications import HASH_LENGTH, NO_NAME, SheetRow, carried_headings

_OF_THE_ANSWER = (*ALL_RANKS, "label", *OF_THE_IDENTIFICATION, WRITTEN_AS)
_OF_THE_PATH = ("file", "link", PHOTO_FOLDER)


class _Earlier(NamedTuple):
    cells: Cells
    review: Review


class EarlierSheet:
    """The sheet that is at --out already. If there is none, it has no rows."""

    def __init__(self, path: Path, root: Path, files: Sequence[CardFile]) -> None:
        """The `files` are those that the new sheet will list, and they lie below `root`."""
        self._path, self._root, self._files = path, root, files
        self._carried = carried_headings(files)
        self._rows: defaultdict[str, list[_Earlier]] = defaultdict(list)
        self._headings, rows = _read(path, [*HEADINGS, *self._carried.values()])
        folder = photo_folder_of(path, rows).resolve()
        for row in rows:
            earlier = _Earlier(row.cells, review_of(row, self._headings, path))
            name = portable_name(unescaped(row.cells.get("file", "")))
            if folder != root and folder.is_dir() and "://" not in name:
                name = Path(os.path.relpath(folder / name, root)).as_posix()
            if not name.startswith("../"):
                self._rows[name].append(earlier)
            elif earlier.review.is_edited:
                raise InputError(
                    f"--out {path} holds a person's work on other photos, in {folder}. Choose "
                    f"another name or, if they are the same, correct its column {PHOTO_FOLDER}."
                )

    @property
    def edited(self) -> int:
        """How many rows a person has worked on."""
        return sum(one.review.is_edited for rows in self._rows.values() for one in rows)

    def require_fit(self, samples: Iterable[Sample], *, by_class: bool) -> None:
        """Refuse to put a person's work beside another kind of answer, or beside another photo.

        A camera gives a new card's photos the old names. Tagging a photo changes its bytes too,
        but not its time.
        """
        if self.edited and has_classes(self._headings) != by_class:
            raise InputError(
                f"--out {self._path} holds a person's work on another task. Choose another name."
            )
        hashes = {s.id: s.inputs.images[0].sha256[:HASH_LENGTH] for s in samples if s.inputs.images}
        others = [
            file.name
            for file in self._files
            for cells, review in self._rows.get(file.name, ())
            if review.is_edited
            and review.stamp.photo not in ("", hashes.get(file.name, review.stamp.photo))
            and not (file.time and is_resaved(file.time, cells.get("eventDate", "")))
        ]
        if others:
            raise InputError(
                f"--out {self._path} holds a person's work on other photos than {some_of(others)} "
                f"are now. Choose another name or, if they are the same, clear their {WRITTEN_AS}."
            )

    def merged_with(self, rows: Sequence[SheetRow], labelled: Iterable[Sample]) -> list[SheetRow]:
        """The new rows with all that people have changed or added, and then the rows they lack.

        The names of the `labelled` samples fill in the ranks above a corrected name.
        """
        if not self._rows:
            return list(rows)
        saved = datetime.fromtimestamp(self._path.stat().st_mtime).astimezone().date()
        align, files = Aligner(labelled, saved), self._files
        merged: list[SheetRow] = []
        for row, file in zip(rows, files, strict=True):
            hidden = {self._carried[heading]: "" for heading in file.withheld}
            merged += [
                _merged(one, row, align) | hidden for one in self._rows.get(file.name, ())
            ] or [row]
        folder, listed = rows[0][PHOTO_FOLDER], {file.name for file in files}
        for name in (name for name in self._rows if name not in listed):
            place = {
                "file": name,
                "link": name if "://" in name else f"{folder}/{name}",
                PHOTO_FOLDER: folder,
            }
            for one in self._rows[name]:
                if one.review.is_edited or (self._root / name).is_file() or "://" in name:
                    merged.append(_merged(one, place, align))
        headings = _in_order(
            [*rows[0], *(heading for row in merged for heading in row), *self._headings]
        )
        return [{heading: row.get(heading, "") for heading in headings} for row in merged]


def _read(path: Path, usual: Iterable[str]) -> tuple[list[str], list[Row]]:
    if not (path.is_file() and path.stat().st_size):
        return [], []
    try:
        headings, rows = respelt(*read_whole_table(path, "file", {"file": "file"}), usual)
    except MissingColumnError:
        return [], []
    return (headings, [row for row in rows if row.cells]) if is_sheet(headings) else ([], [])


def _merged(earlier: _Earlier, new: SheetRow, align: Aligner) -> SheetRow:
    """One row. Its earlier answer gives way only to another answer, and never if it is edited."""
    cells, review = earlier
    row = dict(new)
    keeps_answer = review.is_edited or (bool(cells.get(VERBATIM)) and not new.get(VERBATIM))
    keeps_answer = keeps_answer or STATUS not in new
    if keeps_answer:
        row |= {
            h: _kept(cells.get(h, ""), new.get(h)) for h in _OF_THE_ANSWER if h in cells or h in new
        }
        row["confidence"] = as_number(cells.get("confidence", ""))
        row |= align(cells, review, new)
    for heading, cell in cells.items():
        if heading not in (*_OF_THE_ANSWER, *_OF_THE_PATH) and not _is_made_up(heading, cells, new):
            row[heading] = _kept(cell, new.get(heading))
    remark = unescaped(cells.get(REMARKS, ""))
    is_ours = remark.startswith(NO_NAME) if WRITTEN_AS in cells else not cells.get(VERBATIM)
    if remark and not (is_ours and row.get(VERBATIM)):
        row[REMARKS] = remark
    return row


def _kept(cell: str, new: object) -> object:
    """An earlier cell, in the form that it is written in now if a spreadsheet only changed that."""
    text = unescaped(cell)
    return new if isinstance(new, str) and is_resaved(new, text) else text


def _is_made_up(heading: str, cells: Cells, new: SheetRow) -> bool:
    """Whether it is an event's name that no person gave. New photos may have changed the events."""
    event = cells.get("eventID", "")
    return (
        heading == "eventID" and heading in new and (MADE_UP in event or event == cells.get("file"))
    )


def _in_order(headings: Iterable[str]) -> list[str]:
    """The sheet's own columns in their usual order, and then the user's."""
    distinct = dict.fromkeys(headings)
    return [h for h in HEADINGS if h in distinct] + [h for h in distinct if h not in HEADINGS]
