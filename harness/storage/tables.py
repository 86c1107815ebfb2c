"""Read and write a run's Parquet files: its samples, photos, user's columns and records."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from functools import cache
from operator import attrgetter
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from ..core import Answer, Failure, Field, Inputs, Record, Reply, Sample, clean_text, total_usage
from ..files.parquet import read_columns, read_parquet, write_parquet
from ..taxa.lineage import EMPTY

_AS_TEXT = ("id", "split", "cluster", "fault", "parent", "variant")
_AS_JSON: dict[str, Callable[[str], Any]] = {
    "inputs": msgspec.json.Decoder(Inputs).decode,
    "target": msgspec.json.Decoder(dict).decode,
    "tags": msgspec.json.Decoder(dict).decode,
}
_REQUIRED_COLUMNS = ["sample", "split", "cluster", "variant", "status", "error", "reply", "model"]
"""The columns that records.parquet has had in every release. Older runs lack some others."""
_RECORD_COLUMNS = {
    **dict.fromkeys(["sample", "split", "cluster", "variant", "status", "error"], "string"),
    **dict.fromkeys(["reply", "model", "keys", "resolved", "read_by"], "string"),
    **{"input_tokens": "int64", "output_tokens": "int64", "cost_usd": "float64"},
    **{"thoughts": "string", "reasoning_tokens": "int64", "latency_s": "float64"},
    **{"turns": "int64", "tool_calls": "int64"},
}


def write_samples(path: Path, samples: Iterable[Sample]) -> None:
    """Write samples.parquet, which has a column for each field of a Sample."""
    as_text, as_json = attrgetter(*_AS_TEXT), attrgetter(*_AS_JSON)
    rows = ((*as_text(sample), *map(_json, as_json(sample))) for sample in samples)
    write_parquet(path, dict.fromkeys([*_AS_TEXT, *_AS_JSON], "string"), rows)


def read_samples(path: Path) -> list[Sample]:
    """The samples in samples.parquet."""
    samples: list[Sample] = []
    for columns in read_columns(path):
        for name, decode in _AS_JSON.items():
            # Equal cells are decoded once and share one object, which saves time and memory.
            decoded = {text: decode(text) for text in set(columns[name])}
            columns[name] = [decoded[text] for text in columns[name]]
        samples += map(Sample, *(columns[name] for name in Sample.__struct_fields__))
    return samples


class PhotoFile(NamedTuple):
    """A photo's path at the time of the run, and its size in pixels, which older runs lack."""

    path: Path
    width: int | None = None
    height: int | None = None


def write_photo_files(path: Path, photos: Mapping[str, PhotoFile]) -> None:
    rows = ((sha256, clean_text(str(file)), *size) for sha256, (file, *size) in photos.items())
    columns = {"sha256": "string", "path": "string", "width": "int64", "height": "int64"}
    write_parquet(path, columns, rows)


def read_photo_files(path: Path) -> dict[str, PhotoFile]:
    return {
        row["sha256"]: PhotoFile(Path(row["path"]), row.get("width"), row.get("height"))
        for row in read_parquet(path)
    }


def write_own_columns(path: Path, columns: Mapping[str, Mapping[str, str]]) -> None:
    rows = ((sample, _json(cells)) for sample, cells in columns.items())
    write_parquet(path, {"sample": "string", "cells": "string"}, rows)


def read_own_columns(path: Path) -> dict[str, dict[str, str]]:
    decode = msgspec.json.Decoder(dict[str, str]).decode
    return {row["sample"]: decode(row["cells"]) for row in read_parquet(path)}


def read_records(path: Path, fields: Sequence[str]) -> list[dict[str, Any]]:
    """The rows of records.parquet. Raises KeyError if it lacks a column that every release has."""
    rows = list(read_parquet(path))
    per_field = [
        f"{f}_{part}" for f in fields for part in ("label", "answer", "status", "confidence")
    ]
    for column in [*_REQUIRED_COLUMNS, *per_field]:
        if rows and column not in rows[0]:
            raise KeyError(column)
    return rows


