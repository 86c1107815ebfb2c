"""The form in which a study gives what it found."""

from typing import NamedTuple, TypedDict

from ...runs.documents import PairedChange, change_document
from ...stats.contrasts import Effect
from .series import Series
from .steps import Step


class Change(TypedDict):
    """How one `series` changed `since` an earlier period, with a `verdict` in words.

    `name` is what the series calls the model that was asked now. `change` is measured on the
    `samples` that both runs answered, and its p is corrected over the study. `new_snapshot` is also
    true for a successor or a substitute. `causes` names what can explain the change: model, prompt,
    settings, data or scorer. `bridge` has the prompt's share and, as `model`, the rest, if the old
    prompt was asked once more. `other_causes` has what else moved the reported score: labels,
    scorer, data and missing replies.
    """

    backend: str
    task: str
    series: str
    name: str
    metric: str
    since: str
    change: PairedChange
    samples: int
    new_snapshot: bool
    causes: list[str]
    bridge: dict[str, PairedChange] | None
    other_causes: dict[str, float]
    verdict: str


class GateOutcome(TypedDict):
    """Whether a study's gate `passed`, on how many `tested` series.

    Its `failures` are the significant drops of more than `max_drop`.
    """

    passed: bool
    max_drop: float
    tested: int
    failures: list[Change]


class Findings(TypedDict):
    """What a study found in one `period`. Its `verdict` sums that up in a few sentences.

    `changes` lists the series with a new snapshot first. `successions` has the step from a model to
    its successor, where both were asked in this period. `untested` says why any run got no test.
    `gate` is None if the study has no gate.
    """

    period: str
    verdict: str
    changes: list[Change]
    successions: list[Change]
    untested: list[str]
    gate: GateOutcome | None


class SeriesStep(NamedTuple):
    """A step of one series, with the metric on which it is tested."""

    series: Series
    step: Step
    metric: str

    @property
    def change(self) -> Effect:
        return self.step.change(self.metric)

    def document(self) -> Change:
        step, metric = self.step, self.metric
        shares = {cause: change_document(one) for cause, one in step.by_bridge(metric).items()}
        return Change(
            backend=step.new.spec.model,
            task=step.new.spec.task,
            series=self.series.label,
            name=self.series.name_of(step.new),
            metric=metric,
            since=step.old.period,
            change=change_document(self.change),
            samples=step.terms.sizes.get(metric, 0),
            new_snapshot=step.has_new_snapshot,
            causes=step.causes(metric),
            bridge=shares or None,
            other_causes=step.other_causes(metric),
            verdict=step.verdict(metric),
        )
