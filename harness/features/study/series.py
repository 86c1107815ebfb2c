"""A series follows one model and its successors from period to period."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from ...runs.run import Run
from ...runs.shared_resolver import default_name_service, share_resolver
from ..compare.labels import labels

LEAST_ANSWERED = 0.9
"""The share of its samples that a run must have answered for a later period to be tested on it."""


@dataclass(eq=False)
class Point:
    """A run in its series."""

    run: Run
    is_of_a_study: bool
    previous: "Point | None" = None
    """The same model's point before this one. A successor's first point follows the old model's."""
    bridge: Run | None = None
    """A run of this period that asked the earlier prompt once more."""

    @property
    def earlier_runs(self) -> list[Run]:
        """The runs before this one, the latest first. A study's run goes by a study's, if any.

        Otherwise an `eval` between two quarters could absorb a drop that the gate must see.
        """
        earlier, point = [], self.previous
        while point:
            earlier.append(point)
            point = point.previous
        own = [one for one in earlier if one.is_of_a_study and self.is_of_a_study]
        return [one.run for one in own or earlier]

    @property
    def baseline(self) -> Run | None:
        """The run that this one is tested against: the last one that answered nearly everything.

        A test against a period that was cut short would miss a drop for lack of samples.
        """
        earlier = [run for run in self.earlier_runs if share_answered(run)]
        if earlier and earlier[0].period == self.run.period:
            return earlier[0]
        whole = (run for run in earlier if share_answered(run) >= LEAST_ANSWERED)
        return next(whole, earlier[0] if earlier else None)


@dataclass(eq=False)
class Series:
    """One model and then its successors, on one task. Where both were asked, both have a point."""

    points: list[Point]
    studies: set[str] = field(default_factory=set)
    """The studies that ask for it. It is empty for a series of runs that `eval` made."""
    label: str = ""
    _shares_resolver: bool = False

    @property
    def runs(self) -> list[Run]:
        return [point.run for point in self.points]

    def name_of(self, run: Run) -> str:
        """What to call one of the runs' models, with the set-up that tells the series apart."""
        first, name = self.points[0].run.spec, self.label.partition(" → ")[0]
        if run.spec.model == first.model:
            return name
        return run.spec.title + (name.partition(first.title)[2] if first.title in name else "")

    def share_resolver(self) -> None:
        """Make all the runs resolve synonyms in the same way, before any two are compared."""
        if not self._shares_resolver:
            bridges = [point.bridge for point in self.points if point.bridge]
            share_resolver([*self.runs, *bridges], default_name_service())
            self._shares_resolver = True


def share_answered(run: Run) -> float:
    counts = run.scores.counts
    return 1 - counts["failed"] / counts["samples"]


def label_series(of_one_task: Sequence[Series]) -> None:
    """Name each series after its first model, as that was last asked, and then its successors."""
    last_runs = [list({run.spec.model: run for run in one.runs}.values()) for one in of_one_task]
    names = labels([runs[0] for runs in last_runs], dated=False)
    for series, name, runs in zip(of_one_task, names, last_runs, strict=True):
        series.label = " → ".join([name, *(run.spec.title for run in runs[1:])])
