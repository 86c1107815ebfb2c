"""What a metric declares about itself, so that nothing else has to know it by name."""

import csv
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from ..core import TRAIN, Sample, Scored, counted, some_of
from ..stats.statistics import Statistic
from .scored_samples import ScoredSamples
from .terms import Terms

SCORER_VERSION = 6
"""Raise this with any change that could give the same replies different scores."""


Scorer = Callable[[ScoredSamples], dict[str, Statistic]]
"""A function from scored samples to scores by name."""


class ScoreChart(NamedTuple):
    """Scores that get a chart of their own in the report, chosen by the prefixes of their names."""

    title: str
    caption: str
    prefixes: tuple[str, ...]


class Published(NamedTuple):
    """A paper's results for one task, which the report draws beside a run's own."""

    name: str
    """The name of the task."""
    file: Path
    """A CSV with a row for each `model`, and a column for each score, in percent."""
    prefix: str
    """The prefix of the scores that follow the paper's rules. The file's columns omit it."""
    source: str
    read_rate: str
    """The name of the score for the share of replies that the paper's rules could read."""

    def figures(self) -> dict[str, dict[str, float]]:
        """The published scores by model and then by name, from 0 to 1."""
        with self.file.open(encoding="utf-8") as table:
            rows = {row.pop("model"): row for row in csv.DictReader(table)}
        return {
            model: {self.prefix + name: round(float(cell) / 100, 6) for name, cell in row.items()}
            for model, row in rows.items()
        }

    def can_read(self, value_of: Callable[[str], float | None]) -> bool:
        """Whether the paper's rules read at least half of a run's replies.

        Below that, the scores reflect the format of the replies more than the model's ability.
        """
        return (value_of(self.read_rate) or 0) >= 0.5


class Preset(NamedTuple):
    """The layout of a benchmark's own table, which `table --preset` may name."""

    name: str
    layouts: Sequence[Mapping[str, tuple[str, str]]]
    """Alternative sets of columns, each from a score's name to its group and heading. A table uses
    the first set in which the leaderboard has any score."""
    note: str
    """A note for the table's caption."""
    published: Published | None = None
    """Published results to add as rows, which are marked as such."""


@dataclass(frozen=True)
class Metric:
    """A family of scores that a manifest's `metrics` may name."""

    name: str
    score: Callable[..., dict[str, Statistic]]
    """A Scorer. With `takes_classes`, it also gets the task's classes as the argument `classes`."""
    terms: Terms
    """The title and meaning of each score."""
    overview: tuple[str, ...] = ()
    """The scores for a result's short table. If no metric has any, the task's headline is used."""
    in_words: Callable[[Mapping[str, float]], str] = lambda values: ""
    """Takes the values of the scores that are defined, and sums them up in a plain sentence."""
    reads: tuple[str, ...] = ()
    """The kinds of answer that the metric can score. Empty means any."""
    labels: tuple[str, ...] = ()
    """The keys that the metric needs among the samples' labels."""
    tags: tuple[str, ...] = ()
    """The keys that the metric needs among the samples' tags."""
    splits: tuple[str, ...] = ()
    """The splits that the metric scores. Empty means any."""
    caveats: Callable[[ScoredSamples], list[str]] = lambda scored: []
    """Returns the warnings without which the scores of these samples would mislead."""
    takes_classes: bool = False
    is_additive: bool = False
    """Each sample counts the same in each score, whichever other samples are scored with it. That
    is not so if, for example, a threshold or a list of classes is chosen from the samples."""
    needs_confidence: bool = False
    needs_record: bool = False
    """The metric reads `row.record`, which holds the sample's row of the run's records."""
    excerpt: Callable[[str], str] | None = None
    """For a metric that reads the reply's text: extracts the part to keep. Such a metric is left
    out of a run in which an answer is not one plain reply."""
    lower_is_better: tuple[str, ...] = ()
    """Glob patterns of the scores for which lower is better. By default, higher is better."""
    zero_is_best: tuple[str, ...] = ()
    """Glob patterns of the scores for which closer to zero is better."""
    curves: Callable[[ScoredSamples], dict[str, Any]] | None = None
    """Returns the points of the metric's plots."""
    chart: ScoreChart | None = None

    def missing_keys(self, samples: Sequence[Sample]) -> list[str]:
        """The label and tag keys that the metric needs and that none of these samples has."""
        labels = [key for key in self.labels if not any(key in s.target for s in samples)]
        return labels + [key for key in self.tags if not any(key in s.tags for s in samples)]


def left_unscored(scored: ScoredSamples, has_label: Callable[[Scored], object]) -> list[str]:
    """A warning about any samples that were paid for but have no label to score against."""
    rows = [row for row in scored if row.sample.variant is None and row.sample.split != TRAIN]
    if not (ids := [row.sample.id for row in rows if not has_label(row)]):
        return []
    return [
        f"{len(ids):,} of {counted(len(rows), 'sample')} had no usable label, and so "
        f"{'was' if len(ids) == 1 else 'were'} paid for and not scored: {some_of(ids)}. "
        f"The scores rest on the other {len(rows) - len(ids):,}."
    ]


def measure(
    metrics: Iterable[Scorer], scored: ScoredSamples, until: str = ""
) -> dict[str, Statistic]:
    """Compute the metrics' scores, leaving out the training split.

    If `until` names a score, the metrics after the one that gives it are skipped.
    """
    scores: dict[str, Statistic] = {}
    scored = scored.only(scored.splits != TRAIN)
    for metric in metrics:
        if until in scores:
            break
        scores |= scored.scores(metric)
    return scores
