"""The challenges' own files of predictions, read and written."""

import csv
import io
import math
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ..core import UNLISTED, Categories, InputError, in_order
from .challenge import class_id, class_ids
from .tables import Row, header_of, read_table


@dataclass(frozen=True)
class Submission:
    """One class for each id."""

    key: str
    column: str
    aliases: Mapping[str, str] = field(default_factory=dict)
    delimiter: str = ","

    def read(self, path: Path, classes: Categories) -> dict[str, Any]:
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
        """Ids are written exactly as the data has them, or the challenge would not match them."""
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
class _Sets(Submission):
    brackets: bool = False

    def _value(self, path: Path, row: Row, classes: Categories) -> Any:
        return class_ids(path, row, self.column)

    def _cells(self, value: Any, classes: Categories) -> list[object]:
        ids = in_order(value or ())
        return [f"[{', '.join(ids)}]" if self.brackets else " ".join(ids)]


class _Scores(Submission):
    """A column for each class. A value holds (class, score) pairs, without the zeros."""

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


def score_columns(path: Path) -> list[str]:
    return [name for name in header_of(path, BIRDCLEF.key) if name]


OBSERVATIONS = Submission("observation_id", "class_id")
PLANTCLEF = _Sets("plot_id", "species_ids", {"quadrat_id": "plot_id"}, ";", brackets=True)
GEOLIFECLEF = _Sets("surveyId", "predictions", {"target_species_ids": "predictions"})
BIRDCLEF = _Scores("row_id", "")

SUBMISSIONS = {
    "birdclef": BIRDCLEF,
    "geolifeclef": GEOLIFECLEF,
    "observations": OBSERVATIONS,
    "plantclef": PLANTCLEF,
}
