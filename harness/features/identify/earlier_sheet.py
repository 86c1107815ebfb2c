"""Keep people's corrections and notes when an identification sheet is written again."""

import os
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

from ...core import InputError, Sample, some_of
from ...datasets.dataset import SheetFile
from ...exports.corrections import Review, review_of
from ...exports.export import Cells, with_usual_headings
from ...exports.identification_sheet import (
    ANSWER_COLUMNS,
    HEADINGS,
    PHOTO_FOLDER,
    REMARKS,
    STATUS,
    VERBATIM,
    VERIFIED,
    WRITTEN_AS,
    has_classes,
    is_sheet,
    photo_folder_of,
    unescaped,
)
from ...exports.stamps import PHOTO_HASH_LENGTH, names_of, stamp_of
from ...files.folders import portable_name
from ...files.resaving import is_resaved, possible_values
from ...files.tables import MissingColumnError, Row, read_whole_table
from ...taxa.ranks import ALL_RANKS
from .corrected_rows import VerifiedRowWriter
from .identifications import SheetRow, link_to, own_headings

_ALWAYS_REWRITTEN = ("file", "link", PHOTO_FOLDER, WRITTEN_AS)


class _EarlierRow(NamedTuple):
    """A row of the earlier sheet."""

    cells: Cells
    review: Review
    has_classes: bool

    @property
    def answer_columns(self) -> set[str]:
        """The columns that say what the photo shows, and who identified it."""
        return {*(["label"] if self.has_classes else ALL_RANKS), *ANSWER_COLUMNS} - {REMARKS}

    def typed_cells(self, new: SheetRow) -> dict[str, str]:
        """The cells outside the answer's columns that a person has typed in or cleared.

        `new` is the row that would replace this one. A sheet of format 1 has no digests of its
        cells, so there every cell that differs from the new row counts as typed.
        """
        stamp, skipped = self.review.stamp, {*self.answer_columns, *_ALWAYS_REWRITTEN}
        cells = {h: unescaped(cell) for h, cell in self.cells.items() if h not in skipped}
        if stamp.digests is not None:
            now_blank = new.keys() - cells.keys() - skipped
            cleared = [h for h in now_blank if new[h] and stamp.has(h, new[h])]
            typed = {h: cell for h, cell in cells.items() if not stamp.has(h, cell)}
            return typed | dict.fromkeys(cleared, "")
        if not self.cells.get(VERBATIM):  # The model gave no name, so the harness wrote the remark.
            cells.pop(REMARKS, None)
        return {
            h: cell
            for h, cell in cells.items()
            if not (is_resaved(new.get(f"own_{h}", ""), cell) or is_resaved(new.get(h, ""), cell))
        }

    @property
    def has_edits(self) -> bool:
        """Whether a person has changed the row's name or status, or added ranks or notes."""
        has_notes = self.review.stamp.digests is not None and self.typed_cells({})
        return bool(self.review.is_edited or self.review.added or has_notes)


class EarlierSheet:
    """The identification sheet that is already at --out. It has no rows if there is no file."""

    def __init__(
        self, path: Path, root: Path, files: Sequence[SheetFile], samples: Iterable[Sample]
    ) -> None:
        """Read the sheet, and match its rows to the `files` under `root` that the new one lists.

        The `samples` give the photos' hashes. A sheet with edits about other photos is refused.
        """
        self._path, self._root, self._files = path, root, files
        self._own_headings = own_headings(files)
        self._headings, rows = _read(path, [*HEADINGS, *self._own_headings.values()])
        self._rows: defaultdict[str, list[_EarlierRow]] = defaultdict(list)
        by_class = has_classes(self._headings)
        folder = (photo_folder_of(path, rows) or root).resolve()
        for row in rows:
            earlier = _EarlierRow(row.cells, review_of(row, self._headings, path), by_class)
            name = portable_name(unescaped(row.cells.get("file", "")))
            if folder != root and folder.is_dir() and "://" not in name:
                name = Path(os.path.relpath(folder / name, root)).as_posix()
            if not name.startswith("../"):
                self._rows[name].append(earlier)
            elif earlier.has_edits:
                raise InputError(
                    f"--out {path} has a person's work on other photos, in {folder}. Choose "
                    f"another name or, if they are the same, correct its column {PHOTO_FOLDER}."
                )
        hashes = {
            s.id: s.inputs.images[0].sha256[:PHOTO_HASH_LENGTH] for s in samples if s.inputs.images
        }
        self._drop_replaced_photos(hashes)
        self._follow_moved_photos(hashes)

    @property
    def edited(self) -> int:
        """The number of rows in which a person has changed the name or the status."""
        return sum(one.review.is_edited for rows in self._rows.values() for one in rows)

    def require_kind(self, *, by_class: bool) -> None:
        """Refuse to put corrected classes into a sheet of lineages, or the reverse."""
        if has_classes(self._headings) == by_class:
            return
        if self.edited:
            raise InputError(
                f"--out {self._path} has corrections for another task. Choose another name."
            )
        self._rows.clear()

    def merged_with(self, rows: Sequence[SheetRow], labelled: Iterable[Sample]) -> list[SheetRow]:
        """Merge people's edits into the new rows, and append the earlier rows of unlisted files.

        The names of the `labelled` samples fill in the ranks above a corrected name.
        """
        if not self._rows:
            return list(rows)
        saved = datetime.fromtimestamp(self._path.stat().st_mtime, UTC).date()
        writer = VerifiedRowWriter(labelled, saved)
        merged: list[SheetRow] = []
        for row, file in zip(rows, self._files, strict=True):
            hidden = {self._own_headings[heading]: "" for heading in file.withheld}
            if earlier := self._rows.get(file.name):
                merged += [_merged_row(one, row, writer) | hidden for one in earlier]
            else:
                merged.append(row)
        folder, listed = rows[0][PHOTO_FOLDER], {file.name for file in self._files}
        for name in (name for name in self._rows if name not in listed):
            place = {"file": name, "link": link_to(name, folder), PHOTO_FOLDER: folder}
            for one in self._rows[name]:
                if one.has_edits or "://" in name or (self._root / name).is_file():
                    merged.append(_kept_row(one, rows[0], writer) | place)
        headings = dict.fromkeys([*rows[0], *(h for row in merged for h in row), *self._headings])
        ordered = [h for h in HEADINGS if h in headings]
        ordered += [h for h in headings if h not in HEADINGS]
        return [{heading: row.get(heading, "") for heading in ordered} for row in merged]

    def _drop_replaced_photos(self, hashes: Mapping[str, str]) -> None:
        """Drop the rows whose file name now belongs to another photo. Refuse if any has edits.

        Cameras reuse file names on each new card. A photo whose bytes have changed is still the
        same photo if its capture time is the same, as after tagging.
        """
        refused = []
        for file in (file for file in self._files if file.name in self._rows):
            stamp = self._rows[file.name][0].review.stamp
            is_changed = stamp.photo and stamp.photo != hashes.get(file.name, stamp.photo)
            if is_changed and not (file.time and stamp.has("eventDate", file.time)):
                refused += [file.name for one in self._rows.pop(file.name) if one.has_edits]
        if refused:
            raise InputError(
                f"--out {self._path} has a person's work on {some_of(refused)}, but that is now a "
                "different photo. Choose another name or, if it is the same photo, clear its "
                f"{WRITTEN_AS}."
            )

    def _follow_moved_photos(self, hashes: Mapping[str, str]) -> None:
        """Move the rows of a photo that was renamed or moved to the photo's new name."""
        listed = {file.name for file in self._files}
        new_names = {photo: name for name, photo in hashes.items() if name not in self._rows}
        for name in [name for name in self._rows if name not in listed]:
            photo = self._rows[name][0].review.stamp.photo
            if photo in new_names and not (self._root / name).is_file():
                self._rows[new_names.pop(photo)] = self._rows.pop(name)


