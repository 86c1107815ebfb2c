"""Decide which of a table's rows count as true labels."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence

from ...core import counted, some_of
from ...datasets.dataset import LoadContext
from ...datasets.labels import report_unmatched
from ...exports.common import CommonTable
from ...exports.identification_sheet import SHEET
from ...exports.reviews import says_absent, says_rejected
from ...exports.roles import LABEL_ROLES, NO_LABEL, UNREVIEWED
from ...files.tables import Row
from ...taxa.empty_photos import means_empty
from .photos import Photo, match_photos


def listed_photos(table: CommonTable, rows: Sequence[Row], context: LoadContext) -> list[Photo]:
    """The photos that have a row. The others, and the rows without a photo, are reported."""
    photos, absent = match_photos(table.export, rows, context)
    unlisted = [photo.name for photo in photos if not photo.rows]
    report_unmatched(table.export.source, absent, unlisted, context)
    return [photo for photo in photos if photo.rows]


def with_reviewed_rows(photo: Photo) -> Photo:
    """Keep a photo's rows that are true labels, or else one row with its label blanked."""
    if all(map(_is_label, photo.rows)):
        return photo
    rows, first = [*filter(_is_label, photo.rows)], photo.rows[0]
    return photo._replace(rows=rows or [first._replace(cells=first.cells | NO_LABEL)])


def report_unlabelled(
    table: CommonTable, photos: Sequence[Photo], context: LoadContext
) -> set[str]:
    """Warn of photos whose only labels are unreviewed, absences or rejected, and return them.

    Such photos cannot be scored, so they are not sent. `harness check` lists them too.
    """
    source = table.export.source
    unlabelled = [photo for photo in photos if not any(map(_is_label, photo.rows))]
    unreviewed = [photo.name for photo in unlabelled if photo.rows[0].cells[UNREVIEWED]]
    absent = [photo.name for photo in unlabelled if not photo.rows[0].cells[UNREVIEWED]]
    if unreviewed:
        how = (
            "Correct a row, or set its identificationVerificationStatus to verified."
            if table.export.format == SHEET
            else "Review them, and export again."
        )
        context.warn(
            f"{source}: left out {counted(len(unreviewed), 'photo')} that only a machine has "
            f"labelled: {some_of(unreviewed)}. {how}"
        )
    if absent:
        context.warn(
            f"{source}: left out {counted(len(absent), 'photo')} whose label is marked as absent "
            f"or as rejected: {some_of(absent)}."
        )
    context.left_out.setdefault("photos", []).extend([*unreviewed, *absent])
    return {*unreviewed, *absent}


def disagreeing_rows(photo: Photo, meaning: Callable[[Row], Hashable]) -> list[list[Row]]:
    """Each person's rows about a photo, if several people have labelled it and do not agree."""
    by_person = defaultdict(list)
    for row in photo.rows:
        if row.cells["identifiedBy"] and meaning(row):
            by_person[row.cells["identifiedBy"]].append(row)
    views = {frozenset(map(meaning, rows)) for rows in by_person.values()}
    return list(by_person.values()) if len(views) > 1 else []


def _is_label(row: Row) -> bool:
    """Whether a row is a true label: not a machine's alone, not rejected, and no mere absence."""
    cells = row.cells
    if cells[UNREVIEWED] or (cells["verified"] and says_rejected(cells["verified"])):
        return False
    if not (cells["occurrenceStatus"] and says_absent(cells["occurrenceStatus"])):
        return True
    return bool(cells["empty"]) or any(means_empty(cells[role]) for role in LABEL_ROLES)
