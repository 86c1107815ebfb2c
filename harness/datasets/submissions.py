"""Read and write the files of predictions that challenges accept."""

import csv
import io
import math
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ClassVar

from ..core import (
    CLASS_SCORES,
    CLASS_SET,
    ONE_CLASS,
    UNLISTED,
    Categories,
    InputError,
    sorted_class_ids,
)
from ..files.tables import Row, read_table


@dataclass(frozen=True)
class Submission:
    """A file of predictions that a manifest's `submission` may name, with one class for each id."""

    kind: ClassVar[str] = ONE_CLASS
    name: str
    key: str
    column: str
    aliases: Mapping[str, str] = field(default_factory=dict)
    delimiter: str = ","

    def read(self, path: Path, classes: Categories) -> dict[str, Any]:
        """Read the file's prediction for each id."""
        found: dict[str, Any] = {}
        numbers: dict[str, int] = {}
        for row in read_table(path, [self.key, *self._columns(classes)], aliases=self.aliases):
            if not (id := row.cells[self.key]):
                raise InputError(f"{path}, row {row.number}: {self.key} is blank. Fill it in.")
            if (first := numbers.setdefault(id, row.number)) != row.number:
                raise InputError(
                    f"{path}: {self.key} {id} is repeated, in rows {first} and {row.number}. "
                    "Keep one."
                )
            found[id] = self._value(path, row, classes)
        return found

    def text(self, answers: Iterable[tuple[str, Any]], classes: Categories) -> str:
        """Write the answers as a file's text. Ids keep the data's spelling, which graders match."""
        text = io.StringIO()
        writer = csv.writer(text, delimiter=self.delimiter, lineterminator="\n")
        writer.writerow([self.key, *self._columns(classes)])
        writer.writerows([id, *self._cells(value, classes)] for id, value in answers)
        return text.getvalue()

    def _columns(self, classes: Categories) -> list[str]:
        return [self.column]

    def _value(self, path: Path, row: Row, classes: Categories) -> Any:
        return class_id(path, row, self.column)

    def _cells(self, value: Any, classes: Categories) -> list[object]:
        return [value or UNLISTED]


@dataclass(frozen=True)
class SetSubmission(Submission):
    """A submission with a list of classes for each id."""

    kind = CLASS_SET
    brackets: bool = False

    def _value(self, path: Path, row: Row, classes: Categories) -> Any:
        return class_ids(path, row, self.column)

    def _cells(self, value: Any, classes: Categories) -> list[object]:
        ids = sorted_class_ids(value or ())
        return [f"[{', '.join(ids)}]" if self.brackets else " ".join(ids)]


class ScoreSubmission(Submission):
    """A submission with a column for each class. A value holds the (class, score) pairs above 0."""

    kind = CLASS_SCORES

    def _columns(self, classes: Categories) -> list[str]:
        return [one.id for one in classes]

    def _value(self, path: Path, row: Row, classes: Categories) -> Any:
        return tuple(self._scores(path, row, classes))

    def _scores(self, path: Path, row: Row, classes: Categories) -> Iterator[tuple[str, float]]:
        for one in classes:
            try:
                score = float(row.cells[one.id].replace(",", "."))
            except ValueError:
                score = math.nan
            if not math.isfinite(score):
                raise InputError(f"{path}, row {row.number}: {one.id} is not a number. Correct it.")
            if score:
                yield one.id, score

    def _cells(self, value: Any, classes: Categories) -> list[object]:
        scores = dict(value or ())
        return [scores.get(one.id, 0) for one in classes]


def class_id(path: Path, row: Row, column: str) -> str:
    """The one class id in a row's cell."""
    if len(ids := class_ids(path, row, column)) != 1:
        raise InputError(
            f"{path}, row {row.number}: {column} must be one whole number. Correct it."
        )
    return ids[0]


def class_ids(path: Path, row: Row, column: str) -> tuple[str, ...]:
    """The class ids in a cell such as 4, 4.0, 4 17 or [4, 17]."""
    words = re.findall(r"[^\s,\[\]'\"]+", row.cells[column])
    found = [re.fullmatch(r"(-?[0-9]{1,18})(?:\.0*)?", word) for word in words]
    if not all(found):
        raise InputError(
            f"{path}, row {row.number}: {column} is {row.cells[column][:60]!r}, and must hold "
            "whole numbers. Write the challenge's class ids."
        )
    return sorted_class_ids([str(int(match[1])) for match in found if match])
