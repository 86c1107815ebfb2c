"""Stream Parquet files, whose photos may be far more than fits in memory."""

import hashlib
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from ..core import InputError, PhotoSource
from .folders import visible_files
from .photo_cache import store_photo
from .photos import Missing

_ROWS_AT_ONCE, _PHOTOS_AT_ONCE = 10_000, 8


def parquet_files(path: Path) -> list[Path]:
    if path.is_file():
        return [path] if path.suffix.lower() == ".parquet" else []
    return [file for name, file in visible_files(path) if name.lower().endswith(".parquet")]


def parquet_columns(path: Path) -> list[str]:
    with _opened(path) as file:
        return list(file.schema_arrow.names)


def parquet_rows(
    path: Path, columns: Sequence[str], at_once: int = _ROWS_AT_ONCE
) -> Iterator[tuple[Any, ...]]:
    with _opened(path) as file:
        for batch in file.iter_batches(at_once, columns=columns, use_threads=False):
            yield from zip(*(batch[name].to_pylist() for name in columns), strict=True)


def inline_photos(path: Path, rows: Collection[int], folder: Path) -> dict[int, PhotoSource]:
    """Copy these rows' photos (counted from 1) into `folder`, where each can be read alone."""
    if "image" not in parquet_columns(path):
        raise InputError(f"{path}: no column is called image. Use the data set's published files.")
    found: dict[int, PhotoSource] = {}
    cells = parquet_rows(path, ["image"], _PHOTOS_AT_ONCE)
    for number, (cell,) in zip(range(1, max(rows, default=0) + 1), cells, strict=False):
        if number in rows:
            data = cell.get("bytes") if isinstance(cell, dict) else cell
            if isinstance(data, bytes):
                found[number] = store_photo(folder / hashlib.sha256(data).hexdigest(), data)
            else:
                found[number] = Missing(f"row {number} of {path.name} holds no photo")
    return found


@contextmanager
def _opened(path: Path) -> Iterator[Any]:
    import pyarrow
    import pyarrow.parquet

    try:
        with pyarrow.parquet.ParquetFile(path, buffer_size=1 << 20, pre_buffer=False) as file:
            yield file
    except (OSError, pyarrow.ArrowException) as error:
        raise InputError(f"{path} cannot be read as Parquet ({error}). Get a whole copy.") from None