def stored_answer(row: Mapping[str, Any], fields: Sequence[str]) -> Answer:
    """The Answer in a row of records.parquet, without parsing its reply again."""
    answered = {
        name: Field(row[status], _decode_cell(row[answer]), row[confidence])
        for name, status, answer, confidence in map(_columns_of_field, fields)
    }
    return Answer(answered, row.get("read_by") or "")


@cache
def _columns_of_field(name: str) -> tuple[str, str, str, str]:
    return name, f"{name}_status", f"{name}_answer", f"{name}_confidence"


def _decode_cell(cell: str | None) -> object:
    if cell and cell.startswith("["):
        with suppress(msgspec.DecodeError):  # A class's name may begin like a list.
            return msgspec.json.decode(cell, type=tuple[str | tuple[str | float, ...], ...])
    return cell


def write_records(path: Path, records: Iterable[Record], fields: Sequence[str]) -> None:
    write_parquet(path, _columns(fields), (_record_row(record, fields) for record in records))


def record_cells(record: Record, fields: Sequence[str]) -> dict[str, Any]:
    """The row that a record has in records.parquet."""
    return dict(zip(_columns(fields), _record_row(record, fields), strict=True))


def _columns(fields: Sequence[str]) -> dict[str, str]:
    per_field = [name for f in fields for name in (f"{f}_label", f"{f}_answer", f"{f}_status")]
    confidences = {f"{field}_confidence": "float64" for field in fields}
    return _RECORD_COLUMNS | dict.fromkeys(per_field, "string") | confidences


def _record_row(record: Record, fields: Sequence[str]) -> list[object]:
    sample, keys, replies, result = record
    merged = _merge_replies(replies)
    usage, changes = merged.usage, sample.name_notes.get("changes")
    row: list[object] = [
        *(sample.id, sample.split, sample.cluster, sample.variant, record.status),
        result.message if isinstance(result, Failure) else None,
        merged.text if replies else None,
        merged.model,
        " ".join(keys),
        "; ".join(changes) if changes else None,
        result.rule if isinstance(result, Answer) and result.rule else None,
        usage and usage.input,
        usage and usage.output,
        merged.cost_usd,
        merged.thoughts or None,
        usage and usage.reasoning,
        merged.latency_s,
        sum(reply.steps is None for reply in replies),
        len(merged.calls),
    ]
    labels, confidences = sample.labels_as_written, []
    for name in fields:
        label = labels.get(name)
        label = EMPTY if label == [] and "species" in labels else _encode_cell(label or None)
        if isinstance(result, Answer):
            field = result.fields[name]
            row += label, _encode_cell(field.value), field.status
            confidences.append(field.confidence)
        else:
            row += label, None, "failed"
            confidences.append(None)
    return row + confidences


def _merge_replies(replies: Sequence[Reply]) -> Reply:
    """Merge the replies of all turns and draws: join their texts, and add up usage and cost."""
    if len(replies) == 1:
        return replies[0]
    costs = [reply.cost_usd for reply in replies if reply.cost_usd is not None]
    latencies = [reply.latency_s for reply in replies if reply.latency_s is not None]
    return Reply(
        "\n\n".join(reply.text for reply in replies),
        model=next((reply.model for reply in reversed(replies) if reply.model), None),
        usage=total_usage(reply.usage for reply in replies),
        cost_usd=sum(costs) if costs and len(costs) == len(replies) else None,
        thoughts="\n\n".join(reply.thoughts for reply in replies if reply.thoughts),
        latency_s=sum(latencies) if latencies else None,
        calls=tuple(call for reply in replies for call in reply.calls),
    )


def _encode_cell(value: object) -> str | None:
    if value is None or isinstance(value, str):
        return value
    if isinstance(value, bytes):  # An embedding, which only the journal keeps.
        return None
    return _json(value)


def _json(value: object) -> str:
    return msgspec.json.encode(value).decode()
