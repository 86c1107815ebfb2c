"""Write files whole or not at all, and move rows of text in and out of Parquet."""

import io
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import Any, BinaryIO

import msgspec

from ..core import InputError

_ROWS_PER_GROUP = 10_000


def cannot_write(path: Path, error: OSError) -> InputError:
    return InputError(
        f"{path} cannot be written ({error.strerror or error}). --results and --cache "
        "must be folders that you can write to, on a disk with room."
    )


def write_atomically(path: Path, write: Callable[[BinaryIO], object]) -> None:
    draft = path.with_name(f".{path.name}.{os.getpid()}")
    try:
        with draft.open("wb") as file:
            write(file)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def write_json(path: Path, value: object) -> None:
    text = msgspec.json.format(msgspec.json.encode(value)) + b"\n"
    write_atomically(path, lambda file: file.write(text))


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
