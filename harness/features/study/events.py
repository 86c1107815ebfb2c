"""Say what is different about a run, compared with the one before it in its series."""

from collections import Counter
from collections.abc import Iterator
from typing import Literal, NamedTuple

from ...backends.pricing.model_facts import is_another_model, model_facts
from ...core import counted, in_a_list, some_of
from ...runs.run import Run
from .attribution import counterparts, label_of
from .setups import has_same_prompt, setup_of

Letter = Literal["N", "O", "M", "S", "P", "I", ""]
LETTERS: dict[Letter, str] = {
    "N": "new snapshot",
    "O": "other model served",
    "M": "mixed snapshots",
    "S": "successor",
    "P": "prompt or settings changed",
    "I": "incomplete",
}
"""The letters that mark a point of a trend, with their meanings."""


class Event(NamedTuple):
    letter: Letter
    """Blank for a change of data, which a trend on common photos does not show."""
    text: str

    @property
    def sentence(self) -> str:
        """The text as a sentence. A successor's or a substitute's begins with a model's name."""
        start = self.text[0] if self.letter in ("S", "O") else self.text[0].upper()
        return f"{start}{self.text[1:]}."


def events_of(run: Run, previous: Run | None) -> list[Event]:
    """List what changed since the previous run, and what is amiss with this one."""
    events = list(model_events(previous, run))
    if previous:
        events += [Event("P", text) for text in asking_changes(previous, run).values()]
    if failed := run.scores.counts["failed"]:
        samples = run.scores.counts["samples"]
        events.append(Event("I", f"incomplete, with {samples - failed:,} of {samples:,} replies"))
    if previous and previous.period != run.period:
        events += [Event("", text) for text in _data_changes(previous, run)]
    return events


def model_events(old: Run | None, new: Run) -> Iterator[Event]:
    """Yield each way in which the model that answered the new run is not the old run's."""
    if old and old.spec.model != new.spec.model:
        yield Event("S", f"{new.spec.title} succeeds {old.spec.title}")
    if others := other_models_served(new):
        yield Event("O", f"{some_of(others)} was served in place of {new.spec.title}")
    elif old and old.spec.model == new.spec.model:
        if old.snapshots and (fresh := [s for s in new.snapshots if s not in old.snapshots]):
            yield Event("N", f"new snapshot {some_of(fresh)} (was {some_of(old.snapshots)})")
        elif _weights_of(old) != _weights_of(new):
            yield Event("N", "new snapshot, since its weights or its code changed")
    if new.mixes_snapshots:
        yield Event("M", f"mixed snapshots ({some_of(new.snapshots)})")


def other_models_served(run: Run) -> list[str]:
    """The models that the provider served in place of the one that was asked for."""
    if run.task.extras.strategy:
        return []
    return [name for name in run.snapshots if is_another_model(run.spec.title, name)]


def is_same_model(old: Run, new: Run) -> bool:
    """True if nothing shows that two runs were answered by different models or snapshots."""
    if old.snapshots and new.snapshots and old.snapshots != new.snapshots:
        return False
    return old.spec.model == new.spec.model and _weights_of(old) == _weights_of(new)


def _weights_of(run: Run) -> list[object]:
    return [run.spec.backend.get("settings", {}).get(key) for key in ("revision", "code")]


def asking_changes(old: Run, new: Run) -> dict[Literal["prompt", "settings"], str]:
    """Say how the prompt and the settings changed, for each of the two that did.

    A successor has its own token limit, photo size and address, so those are no change.
    """
    changes: dict[Literal["prompt", "settings"], str] = {}
    if not has_same_prompt(old.spec, new.spec):
        changes["prompt"] = f"prompt changed ({_prompt_edits(old, new)})"
    is_successor = old.spec.model != new.spec.model
    before, after = (_own_choices(r) if is_successor else setup_of(r).settings for r in (old, new))
    if names := [name for name in before | after if before.get(name) != after.get(name)]:
        changes["settings"] = f"settings changed ({in_a_list(names)})"
    return changes


def _own_choices(run: Run) -> dict[str, object]:
    """The run's settings, without those that follow from the choice of its model."""
    backend, settings = run.spec.backend, setup_of(run).settings
    of_model = {"max_tokens", "endpoint", "pattern", *backend.get("settings", {})}
    usual = model_facts(backend["route"], backend["model"], warn=lambda message: None).images
    if settings.get("resolution", 0) >= usual.long_side:
        of_model.add("resolution")
    return {name: value for name, value in settings.items() if name not in of_model}


def _prompt_edits(old: Run, new: Run) -> str:
    before, after = old.spec.prompt, new.spec.prompt
    edits = []
    if before.text != after.text:
        is_renamed = before.name != after.name
        edits.append(f"{after.name}, was {before.name}" if is_renamed else "its wording")
    for factor, level in after.levels.items():
        if before.levels.get(factor, level) != level:
            edits.append(f"{factor}={level}, was {before.levels[factor]}")
    return "; ".join(edits)


def has_same_checklist(old: Run, new: Run) -> bool:
    digests = {run.checklist.digest for run in (old, new) if run.checklist}
    return len(digests) < 2


def _data_changes(old: Run, new: Run) -> Iterator[str]:
    if not has_same_checklist(old, new):
        yield "checklist changed"
    if old.spec.data.digest == new.spec.data.digest:
        return
    before, after = ([s for s in run.samples if s.is_tested] for run in (old, new))
    found = counterparts(before, after)
    relabelled = sum(label_of(s) != label_of(found[s.id]) for s in before if s.id in found)
    numbers = Counter(
        added=len(after) - len(found), removed=len(before) - len(found), relabelled=relabelled
    )
    for what, number in (+numbers).items():
        yield f"{counted(number, 'sample')} {what}"
