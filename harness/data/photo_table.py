"""A folder of photographs with a table of labels, one row per file."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from ..core import TRAIN, InputError, Warn, some_of
from ..taxa import RANKS, read_lineage, read_name
from .classes import categories
from .dataset import Item, Listing, Loading
from .folders import FileIndex, is_photo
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
from .tables import TABLE_SUFFIXES, Row, find_table, read_table, unique_rows

TESTED = ("test", "val", "valid", "validation")
_NAMES = (*RANKS, "scientificName", "specificEpithet", "taxonRank")
# Of two spellings in one table, the later wins.
_ALIASES = (
    dict.fromkeys(["identifier", "accessURI", "associatedMedia", "photo", "image"], "file")
    | dict.fromkeys(["path", "image_path", "file_path", "filename"], "file")
    | dict.fromkeys(["occurrenceID", "catalogNumber", "organismID", "specimen_id"], "specimen")
    | {"taxon": "scientificName", "category": "label"}
    | CONTEXT_ALIASES
)
_ALIASES |= {f"dwc:{name}": _ALIASES.get(name, name) for name in [*_ALIASES, *_NAMES]}
_ENDINGS = {"family": ("idae", "aceae"), "order": ("ptera", "odea", "ales", "iformes")}


def load_photo_table(loading: Loading, *, unnamed_is_novel: bool = False) -> list[Item]:
    """The path is the table, or the folder that holds it.

    Rows are known unless their `split` says novel or, with `unnamed_is_novel`, they lack a species.
    """
    table = labels_table(loading.path, loading.warn)
    listed = [Row(n, cells | _lineage(cells)) for n, cells in _read(table, _NAMES)]
    if not any(row.cells[rank] for row in listed for rank in RANKS):
        raise InputError(
            f"{table} names no taxon. It needs one of the columns {', '.join(RANKS)} or "
            "scientificName; or, for other kinds of class, a column called label and the task "
            "own-classes."
        )
    items, found = [], list(_with_photos(table, listed, loading))
    check_labels(table, {row.number: row for _, _, row in found}.values(), loading.warn)
    for name, file, row in found:
        target, specimen = target_of(row), row.cells["specimen"] or name
        is_novel = unnamed_is_novel and read_lineage(row.cells)["species"].value is None
        split = _split(table, row, "novel" if is_novel else "known")
        cluster, fields = cluster_of(target, specimen), context_of(row, loading.levels)
        items.append(Item(name, (file,), target, split, specimen, cluster, fields))
    return items


def load_class_table(loading: Loading) -> Listing:
    """The same with a column `label`, or `class`, of any kind of class."""
    table, items = labels_table(loading.path, loading.warn), []
    for name, file, row in _with_photos(table, list(_read(table, ["label", "class"])), loading):
        label, specimen = row.cells["label"] or row.cells["class"], row.cells["specimen"] or name
        split = TRAIN if _split(table, row, "known") == TRAIN else "test"
        items.append(Item(name, (file,), {"class": label}, split, specimen, specimen))
    labels = sorted({item.target["class"] for item in items} - {""})
    if items and not labels:
        raise InputError(f"{table} gives no class. Add a column called label.")
    return Listing(items, categories(labels, table.parent, loading))


def names_taxa(table: Path) -> bool:
    return any(row.cells[name] for row in _read(table, _NAMES) for name in _NAMES)


def tables_in(folder: Path) -> list[Path]:
    """Those that could hold labels. Excel's lock files begin with a tilde."""
    return [
        path
        for path in sorted(folder.iterdir())
        if path.suffix.lower() in TABLE_SUFFIXES
        and not path.name.lower().startswith((".", "~", "classes.", "readme", "licen"))
        and (path.suffix.lower() != ".txt" or path.stem.lower() in ("labels", "occurrence"))
    ]


def labels_table(path: Path, warn: Warn) -> Path:
    if not path.is_dir():
        return path
    if table := find_table(path, "labels", warn):
        return table
    if len(tables := tables_in(path)) == 1:
        return tables[0]
    if tables:
        raise InputError(
            f"{path} holds several tables ({some_of([t.name for t in tables])}). Give --data the "
            "one with the labels."
        )
    raise InputError(
        f"{path} has no labels.csv. Add one with the columns file, {', '.join(RANKS)}."
    )


def _read(table: Path, labels: Sequence[str]) -> Iterator[Row]:
    optional = [*labels, "split", "specimen", *CONTEXT]
    aliases = {alias: name for alias, name in _ALIASES.items() if name in ("file", *optional)}
    return read_table(table, ["file"], optional, aliases)


def _lineage(cells: dict[str, str]) -> dict[str, str]:
    """Darwin Core gives the finest name in one column, whatever its rank."""
    names = {rank: cells[rank] for rank in RANKS}
    names["species"] = names["species"] or cells["specificEpithet"] * bool(names["genus"])
    if name := cells["scientificName"]:
        stated, word = cells["taxonRank"].lower(), name.split()[0]
        if read_name(name, "species").field.value and re.match(r"\S+ (\(\w+\) )?[a-z]", name):
            rank = "species"
        else:
            guess = next((r for r, ends in _ENDINGS.items() if word.endswith(ends)), "genus")
            is_between = word.endswith(("inae", "ini", "oidea")) or word == cells["family"]
            rank, name = stated.replace("species", "genus") or ("" if is_between else guess), word
        if rank in names and not names[rank] and name not in names.values():
            names[rank] = name
    return names | dict.fromkeys(_NAMES[len(RANKS) :], "")


def _with_photos(
    table: Path, listed: list[Row], loading: Loading
) -> Iterator[tuple[str, Path, Row]]:
    index, keyed, absent = FileIndex(table.parent), [], []
    for row in listed:
        cell = row.cells["file"]
        for spelling in (
            [cell] if "|" not in cell and index.photos_for(cell) else re.split(r" ?[|;] ?", cell)
        ):
            found = index.photos_for(spelling)
            if len(found) > 1:
                raise InputError(
                    f"{table}, row {row.number}: {spelling} could be {some_of(found)}. Write its "
                    "whole path."
                )
            keyed += [(name, row) for name in found]
            absent += [] if found else [spelling or f"row {row.number}"]
    rows = unique_rows(table, keyed, "file", meaning_of)
    photos = {name: file for name, file in index.files.items() if is_photo(name)}
    unlisted = [name for name in photos if name not in rows]
    report_unmatched(table, list(dict.fromkeys(absent)), unlisted, loading)
    return ((name, file, rows[name]) for name, file in photos.items() if name in rows)


def _split(table: Path, row: Row, default: str) -> str:
    split = row.cells["split"].lower()
    if split not in ("", "known", "novel", TRAIN, *TESTED):
        raise InputError(
            f"{table}, row {row.number}: split is {split!r}. Write known, novel, train or test."
        )
    return split if split in ("known", "novel", TRAIN) else default
