"""A folder of photographs with a table of labels, one row per file."""

from pathlib import Path

from ..core import InputError
from ..taxa import RANKS, read_lineage
from .dataset import Item, Loading
from .folders import is_photo, portable_name, visible_files
from .labels import (
    CONTEXT,
    CONTEXT_ALIASES,
    check_labels,
    cluster_of,
    context_of,
    meaning_of,
    report_unmatched,
    target_of,
)
from .tables import Row, find_table, read_table, unique_rows


def load_photo_table(loading: Loading, *, unnamed_is_novel: bool = False) -> list[Item]:
    """The path is the table, or the folder that holds labels.csv.

    Rows are known unless their `split` says novel or, with `unnamed_is_novel`, they lack a species.
    """
    path, warn = loading.path, loading.warn
    table = find_table(path, "labels", warn) if path.is_dir() else path
    if table is None:
        raise InputError(
            f"{path} has no labels.csv. Add one with the columns file, {', '.join(RANKS)}."
        )
    listed = read_table(table, ["file", *RANKS], ["split", "specimen", *CONTEXT], CONTEXT_ALIASES)
    rows = unique_rows(
        table, ((portable_name(row.cells["file"]), row) for row in listed), "file", meaning_of
    )
    photos = {name: file for name, file in visible_files(table.parent) if is_photo(name)}
    report_unmatched(
        table,
        rows=[name for name in rows if name not in photos],
        photos=[name for name in photos if name not in rows],
        warn=warn,
    )
    check_labels(table, rows.values(), warn)
    items = []
    for name, file in photos.items():
        if row := rows.get(name):
            target, specimen = target_of(row), row.cells["specimen"] or name
            split = _split(table, row, unnamed_is_novel)
            cluster, fields = cluster_of(target, specimen), context_of(row, loading.levels)
            items.append(Item(name, (file,), target, split, specimen, cluster, fields))
    return items


def _split(table: Path, row: Row, unnamed_is_novel: bool) -> str:
    unnamed = read_lineage(row.cells)["species"].value is None
    split = row.cells["split"].lower() or ("novel" if unnamed and unnamed_is_novel else "known")
    if split not in ("known", "novel"):
        raise InputError(f"{table}, row {row.number}: split is {split!r}. Write known or novel.")
    return split
