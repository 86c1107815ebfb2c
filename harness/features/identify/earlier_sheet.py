"""Carry what people have done in an earlier sheet of identifications into the new one."""

import os
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

from ...core import InputError, Sample, some_of
from ...datasets.dataset import CardFile
from ...exports.corrections import Review, review_of
from ...exports.export import Cells, respelt
from ...exports.sheet import (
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
from ...files.resaving import is_resaved, values_of
from ...files.tables import MissingColumnError, Row, read_whole_table
from ...taxa.ranks import ALL_RANKS
from .corrected_rows import VerifiedRowWriter
from .identifications import SheetRow, carried_headings, link_to

_NEVER_KEPT = ("file", "link", PHOTO_FOLDER, WRITTEN_AS)


class _Earlier(NamedTuple):
    """A row of the earlier sheet."""

    cells: Cells
    review: Review
    has_classes: bool

    @property
    def answer_columns(self) -> set[str]:
        """The columns that say what the photo shows, and who says so."""
        return {*(["label"] if self.has_classes else ALL_RANKS), *ANSWER_COLUMNS} - {REMARKS}

    def typed(self, new: SheetRow) -> dict[str, str]:
        """The other cells that a person has typed or cleared, beside the row that would replace it.

        Format 1 kept no digests. There, any cell that differs from the new one is taken as typed.
        """
        stamp, passed_over = self.review.stamp, {*self.answer_columns, *_NEVER_KEPT}
        cells = {h: unescaped(cell) for h, cell in self.cells.items() if h not in passed_over}
        if stamp.digests is not None:
            cleared = [
                h
                for h in new.keys() - cells.keys() - passed_over
                if new[h] and stamp.has(h, new[h])
            ]
            typed = {h: cell for h, cell in cells.items() if not stamp.has(h, cell)}
            return typed | dict.fromkeys(cleared, "")
        if not self.cells.get(VERBATIM):  # Then the remark is the harness's own.
            cells.pop(REMARKS, None)
        own = {
            h: cell for h, cell in cells.items() if not is_resaved(new.get(f"own_{h}", ""), cell)
        }
        return {h: cell for h, cell in own.items() if not is_resaved(new.get(h, ""), cell)}

    @property
    def has_work(self) -> bool:
        has_notes = self.review.stamp.digests is not None and self.typed({})
        return bool(self.review.is_edited or self.review.added or has_notes)


class EarlierSheet:
    """The sheet that is at --out already. If there is none, it has no rows."""

    def __init__(
        self, path: Path, root: Path, files: Sequence[CardFile], samples: Iterable[Sample]
    ) -> None:
        """The new sheet will list these `files`, which lie below `root` and are these `samples`.

        A sheet with a person's work on other photos is refused.
        """
        self._path, self._root, self._files = path, root, files
        self._carried = carried_headings(files)
        self._headings, rows = _read(path, [*HEADINGS, *self._carried.values()])
        self._rows: defaultdict[str, list[_Earlier]] = defaultdict(list)
        by_class = has_classes(self._headings)
        folder = (photo_folder_of(path, rows) or root).resolve()
        for row in rows:
            earlier = _Earlier(row.cells, review_of(row, self._headings, path), by_class)
            name = portable_name(unescaped(row.cells.get("file", "")))
            if folder != root and folder.is_dir() and "://" not in name:
                name = Path(os.path.relpath(folder / name, root)).as_posix()
            if not name.startswith("../"):
                self._rows[name].append(earlier)
            elif earlier.has_work:
                raise InputError(
                    f"--out {path} has a person's work on other photos, in {folder}. Choose "
                    f"another name or, if they are the same, correct its column {PHOTO_FOLDER}."
                )
        hashes = {
            s.id: s.inputs.images[0].sha256[:PHOTO_HASH_LENGTH] for s in samples if s.inputs.images
        }
        self._drop_replaced(hashes)
        self._follow_moved(hashes)

    @property
    def edited(self) -> int:
        """In how many rows a person has changed the name or the status."""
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
        """The new rows with all that people have changed or added, and then the rows they lack.

        The names of the `labelled` samples fill in the ranks above a corrected name.
        """
        if not self._rows:
            return list(rows)
        saved = datetime.fromtimestamp(self._path.stat().st_mtime, UTC).date()
        writer, merged = VerifiedRowWriter(labelled, saved), list[SheetRow]()
        for row, file in zip(rows, self._files, strict=True):
            hidden = {self._carried[heading]: "" for heading in file.withheld}
            earlier = self._rows.get(file.name, ())
            merged += [_merged(one, row, writer) | hidden for one in earlier] or [row]
        folder, listed = rows[0][PHOTO_FOLDER], {file.name for file in self._files}
        for name in (name for name in self._rows if name not in listed):
            place = {"file": name, "link": link_to(name, folder), PHOTO_FOLDER: folder}
            for one in self._rows[name]:
                if one.has_work or "://" in name or (self._root / name).is_file():
                    merged.append(_as_it_was(one, rows[0], writer) | place)
        headings = dict.fromkeys([*rows[0], *(h for row in merged for h in row), *self._headings])
        ordered = [h for h in HEADINGS if h in headings] + [
            h for h in headings if h not in HEADINGS
        ]
        return [{heading: row.get(heading, "") for heading in ordered} for row in merged]

    def _drop_replaced(self, hashes: Mapping[str, str]) -> None:
        """A camera gives a new card's photos the old names, and the old rows are not about them.

        Tagging a photo changes its bytes too, but not its time.
        """
        refused = []
        for file in (file for file in self._files if file.name in self._rows):
            stamp = self._rows[file.name][0].review.stamp
            is_changed = stamp.photo and stamp.photo != hashes.get(file.name, stamp.photo)
            if is_changed and not (file.time and stamp.has("eventDate", file.time)):
                refused += [file.name for one in self._rows.pop(file.name) if one.has_work]
        if refused:
            raise InputError(
                f"--out {self._path} has a person's work on {some_of(refused)}, but that is now a "
                "different photo. Choose another name or, if it is the same photo, clear its "
                f"{WRITTEN_AS}."
            )

    def _follow_moved(self, hashes: Mapping[str, str]) -> None:
        """A photo that was renamed, or sorted into another folder, takes its rows with it."""
        listed = {file.name for file in self._files}
        newcomers = {photo: name for name, photo in hashes.items() if name not in self._rows}
        for name in [name for name in self._rows if name not in listed]:
            photo = self._rows[name][0].review.stamp.photo
            if photo in newcomers and not (self._root / name).is_file():
                self._rows[newcomers.pop(photo)] = self._rows.pop(name)


def _read(path: Path, usual: Iterable[str]) -> tuple[list[str], list[Row]]:
    """A sheet's headings and rows. Any other table of photos is refused, not overwritten."""
    if not (path.is_file() and path.stat().st_size):
        return [], []
    try:
        headings, rows = respelt(*read_whole_table(path, "file", {"file": "file"}), usual)
    except MissingColumnError:
        return [], []
    if not is_sheet(headings):
        raise InputError(
            f"--out {path} is a table of photos, and lacks the columns of a sheet that could be "
            "added to. Choose another name."
        )
    return headings, [row for row in rows if row.cells]


def _merged(earlier: _Earlier, new: SheetRow, writer: VerifiedRowWriter) -> SheetRow:
    """One row. Its earlier answer gives way only to another answer, and never if it is edited."""
    cells, review, _ = earlier
    if not review.is_edited and (new[VERBATIM] or not cells.get(VERBATIM)):
        is_same_name = new["scientificName"] == review.stamp.names.get("scientificName")
        added = {h: cell for h, cell in review.added.items() if is_same_name or h not in new}
        return new | added | earlier.typed(new)
    kept, new_stamp = _as_it_was(earlier, new, writer), stamp_of(new, new, "")
    row = new | {h: cell for h, cell in kept.items() if h in earlier.answer_columns}
    row |= {
        h: new[h]
        for h in ANSWER_COLUMNS
        if isinstance(new[h], str) and is_resaved(new[h], str(row[h]))
    }
    stamp = stamp_of(kept, kept, "")._replace(
        photo=new_stamp.photo or review.stamp.photo,
        is_private=new_stamp.is_private,
        digests=new_stamp.digests,
    )
    typed = earlier.typed(new)
    return (
        row
        | {REMARKS: "" if review.is_verified else row[REMARKS]}
        | typed
        | {WRITTEN_AS: stamp.as_cell()}
    )


def _as_it_was(earlier: _Earlier, columns: SheetRow, writer: VerifiedRowWriter) -> SheetRow:
    """An earlier row by itself. No threshold of this command vouches for a model's name in it."""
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
        return float(values_of(cell)[0])
    except ValueError:
        return None
