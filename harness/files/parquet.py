"""Stream Parquet files, whose photos may be far more than fits in memory."""

import io
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import Any, BinaryIO

import msgspec

from ..core import InputError
from .folders import visible_files
from .writing import write_atomically

_ROWS_AT_ONCE = 10_000

_ROWS_PER_GROUP = 10_000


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
    """`columns` maps each name to its Arrow type."""
    import pyarrow as pa
    import pyarrow.json
    import pyarrow.parquet

    schema = pa.schema([(name, pa.type_for_alias(alias)) for name, alias in columns.items()])
    options = pyarrow.json.ParseOptions(explicit_schema=schema)
    objects = (dict(zip(columns, row, strict=True)) for row in rows)

    def as_table(group: list[dict[str, object]]) -> Any:
        """By way of JSON, since building arrays from Python lists makes pyarrow import pandas."""
        lines = msgspec.json.Encoder().encode_lines(group)
        whole = pyarrow.json.ReadOptions(block_size=len(lines) + 1, use_threads=False)
        try:
            return pyarrow.json.read_json(io.BytesIO(lines), whole, options)
        except pa.ArrowInvalid:  # Its parser has a limit on one row's length.
            return pa.Table.from_pylist(group, schema)

    def write(file: BinaryIO) -> None:
        with pyarrow.parquet.ParquetWriter(file, schema) as writer:
            while group := list(islice(objects, _ROWS_PER_GROUP)):
                writer.write_table(as_table(group))

    write_atomically(path, write)


def read_parquet(path: Path) -> Iterator[dict[str, Any]]:
    import pyarrow.parquet

    with pyarrow.parquet.ParquetFile(path) as file:
        for batch in file.iter_batches(_ROWS_PER_GROUP, use_threads=False):
            yield from batch.to_pylist()
