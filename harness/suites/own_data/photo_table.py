"""A folder of photographs with a table of labels, one row per file."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from ...core import ABSTAINED, TRAIN, InputError, Warn, counted, some_of
from ...datasets.classes import categories, with_merged_labels
from ...datasets.dataset import Item, Listing, LoadContext, Loader
from ...datasets.frames import ListedFiles, is_saved_frame
from ...datasets.labels import (
    CONTEXT,
    CONTEXT_ALIASES,
    check_labels,
    cluster_of,
    context_of,
    meaning_of,
    report_unmatched,
    target_of,
)
from ...files.tables import TABLE_SUFFIXES, Row, find_table, read_table, unique_rows
from ...images.finding import FileIndex, is_photo
from ...taxa.lineage import read_lineage
from ...taxa.names import read_name
from ...taxa.ranks import RANKS, rank_suggested_by, ranks_above
from ...taxa.spelling import HYBRID_SIGN

TRAINING, TESTED = (TRAIN, "training"), ("test", "testing", "val", "valid", "validation")
_NAMES = (*RANKS, "scientificName", "specificEpithet", "taxonRank")
# Of two spellings in one table, the later wins.
_ALIASES = (
    dict.fromkeys(["identifier", "accessURI", "associatedMedia", "photo", "image"], "file")
    | dict.fromkeys(
        ["path", "image_path", "file_path", "image_name", "photo_name", "filename"], "file"
    )
    | dict.fromkeys(["occurrenceID", "catalogNumber", "organismID", "specimen_id"], "specimen")
    | {"taxon": "scientificName", "category": "label", "common_name": "vernacularName"}
    | CONTEXT_ALIASES
)
_ALIASES |= {f"dwc:{name}": _ALIASES.get(name, name) for name in [*_ALIASES, *_NAMES]}
_CLASS_COLUMNS = ("label", "vernacularName", "species", "class")


def load_photo_table(context: LoadContext, *, unnamed_is_novel: bool = False) -> list[Item]:
    """The path is the table, or the folder that holds it.

    Rows are known unless their `split` says novel or, with `unnamed_is_novel`, they lack a species.
    """
    table = labels_table(context.path, context.warn)
    listed = _lineages(table, context.warn)
    if listed and not _has_names(listed):
        raise InputError(
            f"{table} gives no scientific name. It needs one of the columns {', '.join(RANKS)} or "
            "scientificName. For common names or other classes, use the task own-classes."
        )
    items, found = [], list(_with_photos(table, listed, context))
    check_labels(table, {row.number: row for _, _, row in found}.values(), context.warn)
    for name, file, row in found:
        target, specimen = target_of(row), row.cells["specimen"] or name
        is_novel = unnamed_is_novel and read_lineage(row.cells)["species"].value is None
        split = _split(table, row, "novel" if is_novel else "known")
        cluster, fields = cluster_of(target, specimen), context_of(row, context)
        items.append(
            Item(name, (file,), target, split, specimen, cluster, fields, columns=row.others)
        )
    if blank := [item.id for item in items if item.split == "known" and not _is_named(item.target)]:
        context.warn(
            f"{table}: {counted(len(blank), 'photo')} with no usable label would be asked about "
            f"and not scored: {some_of(blank)}."
        )
    return items


def load_class_table(context: LoadContext) -> Listing:
    """The same with a column of any other kind of class, such as common names."""
    table, items = labels_table(context.path, context.warn), []
    listed = list(_read(table, _CLASS_COLUMNS))
    column = next((c for c in _CLASS_COLUMNS if any(row.cells[c] for row in listed)), "label")
    for name, file, row in _with_photos(table, listed, context):
        label, specimen = row.cells[column], row.cells["specimen"] or name
        split = TRAIN if _split(table, row, "known") == TRAIN else "test"
        target = {"class": label}
        items.append(Item(name, (file,), target, split, specimen, specimen, columns=row.others))
    items = with_merged_labels(items, context.warn)
    labels = sorted({item.target["class"] for item in items} - {""})
    if items and not labels:
        raise InputError(f"{table} gives no labels. Add a column called scientificName or label.")
    return Listing(items, categories(labels, table.parent, context))


def names_taxa(table: Path) -> bool:
    return _has_names(_lineages(table, lambda warning: None))


def _has_names(rows: list[Row]) -> bool:
    return any(_is_named(row.cells) for row in rows)


def _is_named(cells: dict[str, str]) -> bool:
    return any(field.value for field in read_lineage(cells).values())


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
    if len(tables := tables_in(path)) > 1:
        tables = [*filter(lists_files, tables)] or tables
    if len(tables) == 1:
        return tables[0]
    if tables:
        raise InputError(
            f"{path} holds several tables ({some_of([t.name for t in tables])}). Give --data the "
            "one with the labels."
        )
    raise InputError(
        f"{path} has no labels.csv. Add one with the columns file, {', '.join(RANKS)}."
    )


def lists_files(table: Path) -> bool:
    try:
        return next(_read(table, ()), None) is not None
    except InputError:
        return False


def _read(table: Path, labels: Sequence[str]) -> Iterator[Row]:
    optional = [*labels, "split", "specimen", *CONTEXT]
    aliases = {alias: name for alias, name in _ALIASES.items() if name in ("file", *optional)}
    return read_table(table, ["file"], optional, aliases, others_than=["file", "split", *RANKS])


def _lineages(table: Path, warn: Warn) -> list[Row]:
    """Darwin Core gives the finest name in one column, whatever its rank."""
    rows, unplaced = [], []
    for number, cells, others in _read(table, _NAMES):
        names = {rank: cells[rank] for rank in RANKS}
        if names["genus"] and not names["species"]:
            names["species"] = cells["specificEpithet"]
        if (name := cells["scientificName"]) and name not in names.values():
            if not (rank := _rank_of(name, cells)):
                unplaced.append(f"{name} (row {number})")
            elif rank in names and not names[rank]:
                names[rank] = name if rank == "species" else _first_word(name)
        rows.append(Row(number, cells | dict.fromkeys(_NAMES, "") | names, others))
    if unplaced:
        warn(f"{table}: not scored, for want of a taxonRank: {some_of(unplaced)}.")
    return rows


def _rank_of(name: str, cells: dict[str, str]) -> str | None:
    """The rank of a scientificName, from the row's taxonRank or else from its form."""
    stated, reading = cells["taxonRank"].lower(), read_name(name, "species")
    is_open = bool(reading.field == ABSTAINED and reading.coarser and " " in name)
    has_epithet = " " in (reading.field.value or "") or rank_suggested_by(name) == "species"
    if has_epithet and not is_open and stated not in ranks_above("species"):
        return "species"
    if stated and not (is_open and stated == "species"):
        return stated
    suggested = rank_suggested_by(word := _first_word(name))
    if suggested == "family" or (suggested == "order" and not cells["family"]):
        return suggested
    could_be_genus = suggested in (None, "order") and word != cells["order"]
    return "genus" if could_be_genus and (is_open or cells["family"]) else None


def _first_word(name: str) -> str:
    return next((word for word in name.split() if word not in (HYBRID_SIGN, "x")), name)


def _with_photos(
    table: Path, listed: list[Row], context: LoadContext
) -> Iterator[tuple[str, Path, Row]]:
    index: FileIndex | ListedFiles
    if is_saved_frame(table, context.photo_cache):
        index = ListedFiles(row.cells["file"] for row in listed)
    else:
        index = FileIndex(table.parent)
    keyed, absent = [], []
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
    report_unmatched(table, list(dict.fromkeys(absent)), unlisted, context)
    return ((name, file, rows[name]) for name, file in photos.items() if name in rows)


def _split(table: Path, row: Row, default: str) -> str:
    split = row.cells["split"].lower()
    if split not in ("", "known", "novel", *TRAINING, *TESTED):
        raise InputError(
            f"{table}, row {row.number}: split is {split!r}. Write known, novel, train or test."
        )
    return TRAIN if split in TRAINING else split if split in ("known", "novel") else default


PARTS = [Loader("photo-table", load_photo_table)]
