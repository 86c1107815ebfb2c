"""Measure the step from one run to a later one, and put it down to its cause."""

from collections.abc import Sequence
from functools import cached_property

from ...core import Sample, counted, in_a_list
from ...runs.documents import change_document
from ...runs.run import Run, arms_of
from ...scoring.comparison import SIGNIFICANCE
from ...stats.contrasts import Effect, holm
from ...stats.formatting import tested_text
from .attribution import DriftTerms, split_drift
from .events import (
    Event,
    asking_changes,
    has_same_checklist,
    is_same_model,
    model_events,
    other_models_served,
)
from .setups import has_same_prompt

_LEAST_SHOWN = 0.0005
"""A smaller change would be printed as 0.000."""


class Step:
    """What differs between two runs' scores. The runs must resolve synonyms in the same way."""

    def __init__(
        self, old: Run, new: Run, bridge: Run | None = None, only: str | None = None
    ) -> None:
        """Measure every score, or `only` one, which is quicker.

        `bridge` is a run of the new period with the old prompt, which tells the model's share of
        the change from the prompt's.
        """
        self.old, self.new, self._bridge = old, new, bridge
        self.terms = _drift_terms(old, new, only)
        self._bridged: dict[str, tuple[Step, dict[str, Effect]]] = {}
        """By metric, the step from the old run to the bridge, and the shares that it gives."""

    def change(self, metric: str) -> Effect:
        """The new run's score minus the old run's, on the samples that both answered."""
        terms = self.terms.changes.get(metric)
        return terms["model"] if terms else Effect(None)

    def drop(self, metric: str) -> float:
        """How much worse the score became, whichever way is better. A gain is negative."""
        now, oriented = self.new.value(metric) or 0, self.new.task.oriented_score
        return oriented(metric, now - (self.change(metric).value or 0)) - oriented(metric, now)

    @cached_property
    def has_new_snapshot(self) -> bool:
        return any(event.letter in ("N", "O", "S") for event in model_events(self.old, self.new))

    def other_causes(self, metric: str) -> dict[str, float]:
        """What else moved the reported score, though not the change on the shared samples."""
        causes = self.terms.other_causes.get(metric, {})
        return {cause: size for cause, size in causes.items() if abs(size) >= _LEAST_SHOWN}

    def by_bridge(self, metric: str) -> dict[str, Effect]:
        """The prompt's share of the change, and as `model` the rest. Empty without a bridge."""
        bridge = self._bridge
        if not bridge or not has_same_prompt(self.old.spec, bridge.spec):
            return {}
        if not is_same_model(bridge, self.new):
            return {}
        if metric not in self._bridged:
            to_bridge = Step(self.old, bridge, only=metric)
            shares = holm(
                [to_bridge.change(metric), Step(bridge, self.new, only=metric).change(metric)]
            )
            are_defined = all(share.value is not None for share in shares)
            by_cause = dict(zip(("model", "prompt"), shares, strict=True)) if are_defined else {}
            self._bridged[metric] = to_bridge, by_cause
        return self._bridged[metric][1]

    def causes(self, metric: str) -> list[str]:
        """Name what can explain the change on the shared samples.

        Several causes cannot be told apart, except the prompt by a bridge. If nothing else changed,
        the cause is the model, even under an unchanged snapshot's name.
        """
        shares = self.by_bridge(metric)
        if any(map(is_clear, shares.values())):
            rest = self._causes_besides_prompt(metric) if is_clear(shares["model"]) else []
            return [*rest, "prompt"] if is_clear(shares["prompt"]) else rest
        causes = [] if is_same_model(self.old, self.new) else ["model"]
        causes += asking_changes(self.old, self.new)
        is_reworded = self.old.spec.data.classes != self.new.spec.data.classes
        if is_reworded or self.terms.samples["asked_differently"] or self._has_other_candidates:
            causes.append("data")
        if not has_same_checklist(self.old, self.new):
            causes.append("scorer")
        return causes or ["model"]

    def _causes_besides_prompt(self, metric: str) -> list[str]:
        return self._bridged[metric][0].causes(metric)

    @property
    def _has_other_candidates(self) -> bool:
        before, after = self.old.task.candidates, self.new.task.candidates
        return before is not None and after is not None and before != after

    def verdict(self, metric: str) -> str:
        """Say in sentences what is new about the model, how the score changed, and why."""
        events = list(model_events(self.old, self.new))
        events += [Event("P", text) for text in asking_changes(self.old, self.new).values()]
        sentences = [*(event.sentence for event in events), self._finding(metric)]
        if shares := self.by_bridge(metric):
            rest, prompt = (tested_text(change_document(share)) for share in shares.values())
            causes = " or ".join(self._causes_besides_prompt(metric))
            sentences.append(
                f"Asking the old prompt again splits the change: {causes} {rest}; prompt {prompt}."
            )
        if others := self.other_causes(metric):
            parts = ", ".join(f"{cause} {size:+.3f}" for cause, size in others.items())
            sentences.append(f"Other causes move the reported score too: {parts}.")
        return " ".join(sentences)

    def _finding(self, metric: str) -> str:
        title, change = self.new.task.explain(metric).title, self.change(metric)
        if change.value is None:
            return f"{title} is undefined on the samples that both runs answered."
        causes = self.causes(metric)
        if change.p is None:
            finding = "There are too few clusters to test for a change"
        elif not is_clear(change):
            finding = "No clear change in the model" if causes == ["model"] else "No clear change"
        else:
            finding = self._clear_finding(causes, metric)
        samples = counted(self.terms.sizes[metric], "sample")
        figure = tested_text(change_document(change))
        return f"{finding}: {title} {figure}, on the {samples} that both runs answered."

    def _clear_finding(self, causes: Sequence[str], metric: str) -> str:
        is_worse = self.drop(metric) > 0
        if causes == ["model"] and other_models_served(self.new):
            return f"The model that was served is {'worse' if is_worse else 'better'}"
        if causes == ["model"] and self.old.spec.model != self.new.spec.model:
            return f"{self.new.spec.title} is {'worse' if is_worse else 'better'}"
        if causes == ["model"]:
            return "The model regressed" if is_worse else "The model improved"
        direction = "worse" if is_worse else "better"
        if len(causes) == 1:
            return f"The change of {causes[0]} made the score {direction}"
        changed = in_a_list([f"the {cause}" for cause in causes])
        if any(map(is_clear, self.by_bridge(metric).values())) and "prompt" in causes:
            return f"The changes of {changed} together made the score {direction}"
        return f"The score is {direction}, and any of the changes of {changed} may be the cause"


def is_clear(change: Effect) -> bool:
    return change.p is not None and change.p < SIGNIFICANCE


def correct_together(tested: Sequence[tuple[Step, str]]) -> None:
    """Apply Holm's correction to the p-values of these steps' changes, each on its metric."""
    defined = [(step, metric) for step, metric in tested if metric in step.terms.changes]
    corrected = holm([step.change(metric) for step, metric in defined])
    for (step, metric), change in zip(defined, corrected, strict=True):
        step.terms.changes[metric]["model"] = change


def _drift_terms(old: Run, new: Run, only: str | None) -> DriftTerms:
    stored = old.folder.read_scores()
    published = (stored.published or stored.values()) if stored else {}
    (before, after), scorers = arms_of([old, new], replay=not only)
    unanswered = _unanswered(old), _unanswered(new)
    return split_drift(before, after, scorers, new.task.marker, published, unanswered, only)


def _unanswered(run: Run) -> list[Sample]:
    if not run.scores.counts["failed"]:
        return []
    pairs = zip(run.samples, run.records, strict=True)
    return [s for s, record in pairs if s.variant is None and record["status"] == "failed"]
