"""Choose what in a table is the label: scientific names or classes, and from which column."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cache
from itertools import combinations, pairwise
from pathlib import Path

from ...core import InputError, ignoring_input_warnings, words
from ...exports.common import CommonTable
from ...exports.export import PLAIN_TABLE
from ...exports.finding import find_labels
from ...exports.roles import CLASS_ROLES
from ...exports.timelapse import TIMELAPSE
from ...files.tables import Row, column_key
from ...taxa.domestic import domestic_form
from ...taxa.english import latinity
from ...taxa.frames import means_empty, means_people, means_unidentified
from ...taxa.lineage import read_lineage
from ...taxa.names import read_name, says_unknown
from ...taxa.ranks import ALL_RANKS, exact_rank_of
from .names import BETWEEN_NAMES

_SURELY_LATIN = 2
_OWN_LAYOUTS = (PLAIN_TABLE, TIMELAPSE)
"""In these formats the user names the columns, so no standard says which is the label."""
_OF_GBIF = ("gbifid", "taxonkey", "specieskey")


def own_task(path: Path, columns: Mapping[str, str], photo_cache: Path) -> str:
    """The built-in task that suits a user's own files."""
    if not path.exists():
        raise InputError(f"--data: {path} does not exist. Check the path.")
    with ignoring_input_warnings():  # The loader will give them again.
        table = find_labels(path, columns, photo_cache)
        is_taxa = table and not table.is_chosen("label") and _names_taxa(table.rows())
    return "own-taxa" if is_taxa else "own-classes"


def _names_taxa(rows: Iterable[Row]) -> bool:
    """Whether a table's labels are scientific names, and not classes such as common names."""
    typed = set()
    for row in rows:
        if any(field.value for field in read_lineage(row.cells | {"species": ""}).values()):
            return True
        typed.add((row.cells["scientificName"], row.cells["taxonRank"], row.cells["species"]))
    if any(rank or _finest(name) or exact_rank_of(name) for name, rank, _ in typed if name):
        return True
    return _are_scientific(cell for *_, cell in typed)


def _are_scientific(cells: Iterable[str]) -> bool:
    names = {name for cell in set(cells) for name in BETWEEN_NAMES.split(cell)} - {""}
    names = {n for n in names if not (means_empty(n) or means_people(n) or says_unknown(n))}
    read = [*filter(None, map(_finest, names))]
    # A few common names look Latin, as Coati mundi does, and a few Latin ones look English.
    sure = [
        name for name in read if " " not in name or latinity(*name.split()[:2]) >= _SURELY_LATIN
    ]
    return bool(names) and (len(sure) >= len(names) / 8 or len(read) >= 0.8 * len(names))


def _finest(name: str) -> str | None:
    values = (field.value for field in reversed(read_lineage({"species": name}).values()))
    return next(filter(None, values), None)


def role_of_classes(table: CommonTable, rows: Sequence[Row]) -> str:
    """The role that holds a table's classes. Of two columns that differ, the user must choose."""
    if chosen := next((role for role in CLASS_ROLES if table.is_chosen(role)), None):
        return chosen
    role = next((role for role in CLASS_ROLES if any(row.cells[role] for row in rows)), "label")
    if table.export.format in _OWN_LAYOUTS:
        headings = [
            h for one in ("label", "vernacularName", "species") for h in table.headings_like(one)
        ]
        columns = {heading: _cells_under(heading, table, rows) for heading in headings}
        rivals = {h: cells for h, cells in columns.items() if not _are_scientific(cells)}
        _require_agreement(table, rivals, rows, words, "label")
    return role


def with_one_name(table: CommonTable, rows: Sequence[Row]) -> Sequence[Row]:
    """The rows of a table of scientific names, in which no two columns name different species.

    In GBIF's tables, `species` is the accepted name for `scientificName`, and so it stands.
    """
    is_gbifs = any(column_key(heading) in _OF_GBIF for heading in table.export.headings)
    if (
        table.export.format not in _OWN_LAYOUTS
        or is_gbifs
        or table.is_chosen("species")
        or not rows
    ):
        return rows
    if table.is_chosen("scientificName"):
        return [_by_scientific_name(row) for row in rows]
    headings = [*table.headings_like("species"), *table.headings_like("scientificName")]
    if len(headings) > 1:
        columns = {heading: _cells_under(heading, table, rows) for heading in headings}
        _require_agreement(table, columns, rows, _epithet, "scientificName")
    return rows


def _cells_under(heading: str, table: CommonTable, rows: Sequence[Row]) -> list[str]:
    """A column's cells, with blanks in the rows that stand for a second species."""
    is_in_use = table.columns.get("species") == heading
    cells = [row.cells["species"] if is_in_use else row.others.get(heading, "") for row in rows]
    is_first = [True, *(a.others is not b.others for a, b in pairwise(rows))]
    return [cell if first else "" for cell, first in zip(cells, is_first, strict=False)]


def _require_agreement(
    table: CommonTable,
    columns: Mapping[str, Sequence[str]],
    rows: Sequence[Row],
    meaning: Callable[[str], object],
    role: str,
) -> None:
    """Refuse two columns that both name something in one row, and not the same."""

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
    """A row without its ranks, where they are of another species than its scientificName."""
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
