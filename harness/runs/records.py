"""Extend a run's records with right-or-wrong marks, photo details and the user's own columns."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..catalog.task import Task
from ..core import Sample, digest
from ..files.numbers import as_numbers
from ..scoring.marking import Marked
from ..storage.folder import RunFolder
from ..storage.tables import PhotoFile, stored_answer

if TYPE_CHECKING:
    import pandas

Columns = dict[str, list[Any]]
Records = Sequence[Mapping[str, Any]]
_RUN_COLUMNS = ("run", "task", "backend", "period", "setup")
"""The columns that identify the run in a dataframe of several runs."""


def mark_records(task: Task, samples: Sequence[Sample], records: Records) -> list[Marked]:
    """Mark each record right or wrong. `samples` must hold the labels that scoring used."""
    fields = task.shape.fields
    columns = ["read_by", *(f"{name}_{part}" for name in fields for part in ("answer", "status"))]
    marks_by_key: dict[object, Marked] = {}
    marked = []
    for sample, record in zip(samples, records, strict=True):
        # Samples with equal labels share one dictionary of them, so most are marked only once.
        key = (id(sample.target), sample.split, *map(record.get, columns))
        if key not in marks_by_key:
            answer = None if record["status"] == "failed" else stored_answer(record, fields)
            marks_by_key[key] = task.marker(sample, answer)
        marked.append(marks_by_key[key])
    return marked


def full_record_builder(folder: RunFolder) -> Callable[[Sample, Mapping[str, Any]], dict[str, Any]]:
    """Make the function that adds to a record the user's columns and any added metrics' values.

    An added metric's value is left out if the sample's reply or answer has changed since.
    """
    columns, added = folder.read_own_columns(), folder.read_added_metrics()

    def full_record(sample: Sample, row: Mapping[str, Any]) -> dict[str, Any]:
        values = {
            f"metric:{name}": by_sample[sample.id]
            for name, by_sample in added.values.items()
            if added.seen[name].get(sample.id) == digest_of_answer(row)
        }
        return {**row, **values, "columns": columns.get(sample.parent or sample.id, {})}

    return full_record


def digest_of_answer(row: Mapping[str, Any]) -> str:
    """A short hash of a record's reply and of the answer that was read from the reply."""
    return digest([row["reply"], *(row[c] for c in sorted(row) if c.endswith("_answer"))])[:12]


def photo_columns(folder: RunFolder, samples: Sequence[Sample]) -> Columns:
    """The path and size of each sample's first photo."""
    files = folder.read_photo_files()
    first_photos: list[PhotoFile | None] = [
        files.get(sample.inputs.images[0].sha256) if sample.inputs.images else None
        for sample in samples
    ]
    return {
        "photo_path": [file and str(file.path) for file in first_photos],
        "photo_width": [file and file.width for file in first_photos],
        "photo_height": [file and file.height for file in first_photos],
    }


def own_columns(folder: RunFolder, samples: Sequence[Sample]) -> Columns:
    """The other columns of the user's table, with a cell for each sample. Numbers are parsed."""
    by_sample = folder.read_own_columns()
    columns: Columns = {}
    rows = [by_sample.get(sample.parent or sample.id, {}) for sample in samples]
    for name in dict.fromkeys(name for row in by_sample.values() for name in row):
        cells = [row.get(name, "") for row in rows]
        numbers = as_numbers(cells)
        if numbers:
            columns[name] = [numbers[cell] for cell in cells]
        else:
            columns[name] = [cell or None for cell in cells]
    return columns


def records_frame(
    folder: RunFolder, file: Path, task: Task, samples: Sequence[Sample], marked: Sequence[Marked]
) -> "pandas.DataFrame":
    """The records in `file`, with each sample's marks, its photo and the user's own columns."""
    import pandas

    added: dict[str, Any] = {"outcome": [one.outcome for one in marked]}
    for index, name in enumerate(task.marker.fields):
        added[f"{name}_right"] = pandas.array([one.marks[index].right for one in marked], "boolean")
    for name, values in folder.read_added_metrics().values.items():
        added[f"metric_{name}"] = [values.get(sample.id) for sample in samples]
    added |= photo_columns(folder, samples)
    stored = pandas.read_parquet(file)
    taken = {*stored, *added, *_RUN_COLUMNS}
    for name, cells in own_columns(folder, samples).items():
        added[f"own_{name}" if name in taken else name] = cells
    return pandas.concat([stored, pandas.DataFrame(added)], axis=1)
