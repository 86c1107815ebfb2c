"""Rewrite a verified row of an identification sheet, so that all its cells agree."""

from collections.abc import Collection, Iterable
from datetime import date

from ...core import Sample
from ...exports.corrections import Review
from ...exports.export import Cells
from ...exports.identification_sheet import NAME_COLUMNS, STATUS, VERIFIED
from ...exports.reviews import is_machine
from ...exports.roles import ROLES
from ...files.tables import Row, as_boolean
from ...suites.own_data.names import LabelReader
from ...taxa.empty_photos import means_empty
from ...taxa.known_lineages import KnownLineages
from ...taxa.lineage import names_by_rank
from ...taxa.ranks import ALL_RANKS
from .identifications import SheetRow, name_cells

REVIEWER = "reviewer"
"""The identifiedBy of a row that a person has corrected without giving their name."""


class VerifiedRowWriter:
    """Gives the cells that a verified row must have."""

    def __init__(self, labelled: Iterable[Sample], day: date) -> None:
        """The `labelled` samples give the ranks above a name. `day` is when the sheet was saved."""
        self._day, self._read = day.isoformat(), LabelReader(())
        self._known = KnownLineages(sample.target for sample in labelled)

    def cells_for(self, cells: Cells, review: Review, columns: Collection[str]) -> SheetRow:
        """The cells to change in a row that was saved as `cells`, for a sheet with `columns`."""
        row: SheetRow = {STATUS: VERIFIED, "needs_review": "false"}
        if review.is_corrected or not review.stamp.names:
            name_columns = [h for h in NAME_COLUMNS if h in columns or h in cells]
            row |= self._name_cells(review.label, name_columns)
        elif review.stamp.status == VERIFIED and as_boolean(cells.get("needs_review", "")):
            row["needs_review"] = "true"
        if review.is_corrected:
            row["confidence"] = None
            author = cells.get("identifiedBy", "")
            if is_machine(author) or not author:
                row |= {"identifiedBy": REVIEWER, "dateIdentified": self._day}
        return row

    def _name_cells(self, label: Cells, columns: list[str]) -> SheetRow:
        if "label" in label:
            if means_empty(label["label"]):
                status = "absent"
            else:
                status = "present" if label["label"] else ""
            return {"label": label["label"], "scientificName": "", "occurrenceStatus": status}
        blank = dict.fromkeys((h for h in columns if h != "label"), "")
        read = self._read(Row(0, dict.fromkeys(ROLES, "") | dict(label)))
        if read.status == "empty":
            return blank | {"occurrenceStatus": "absent"}
        lineages = [self._known.completed(names_by_rank(organism)) for organism in read.organisms]
        finest_ranks = {list(lineage)[-1] for lineage in lineages}
        shared_ranks = [
            rank for rank in ALL_RANKS if lineages and all(rank in one for one in lineages)
        ]
        names = {
            rank: sorted({lineage[rank] for lineage in lineages})
            for rank in shared_ranks
            if rank in columns or rank in finest_ranks
        }
        row = blank | name_cells(names) | {"occurrenceStatus": "present" if lineages else ""}
        # The rank columns cannot hold a doubt, a subspecies, or names of different ranks, so
        # scientificName keeps what the person typed.
        typed = label.get("scientificName") or label.get("species", "")
        has_more = read.status == "doubtful" or len(finest_ranks) > 1 or len(typed.split()) > 2
        if typed and has_more and (len(lineages) < 2 or len(finest_ranks) > 1):
            row["scientificName"] = typed
        return row
