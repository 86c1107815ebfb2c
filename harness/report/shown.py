"""A run as the report sees it."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from ..core import Sample
from ..scoring.metric import Published, Spotlight
from ..stats.intervals import FEWEST_CLUSTERS


@dataclass
class ShownRun:
    """All that the report shows of one run, with its place among the runs of its task."""

    run: str
    task: str
    backend: str
    period: str
    setup: str
    scores: dict[str, Any]
    notice: str | None
    fields: Sequence[str]
    samples: Sequence[Sample]
    expected: Sequence[Mapping[str, Any]]
    """For each sample, the right value of each field."""
    records: Sequence[dict[str, Any]]
    prompts: Sequence[str]
    spotlights: Sequence[Spotlight]
    published: Published | None
    headline: Sequence[str] = ()
    judges: Sequence["ShownRun"] = ()
    place: int = 0
    standing: str = "untested"

    @property
    def model(self) -> str:
        return self.backend.partition(":")[2].rpartition("/")[2]

    @property
    def series(self) -> str:
        """Its name among the runs of one period."""
        return f"{self.model} {self.setup}".strip()

    def estimate(self, metric: str) -> dict[str, Any]:
        return self.scores["metrics"].get(metric) or {"value": None}

    def value(self, metric: str) -> float | None:
        value: float | None = self.estimate(metric)["value"]
        return value


def by_task(runs: Iterable[ShownRun]) -> dict[str, list[ShownRun]]:
    """Best first."""
    tasks: dict[str, list[ShownRun]] = {}
    for run in sorted(runs, key=lambda run: (run.task, run.place)):
        tasks.setdefault(run.task, []).append(run)
    return tasks


def labels(runs: Sequence[ShownRun]) -> list[str]:
    """As short as tells one task's runs apart."""
    dated = len({run.period for run in runs}) > 1
    names = [f"{run.series} · {run.period}" if dated else run.series for run in runs]
    named = zip(names, runs, strict=True)
    return [name if names.count(name) == 1 else f"{name} · {run.run[-6:]}" for name, run in named]


def score_text(estimate: Mapping[str, Any]) -> str:
    return "–" if estimate["value"] is None else f"{estimate['value']:.3f}"


def interval_text(estimate: Mapping[str, Any]) -> str:
    if estimate.get("low") is None:
        return ""
    rough = "~" if estimate["clusters"] < FEWEST_CLUSTERS else ""
    return f"{rough}[{estimate['low']:.2f}, {estimate['high']:.2f}]"
