"""Helpers for the loaders of labelled specimens."""

from collections.abc import Collection, Iterable, Mapping
from pathlib import Path
from typing import Any

from ..core import INVALID, Warn, counted, some_of
from ..files.tables import Row
from ..taxa.lineage import read_lineage
from ..taxa.ranks import RANKS, Ranks, rank_suggested_by, with_default_ranks
from .dataset import LoadContext

UNASKED_LABEL = "unasked label"
"""The tag of a sample whose finest label is at a rank that its task does not ask for."""
CONTEXT = ("place", "date")
CONTEXT_ALIASES = {
    "country": "place",
    "location": "place",
    "locality": "place",
    "eventDate": "date",
}


def context_of(row: Row, context: LoadContext) -> dict[str, str]:
    """The row's place and date, if the prompt is to include them."""
    return {name: row.cells[name] for name in CONTEXT} if context.switches.tells_context else {}


def target_of(row: Row, ranks: Ranks = RANKS) -> dict[str, str]:
    """A row's labels as they are written, at `ranks` and at the four default ranks."""
    return {rank: row.cells.get(rank, "") for rank in with_default_ranks(ranks)}


def names_of(labels: Mapping[str, Any], ranks: Ranks = RANKS) -> dict[str, str]:
    """The labels as a model should write them."""
    return {rank: field.value or "Unknown" for rank, field in read_lineage(labels, ranks).items()}


def with_parsed_names(cells: dict[str, str]) -> dict[str, object]:
    """A row with its names parsed, so that "plexippus" compares equal to "Danaus plexippus"."""
    return {**cells, **{rank: field.value for rank, field in read_lineage(cells).items()}}


def cluster_of(target: dict[str, str], specimen: str) -> str:
    """A sample's species, within which errors are correlated, or its specimen if it has none."""
    return read_lineage(target)["species"].value or specimen


def check_labels(table: Path, rows: Iterable[Row], warn: Warn) -> None:
    """Warn of labels that cannot be read, stand in the wrong column or contradict their genus."""
    unread, mismatched, misplaced = [], [], []
    for row in rows:
        lineage = read_lineage(row.cells)
        unread += [
            f"{row.cells[rank]!r} (row {row.number})"
            for rank in RANKS
            if row.cells[rank] and lineage[rank] == INVALID
        ]
        misplaced += [
            f"{name} as {rank} (row {row.number})"
            for rank in ("order", "genus")
            if (name := lineage[rank].value) and rank_suggested_by(name) in ("family", "subfamily")
        ]
        genus, species = lineage["genus"].value, lineage["species"].value
        if genus and species and not species.startswith(f"{genus} "):
            mismatched.append(f"{species} in {genus} (row {row.number})")
    if unread:
        warn(
            f"{table}: {counted(len(unread), 'label')} cannot be read as one scientific name and "
            f"will count as blank: {some_of(unread)}."
        )
    if misplaced:
        warn(f"{table}: some names seem to be in the wrong column: {some_of(misplaced)}.")
    if mismatched:
        warn(f"{table}: the species does not match the genus column: {some_of(mismatched)}.")


def report_unmatched(
    table: Path, rows: Collection[str], photos: Collection[str], context: LoadContext
) -> None:
    """Warn of rows without photos and photos without rows, and note them for `harness check`."""
    warn = context.warn
    context.left_out.setdefault("rows", []).extend(rows)
    context.left_out.setdefault("photos", []).extend(photos)
    if rows:
        warn(f"{table}: left out {counted(len(rows), 'row')} without photos: {some_of(rows)}.")
    if photos:
        warn(f"{table}: left out {counted(len(photos), 'photo')} without a row: {some_of(photos)}.")
