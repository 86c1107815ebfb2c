"""A run's records as people want them: marked, and beside their photos and the user's columns."""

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
ABOUT_A_RUN = ("run", "task", "backend", "period", "setup")
"""The columns that tell runs apart in a frame of several."""


def mark_records(task: Task, samples: Sequence[Sample], records: Records) -> list[Marked]:
    """Each record's marks. The samples have the labels that they were scored against."""
    fields = task.shape.fields
    columns = ["read_by", *(f"{name}_{part}" for name in fields for part in ("answer", "status"))]
    known: dict[object, Marked] = {}
    marked = []
    for sample, record in zip(samples, records, strict=True):
        # Samples with equal labels share one dictionary of them, so most are marked only once.
        key = (id(sample.target), sample.split, *map(record.get, columns))
        if key not in known:
            answer = None if record["status"] == "failed" else stored_answer(record, fields)
            known[key] = task.marker(sample, answer)
        marked.append(known[key])
    return marked


def whole_records(folder: RunFolder) -> Callable[[Sample, Mapping[str, Any]], dict[str, Any]]:
    """The function that adds to a row the user's `columns`, and the values of added metrics."""
    columns, added = folder.read_own_columns(), folder.read_added_metrics()

    def complete(sample: Sample, row: Mapping[str, Any]) -> dict[str, Any]:
        values = {
            f"metric:{name}": by_sample[sample.id]
            for name, by_sample in added.values.items()
            if added.seen[name].get(sample.id) == digest_of_answer(row)
        }
        return {**row, **values, "columns": columns.get(sample.parent or sample.id, {})}

    return complete


def digest_of_answer(row: Mapping[str, Any]) -> str:
    """Of a record's reply and what was read from it."""
    return digest([row["reply"], *(row[c] for c in sorted(row) if c.endswith("_answer"))])[:12]


def photo_columns(folder: RunFolder, samples: Sequence[Sample]) -> Columns:
    """The path and size of each sample's first photo."""
    files = folder.read_photo_files()
    firsts: list[PhotoFile | None] = [
        files.get(sample.inputs.images[0].sha256) if sample.inputs.images else None
        for sample in samples
    ]
    return {
        "photo_path": [file and str(file.path) for file in firsts],
        "photo_width": [file and file.width for file in firsts],
        "photo_height": [file and file.height for file in firsts],
    }


def own_columns(folder: RunFolder, samples: Sequence[Sample]) -> Columns:
    """The rest of the user's table, with a cell for each sample. Numbers are read as such."""
    by_sample, columns = folder.read_own_columns(), {}
    rows = [by_sample.get(sample.parent or sample.id, {}) for sample in samples]
    for name in dict.fromkeys(name for row in by_sample.values() for name in row):
        cells = [row.get(name, "") for row in rows]
        numbers = as_numbers(cells)
        columns[name] = [numbers[cell] if numbers else cell or None for cell in cells]
    return columns


def records_frame(
    folder: RunFolder, file: Path, task: Task, samples: Sequence[Sample], marked: Sequence[Marked]
) -> "pandas.DataFrame":
    """The records in `file`, with each sample's marks, its photo and the user's own columns."""
    import pandas

    added: dict[str, Any] = {"outcome": [one.outcome for one in marked]}
    for at, name in enumerate(task.marker.fields):
        added[f"{name}_right"] = pandas.array([one.marks[at].right for one in marked], "boolean")
    for name, values in folder.read_added_metrics().values.items():
        added[f"metric_{name}"] = [values.get(sample.id) for sample in samples]
    added |= photo_columns(folder, samples)
    stored = pandas.read_parquet(file)
    taken = {*stored, *added, *ABOUT_A_RUN}
    for name, cells in own_columns(folder, samples).items():
        added[f"own_{name}" if name in taken else name] = cells
    return pandas.concat([stored, pandas.DataFrame(added)], axis=1)
