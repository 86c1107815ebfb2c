"""Stream Parquet files, whose photos may be far more than fits in memory."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import msgspec

from ..core import InputError
from .folders import visible_files
from .writing import atomic_path

_ROWS_AT_ONCE = 10_000

_BYTES_PER_GROUP = 1_000_000


def parquet_files(path: Path) -> list[Path]:
    """The Parquet file at this path, or all those below this folder."""
    if path.is_file():
        return [path] if path.suffix.lower() == ".parquet" else []
    return [file for name, file in visible_files(path) if name.lower().endswith(".parquet")]


def parquet_columns(path: Path) -> list[str]:
    return list(parquet_schema(path).names)


def parquet_schema(path: Path) -> Any:
    with _opened(path) as file:
        return file.schema_arrow


def parquet_length(path: Path) -> int:
    with _opened(path) as file:
        return int(file.metadata.num_rows)


def plain_columns(path: Path) -> list[str]:
    """The names of the columns that hold one text, number or date."""
    columns = parquet_schema(path)
    return [c.name for c in columns if not c.type.num_fields and "binary" not in str(c.type)]


def parquet_rows(
    path: Path, columns: Sequence[str], at_once: int = _ROWS_AT_ONCE
) -> Iterator[tuple[Any, ...]]:
    """Stream some columns of a user's Parquet file, as tuples."""
    with _opened(path) as file:
        for batch in file.iter_batches(at_once, columns=columns, use_threads=False):
            yield from zip(*(batch[name].to_pylist() for name in columns), strict=True)


@contextmanager
def _opened(path: Path) -> Iterator[Any]:
    import pyarrow
    import pyarrow.parquet

    try:
        with pyarrow.parquet.ParquetFile(path, buffer_size=1 << 20, pre_buffer=False) as file:
            yield file
    except (OSError, pyarrow.ArrowException) as error:
        raise InputError(f"{path} cannot be read as Parquet ({error}). Get a whole copy.") from None


def write_parquet(path: Path, columns: dict[str, str], rows: Iterable[Sequence[object]]) -> None:
    """Stream rows into a Parquet file. `columns` maps each name to its Arrow type."""
    import nanoarrow  # Given plain values, pyarrow would import pandas, which takes 0.2 s.
    import pyarrow
    import pyarrow.parquet

    schema = pyarrow.schema(columns.items())
    with (
        atomic_path(path) as draft,
        draft.open("wb") as file,
        pyarrow.parquet.ParquetWriter(file, schema) as writer,
    ):
        for group in _row_groups(rows):
            arrays = [
                pyarrow.array(nanoarrow.c_array(cells, arrow_type))
                for cells, arrow_type in zip(zip(*group, strict=True), schema.types, strict=True)
            ]
            writer.write_table(pyarrow.Table.from_arrays(arrays, schema=schema))


def read_parquet(path: Path) -> Iterator[dict[str, Any]]:
    """Stream the rows of a Parquet file that the harness wrote, as dictionaries."""
    for columns in read_columns(path):
        for cells in zip(*columns.values(), strict=True):
            yield dict(zip(columns, cells, strict=True))


def read_columns(path: Path) -> Iterator[dict[str, list[Any]]]:
    """Stream a Parquet file that the harness wrote, in batches of rows, each as its columns."""
    import pyarrow.parquet

    with pyarrow.parquet.ParquetFile(path) as file:
        for batch in file.iter_batches(_ROWS_AT_ONCE, use_threads=False):
            yield batch.to_pydict()


def _row_groups(rows: Iterable[Sequence[object]]) -> Iterator[list[Sequence[object]]]:
    """Split rows into row groups by size and not by count, since one may hold a very long reply."""
    group, size = [], 0
    for row in rows:
        group.append(row)
        size += len(msgspec.msgpack.encode(row)) + 8 * len(row)
        if size > _BYTES_PER_GROUP:
            yield group
            group, size = [], 0
    if group:
        yield group
