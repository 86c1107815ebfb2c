"""Bring the other cells of a sheet's row into line with what a person has made of it."""

import re
from collections.abc import Iterable
from datetime import date

from ..core import Sample
from ..exports.corrections import Review
from ..exports.export import Cells
from ..exports.roles import ROLES
from ..exports.sheet import BEFORE_TYPED, STATUS, VERIFIED, WRITTEN_AS, Stamp
from ..files.tables import Row, as_boolean
from ..suites.own_data.names import LabelReader
from ..taxa.frames import means_empty
from ..taxa.known_lineages import KnownLineages
from ..taxa.lineage import EMPTY, names_by_rank
from ..taxa.ranks import ALL_RANKS
from .identifications import SheetRow, name_cells, stamped_names

REVIEWER = "reviewer"
"""Who has identified a photo, where a person has corrected its row and left the model's name."""
_OF_A_MODEL = re.compile(r"(?!https?:|orcid:)[a-z-]+:\S.*|")


class Aligner:
    """Gives the cells that a row must have, so that it says one thing."""

    def __init__(self, labelled: Iterable[Sample], day: date) -> None:
        """The `labelled` samples tell the ranks above a name. `day` is when the sheet was saved."""
        self._day, self._read = day.isoformat(), LabelReader(())
        self._known = KnownLineages(sample.target for sample in labelled)

    def __call__(self, cells: Cells, review: Review, new: SheetRow) -> SheetRow:
        """`cells` are the row's as it was saved, and `new` those that the model's answer gives."""
        is_to_review = as_boolean(cells.get("needs_review", ""))
        photo = review.stamp.photo or _photo_in(new)
        if not review.is_verified:
            stamp = review.stamp._replace(photo=photo).as_cell()
            return {"needs_review": "false" if is_to_review is False else "true", WRITTEN_AS: stamp}
        row, written = self._names(
            review, [h for h in (*ALL_RANKS, "label") if h in cells or h in new]
        )
        if review.is_corrected:
            row["confidence"] = None
            if _OF_A_MODEL.fullmatch(cells.get("identifiedBy", "")):
                row |= {"identifiedBy": REVIEWER, "dateIdentified": self._day}
        was_reopened = review.stamp.status == VERIFIED and is_to_review and not review.is_corrected
        row |= {STATUS: VERIFIED, "needs_review": "true" if was_reopened else "false"}
        return row | {WRITTEN_AS: Stamp(VERIFIED, photo, written).as_cell()}

    def _names(self, review: Review, columns: list[str]) -> tuple[SheetRow, str]:
        """The cells of names, and the same names as a stamp has them."""
        blank = dict.fromkeys([*columns, "scientificName", "taxonRank"], "")
        if label := review.label["label"]:
            status = "absent" if means_empty(label) else "present"
            return blank | {"label": label, "occurrenceStatus": status}, label
        read = self._read(Row(0, dict.fromkeys(ROLES, "") | dict(review.label)))
        if read.status == "empty":
            return blank | {"occurrenceStatus": "absent"}, EMPTY
        lineages = [self._known.completed(names_by_rank(organism)) for organism in read.organisms]
        finest = {list(lineage)[-1] for lineage in lineages}
        names = {
            rank: sorted({lineage[rank] for lineage in lineages})
            for rank in ALL_RANKS
            if lineages
            and all(rank in one for one in lineages)
            and (rank in columns or rank in finest)
        }
        row = blank | name_cells(names) | {"occurrenceStatus": "present" if lineages else ""}
        typed = review.label["scientificName"]
        has_more = read.status == "doubtful" or len(finest) > 1 or len(typed.split()) > 2
        if typed and has_more and read.status != "people" and typed != row["scientificName"]:
            return row | {"scientificName": typed}, stamped_names(names) + BEFORE_TYPED + typed
        return row, stamped_names(names)


def _photo_in(new: SheetRow) -> str:
    return new[WRITTEN_AS].split(";")[2].strip() if WRITTEN_AS in new else ""
