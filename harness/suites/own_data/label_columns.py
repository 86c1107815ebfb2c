"""Choose the column that holds the labels, or refuse where two could and they differ."""

import re
from collections.abc import Callable, Mapping, Sequence
from functools import cache
from itertools import combinations, pairwise

from ...core import InputError, words
from ...exports.common import CommonTable
from ...exports.export import PLAIN_TABLE
from ...exports.roles import CLASS_ROLES
from ...exports.timelapse import TIMELAPSE
from ...files.tables import Row, column_key
from ...taxa.domestic import domestic_form
from ...taxa.empty_photos import means_unidentified
from ...taxa.names import read_name
from ...taxa.ranks import ALL_RANKS
from .task_choice import are_scientific

_USER_DEFINED_FORMATS = (PLAIN_TABLE, TIMELAPSE)
"""The formats in which the user names the columns, so that no standard says which is the label."""
_GBIF_HEADINGS = ("gbifid", "taxonkey", "specieskey")
_CORRECTION_HEADING = re.compile(
    "(?:corrected|revised|final|verified|true)(?:name|species|label|id|scientificname)"
)


def role_of_classes(table: CommonTable, rows: Sequence[Row]) -> str:
    """Choose the role that holds a table's classes, or refuse if two columns disagree."""
    if chosen := next((role for role in CLASS_ROLES if table.is_chosen(role)), None):
        return chosen
    role = next((role for role in CLASS_ROLES if any(row.cells[role] for row in rows)), "label")
    if table.export.format in _USER_DEFINED_FORMATS:
        headings = [
            h for one in ("label", "vernacularName", "species") for h in table.headings_like(one)
        ]
        columns = {
            h: _cells_under(h, table, rows) for h in [*headings, *_correction_headings(table)]
        }
        rivals = {h: cells for h, cells in columns.items() if not are_scientific(cells)}
        _require_agreement(table, rivals, rows, words, "label")
    return role


def with_consistent_names(table: CommonTable, rows: Sequence[Row]) -> Sequence[Row]:
    """Return the rows of a table of scientific names, refusing columns that name different species.

    GBIF's tables are exempt, because their `species` is the accepted name for `scientificName`.
    """
    is_from_gbif = any(column_key(heading) in _GBIF_HEADINGS for heading in table.export.headings)
    if (
        table.export.format not in _USER_DEFINED_FORMATS
        or is_from_gbif
        or table.is_chosen("species")
        or not rows
    ):
        return rows
    if table.is_chosen("scientificName"):
        return [_by_scientific_name(row) for row in rows]
    headings = [*table.headings_like("species"), *table.headings_like("scientificName")]
    headings += _correction_headings(table)
    if len(headings) > 1:
        columns = {heading: _cells_under(heading, table, rows) for heading in headings}
        _require_agreement(table, columns, rows, _epithet, "scientificName")
    return rows


def _correction_headings(table: CommonTable) -> list[str]:
    """Find the columns of corrected labels, such as corrected_name."""
    return [h for h in table.export.headings if _CORRECTION_HEADING.fullmatch(column_key(h))]


def _cells_under(heading: str, table: CommonTable, rows: Sequence[Row]) -> list[str]:
    """A column's cells, with blanks in the rows that stand for a second species."""
    is_in_use = table.columns.get("species") == heading
    cells = [row.cells["species"] if is_in_use else row.others.get(heading, "") for row in rows]
    is_first = [True, *(a.number != b.number for a, b in pairwise(rows))]
    return [cell if first else "" for cell, first in zip(cells, is_first, strict=False)]


def _require_agreement(
    table: CommonTable,
    columns: Mapping[str, Sequence[str]],
    rows: Sequence[Row],
    meaning: Callable[[str], object],
    role: str,
) -> None:
    """Refuse two columns that name different things in the same row."""

    @cache
    def meant(cell: str) -> object:
        return None if means_unidentified(cell) else meaning(cell)

    for first, second in combinations(columns, 2):
        for row, one, other in zip(rows, columns[first], columns[second], strict=True):
            if meant(one) and meant(other) and meant(one) != meant(other):
                raise InputError(
                    f"{table.export.source}: the labels could be in {first} or in {second}, which "
                    f"differ. Row {row.number} has {one!r} and {other!r}. Pass --column "
                    f"{role}={first} or --column {role}={second}."
                )


def _by_scientific_name(row: Row) -> Row:
    """Blank a row's ranks if they name a different species than its scientificName."""
    ours, theirs = _epithet(row.cells["scientificName"]), _epithet(row.cells["species"])
    if ours and theirs and ours != theirs:
        return row._replace(cells=row.cells | dict.fromkeys(ALL_RANKS, ""))
    return row


def _epithet(name: str) -> str:
    """The stem of a binomial's epithet, which stays when a species moves to another genus."""
    reading = read_name(name, "species")
    if " " not in (reading.field.value or "") or domestic_form(reading.field.value):
        return ""
    return re.sub("(?:us|um|is|a|e)$", "", reading.field.value.split()[1])
