"""Choose the task for a user's own data: scientific names, or classes such as common names."""

from collections.abc import Iterable, Mapping
from pathlib import Path

from ...core import InputError, ignoring_input_warnings
from ...exports.finding import find_labels
from ...files.tables import Row
from ...taxa.empty_photos import means_empty, means_people
from ...taxa.english import latin_score
from ...taxa.lineage import read_lineage
from ...taxa.names import says_unknown
from ...taxa.ranks import exact_rank_of
from .names import BETWEEN_NAMES

_SURELY_LATIN = 2


def task_for_own_data(path: Path, columns: Mapping[str, str], photo_cache: Path) -> str:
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
    if any(rank or _finest_name(name) or exact_rank_of(name) for name, rank, _ in typed if name):
        return True
    return are_scientific(cell for *_, cell in typed)


def are_scientific(cells: Iterable[str]) -> bool:
    """Whether enough of a column's distinct labels read as scientific names."""
    names = {name for cell in set(cells) for name in BETWEEN_NAMES.split(cell)} - {""}
    names = {n for n in names if not (means_empty(n) or means_people(n) or says_unknown(n))}
    read = [*filter(None, map(_finest_name, names))]
    # Some common names look Latin ("Coati mundi"), and some Latin names look English.
    sure = [
        name for name in read if " " not in name or latin_score(*name.split()[:2]) >= _SURELY_LATIN
    ]
    return bool(names) and (len(sure) >= len(names) / 8 or len(read) >= 0.8 * len(names))


def _finest_name(name: str) -> str | None:
    values = (field.value for field in reversed(read_lineage({"species": name}).values()))
    return next(filter(None, values), None)
