"""What a study did in one period, kept beside its runs for `history` and the report."""

import os
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated

import msgspec
from msgspec import Meta, Struct

from ..core import InputError, clean_text, digest
from ..files.writing import cannot_write, write_json

STUDY_FORMAT = 1


class Gate(Struct, frozen=True, forbid_unknown_fields=True):
    """A study's `[gate]`: the largest drop that is tolerated."""

    max_drop: Annotated[float, Meta(ge=0)]
    metric: str | None = None
    """The metric to watch. None means each task's primary metric."""


class StudyRecord(Struct, frozen=True, kw_only=True):
    """One study in one period. Models are named as ROUTE:MODEL, and runs by their folders."""

    format: int = STUDY_FORMAT
    study: str
    period: str
    runs: list[str] = []
    bridges: list[str] = []
    """The runs that asked an earlier prompt once more."""
    successors: dict[str, str] = {}
    retired: list[str] = []
    gate: Gate | None = None


class _Format(Struct):
    format: int


def study_name(file: Path, results: Path) -> str:
    """Name a study by its file's place beside the results, which survives moving them together."""
    try:
        place = Path(os.path.relpath(file.resolve(), results.resolve()))
    except ValueError:  # On Windows they may be on different drives.
        place = file.resolve()
    return f"{_slug(file.stem)}-{digest(clean_text(place.as_posix()))[:6]}"


def save_record(results: Path, record: StudyRecord) -> None:
    name = f"{record.study}-{_slug(record.period)}-{digest(record.period)[:4]}.json"
    path = results / "studies" / name
    try:
        write_json(path, record)
    except OSError as error:
        raise cannot_write(path, error) from None


def stored_records(folders: Iterable[Path]) -> list[StudyRecord]:
    """Read the records of every study in these results folders."""
    paths = (path for results in sorted(folders) for path in results.glob("studies/[!.]*.json"))
    return [_read(path) for path in sorted(paths)]


def _read(path: Path) -> StudyRecord:
    try:
        content = path.read_bytes()
        if msgspec.json.decode(content, type=_Format).format > STUDY_FORMAT:
            raise InputError(f"{path}: a newer vlm-harness wrote it. Upgrade to open it.")
        return msgspec.json.decode(content, type=StudyRecord)
    except (OSError, msgspec.DecodeError) as error:
        raise InputError(f"{path} cannot be read ({error}). Restore or delete it.") from None


def _slug(text: str) -> str:
    return re.sub(r"[^a-z0-9]+", "-", text.lower()).strip("-")[:40]