def _read(path: Path, known_headings: Iterable[str]) -> tuple[list[str], list[Row]]:
    """Read a sheet's headings and rows. Refuse any other table of photos, so that it is kept."""
    if not (path.is_file() and path.stat().st_size):
        return [], []
    try:
        headings, rows = with_usual_headings(
            *read_whole_table(path, "file", {"file": "file"}), known_headings
        )
    except MissingColumnError:
        return [], []
    if not is_sheet(headings):
        raise InputError(
            f"--out {path} is a table of photos, and lacks the columns of a sheet that could be "
            "added to. Choose another name."
        )
    return headings, [row for row in rows if row.cells]


def _merged_row(earlier: _EarlierRow, new: SheetRow, writer: VerifiedRowWriter) -> SheetRow:
    """Merge an earlier row into the new row for the same photo.

    The earlier answer is kept if a person has edited it, or if the new row has no answer.
    """
    cells, review, _ = earlier
    if not review.is_edited and (new[VERBATIM] or not cells.get(VERBATIM)):
        is_same_name = new["scientificName"] == review.stamp.names.get("scientificName")
        added = {h: cell for h, cell in review.added.items() if is_same_name or h not in new}
        return new | added | earlier.typed_cells(new)
    kept, new_stamp = _kept_row(earlier, new, writer), stamp_of(new, new, "")
    row = new | {h: cell for h, cell in kept.items() if h in earlier.answer_columns}
    for heading in ANSWER_COLUMNS:  # Undo a spreadsheet's reformatting, as of dates.
        if isinstance(new[heading], str) and is_resaved(new[heading], str(row[heading])):
            row[heading] = new[heading]
    if review.is_verified:
        row[REMARKS] = ""
    stamp = stamp_of(kept, kept, "")._replace(
        photo=new_stamp.photo or review.stamp.photo,
        is_private=new_stamp.is_private,
        digests=new_stamp.digests,
    )
    return row | earlier.typed_cells(new) | {WRITTEN_AS: stamp.as_cell()}


def _kept_row(earlier: _EarlierRow, columns: SheetRow, writer: VerifiedRowWriter) -> SheetRow:
    """An earlier row, ready to be written again.

    Unless a person has verified it, it needs review: this command's thresholds did not accept it.
    """
    cells, review, _ = earlier
    row: SheetRow = dict.fromkeys(columns, "") | {h: unescaped(cell) for h, cell in cells.items()}
    row["confidence"] = _number_in(cells.get("confidence", ""))
    stamp = review.stamp
    if review.is_verified:
        row |= writer.cells_for(cells, review, columns)
        stamp = stamp._replace(status=VERIFIED, names=names_of(row))
    else:
        row["needs_review"] = "true"
        if not review.is_edited and stamp.status == "accepted":
            row[STATUS], stamp = "unchecked", stamp._replace(status="unchecked")
    return row | {WRITTEN_AS: stamp.as_cell()}


def _number_in(cell: str) -> float | None:
    try:
        return float(possible_values(cell)[0])
    except ValueError:
        return None
