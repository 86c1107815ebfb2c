"""Hugging Face's image folders with metadata, and its Parquet files with the photos inside."""

import json
import re
from collections.abc import Iterable
from functools import partial
from pathlib import Path
from typing import Any

from ..core import TRAIN, InputError, PhotoSource, warn_of_input
from ..files.parquet import (
    parquet_files,
    parquet_length,
    parquet_rows,
    parquet_schema,
    plain_columns,
)
from ..files.tables import Row, read_whole_table, record
from ..files.text import mentions, read_text
from ..images.finding import inline_photos
from ..images.sources import DeferredPhoto
from .export import Export, Package, headings_of

_METADATA = ("metadata.csv", "metadata.jsonl", "metadata.parquet")
_TRAINING = re.compile(r"(?<![a-z])train(?:ing)?(?![a-z])")


def _metadata_files(path: Path) -> list[Path]:
    if path.is_file():
        return [path] if path.suffix.lower() == ".jsonl" else []
    patterns = (
        "metadata.jsonl",
        *(f"{depth}{n}" for depth in ("*/", "data/*/") for n in _METADATA),
    )
    found = sorted(file for pattern in patterns for file in path.glob(pattern))
    return [file for file in found if mentions(file, "file_name")]


def _read_folder(path: Path, photo_cache: Path) -> Export:
    root, records = path if path.is_dir() else path.parent, []
    for file in _metadata_files(path):
        folder = file.parent.relative_to(root).as_posix()
        for number, cells, _ in _metadata(file):
            name = f"{folder}/{cells.pop('file_name', '')}"
            records.append(Row(number, {"file": name, "split": _split(folder)} | cells))
    return _export("Hugging Face image folder", path, root, records)


def _metadata(file: Path) -> Iterable[Row]:
    if file.suffix.lower() != ".jsonl":
        return read_whole_table(file, "file_name", {"file_name": "file_name"})[1]
    rows = []
    for number, line in enumerate(read_text(file).split("\n"), 1):
        if not line.strip():
            continue
        try:
            rows.append(record(number, json.loads(line).items()))
        except (ValueError, AttributeError, RecursionError):
            raise InputError(
                f"{file}, line {number}: this is not a JSON object. Correct it."
            ) from None
    return rows


def _shards(path: Path) -> dict[Path, str]:
    """The Parquet files that hold photos, each with the name of that column."""
    files = parquet_files(path) if path.is_file() else _parquet_files_below(path)
    columns = {file: next(filter(_holds_photos, parquet_schema(file)), None) for file in files}
    return {file: column.name for file, column in columns.items() if column is not None}


def _parquet_files_below(folder: Path) -> list[Path]:
    """List the Parquet files at most two folders down, where a hub repository keeps them."""
    patterns = ("[!.]*.parquet", "[!.]*/[!.]*.parquet", "[!.]*/[!.]*/[!.]*.parquet")
    return sorted(file for pattern in patterns for file in folder.glob(pattern))


def _holds_photos(column: Any) -> bool:
    kind = str(column.type)
    is_feature = kind.startswith("struct<") and "bytes:" in kind
    return is_feature or ("binary" in kind and column.name in ("image", "img", "photo", "jpg"))


def _read_shards(path: Path, photo_cache: Path) -> Export:
    root, records = path if path.is_dir() else path.parent, []
    photos: dict[str, PhotoSource] = {}
    for file, column in _shards(path).items():
        shard = file.relative_to(root).as_posix()
        unpack = partial(inline_photos, file, folder=photo_cache, column=column)
        for number, cells, _ in _shard_rows(file):
            name = f"{shard}/{number}"
            photos[name] = DeferredPhoto(number, unpack)
            records.append(Row(number, {"split": _split(shard), **cells, "file": name}))
    return _export("Parquet with photos", path, root, records)._replace(photos=photos)


def _shard_rows(file: Path) -> Iterable[Row]:
    """Read a shard's rows, with class numbers replaced by the names in the file's metadata.

    The number -1 means no label, and gives a blank cell.
    """
    about = json.loads((parquet_schema(file).metadata or {}).get(b"huggingface", "{}"))
    features = about.get("info", {}).get("features", {})
    names = {c: dict(enumerate(f["names"])) for c, f in features.items() if "names" in f}
    if not (columns := plain_columns(file)):
        return (Row(n, {}) for n in range(1, parquet_length(file) + 1))
    return (
        record(
            n,
            [(c, names[c].get(v) if c in names else v) for c, v in zip(columns, row, strict=True)],
        )
        for n, row in enumerate(parquet_rows(file, columns), 1)
    )


def _split(path: str) -> str:
    return TRAIN if _TRAINING.search(path.lower()) else "test"


def _export(format: str, path: Path, root: Path, records: list[Row]) -> Export:
    """Make the export. A lone train split is tested, since the hub calls any only split train."""
    if records and all(row.cells["split"] == TRAIN for row in records):
        warn_of_input(f"{path} has only a train split, so that is what is tested.")
        records = [Row(number, cells | {"split": "test"}) for number, cells, _ in records]
    return Export(format, path, root, headings_of(records), records)


PARTS = [
    Package(lambda path: [path] if _metadata_files(path) else [], _read_folder, may_be_stray=True),
    Package(lambda path: [path] if _shards(path) else [], _read_shards, holds_photos=True),
]
