"""What a metric declares about itself, so that nothing else has to know it by name."""

import csv
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from ..core import TRAIN, Sample, Scored, counted, some_of
from ..stats.statistics import Statistic
from .sheet import Sheet
from .terms import Terms

SCORER_VERSION = 6
"""Raised whenever the same replies could come to score differently."""


Scorer = Callable[[Sheet], dict[str, Statistic]]
"""A function from answered samples to scores by name."""


class Spotlight(NamedTuple):
    """Scores that get a chart of their own in the report, by how their names begin."""

    title: str
    caption: str
    prefixes: tuple[str, ...]


class Published(NamedTuple):
    """A paper's figures for one task, which the report draws beside a run's own."""

    name: str
    """The task's."""
    file: Path
    """A CSV with a row for each `model`, and a column for each score, in percent."""
    prefix: str
    """Of the scores that follow the same rules. The file's columns leave it out."""
    source: str
    read_rate: str
    """The score that gives the share of replies that those rules could read."""

    def figures(self) -> dict[str, dict[str, float]]:
        """By model and score, from 0 to 1."""
        with self.file.open(encoding="utf-8") as table:
            rows = {row.pop("model"): row for row in csv.DictReader(table)}
        return {
            model: {self.prefix + name: round(float(cell) / 100, 6) for name, cell in row.items()}
            for model, row in rows.items()
        }

    def can_read(self, value_of: Callable[[str], float | None]) -> bool:
        """With under half of a run's replies read, its scores say more of their format."""
        return (value_of(self.read_rate) or 0) >= 0.5


class Preset(NamedTuple):
    """The layout of a benchmark's own table, which `table --preset` may name."""

    name: str
    layouts: Sequence[Mapping[str, tuple[str, str]]]
    """Each column's score, with its group and heading. A board gets the first that it has."""
    note: str
    """For the caption."""
    published: Published | None = None
    """Rows to add, which are marked as such."""


@dataclass(frozen=True)
class Metric:
    """A family of scores that a manifest's `metrics` may name."""

    name: str
    score: Callable[..., dict[str, Statistic]]
    """A Scorer. With `takes_classes`, it is also given the task's as `classes`."""
    terms: Terms
    """The title and meaning of each of its scores."""
    overview: tuple[str, ...] = ()
    """Its scores in a result's short table. If no metric lists any, the task's headline is used."""
    in_words: Callable[[Mapping[str, float]], str] = lambda values: ""
    """A sentence that says plainly what the values of its defined scores come to."""
    reads: tuple[str, ...] = ()
    """The kinds of answer that it can score. With none listed, any."""
    labels: tuple[str, ...] = ()
    tags: tuple[str, ...] = ()
    """The keys that it needs among the samples' labels, and among their tags."""
    splits: tuple[str, ...] = ()
    """The splits that it scores. With none listed, any."""
    caveats: Callable[[Sheet], list[str]] = lambda sheet: []
    """Warnings without which its scores of a sheet would mislead."""
    takes_classes: bool = False
    needs_confidence: bool = False
    needs_record: bool = False
    excerpt: Callable[[str], str] | None = None
    """For one that reads the reply itself: the part that it needs. It is left out of a run whose
    answers are not each one plain reply."""
    lower_is_better: tuple[str, ...] = ()
    zero_is_best: tuple[str, ...] = ()
    """Patterns of its scores' names, as for files. For any other score, higher is better."""
    curves: Callable[[Sheet], dict[str, Any]] | None = None
    """The points of its plots."""
    spotlight: Spotlight | None = None

    def lacking(self, samples: Sequence[Sample]) -> list[str]:
        """The labels and tags that it needs and that none of these samples has."""
        labels = [key for key in self.labels if not any(key in s.target for s in samples)]
        return labels + [key for key in self.tags if not any(key in s.tags for s in samples)]


def left_unscored(sheet: Sheet, has_label: Callable[[Scored], object]) -> list[str]:
    """A warning of the samples that were asked about and have no label to be scored against."""
    rows = [row for row in sheet if row.sample.variant is None and row.sample.split != TRAIN]
    if not (ids := [row.sample.id for row in rows if not has_label(row)]):
        return []
    return [
        f"{len(ids):,} of {counted(len(rows), 'sample')} had no usable label, and so "
        f"{'was' if len(ids) == 1 else 'were'} paid for and not scored: {some_of(ids)}. "
        f"The scores rest on the other {len(rows) - len(ids):,}."
    ]


def measure(metrics: Iterable[Scorer], sheet: Sheet, until: str = "") -> dict[str, Statistic]:
    """All the scores of a sheet, without its training split. `until` is the last that is needed."""
    scores: dict[str, Statistic] = {}
    sheet = sheet.only(sheet.splits != TRAIN)
    for metric in metrics:
        if until not in scores:
            scores |= metric(sheet)
    return scores
