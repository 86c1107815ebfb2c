"""Put a study's findings into sentences, for the terminal and the page."""

from collections.abc import Iterator, Sequence

from ...core import in_a_list, some_of
from .changes import Change, GateOutcome, SeriesStep
from .events import model_events, other_models_served
from .series import LEAST_ANSWERED, share_answered
from .steps import is_clear

_MOST_NAMED = 3


def period_verdict(
    period: str, changes: Sequence[SeriesStep], untested: Sequence[str], gate: GateOutcome | None
) -> str:
    """Sum a period up: new snapshots, clear changes, what was not tested, and the gate."""
    sentences = [*_snapshot_sentences(changes), *_change_sentences(changes)]
    sentences += _bridge_sentences(changes)
    if short := [one for one in changes if share_answered(one.step.new) < LEAST_ANSWERED]:
        names = dict.fromkeys(one.series.name_of(one.step.new) for one in short)
        sentences.insert(0, f"Many replies of {some_of(names, _MOST_NAMED)} are missing.")
    if len(untested) > _MOST_NAMED:
        sentences.append(f"{len(untested)} series could not be compared with an earlier period.")
    elif untested:
        sentences.append(f"{in_a_list(untested)}.")
    if not sentences:
        sentences.append("Nothing could be compared with an earlier period.")
    if gate and not gate["passed"]:
        sentences.append("The gate failed.")
    elif gate and gate["tested"]:
        sentences.append("The gate passed on the rest." if untested else "The gate passed.")
    return f"{period}: {' '.join(sentences)}"


def _snapshot_sentences(changes: Sequence[SeriesStep]) -> Iterator[str]:
    """Name the models that a new snapshot, or another model, now answers for."""
    steps = (one.step for one in changes if one.step.has_new_snapshot)
    runs = [step.new for step in steps if step.old.spec.model == step.new.spec.model]
    if renewed := list({run.spec.title: None for run in runs if not other_models_served(run)}):
        yield f"{in_a_list(renewed)} {'has' if len(renewed) == 1 else 'have'} a new snapshot."
    events = (event for run in runs for event in model_events(None, run))
    yield from dict.fromkeys(event.sentence for event in events if event.letter == "O")


def _change_sentences(changes: Sequence[SeriesStep]) -> Iterator[str]:
    with_task = len({one.step.new.spec.task for one in changes}) > 1
    clear = [one for one in changes if is_clear(one.change)]
    worse = [one for one in clear if one.step.drop(one.metric) > 0]
    better = [one for one in clear if one not in worse]
    for direction, moved in (("worse", worse), ("better", better)):
        if len(moved) > _MOST_NAMED:
            yield f"{len(moved)} series are clearly {direction}."
        elif moved:
            each = in_a_list([_with_size(one, with_task) for one in moved])
            yield f"{each} {'is' if len(moved) == 1 else 'are'} clearly {direction}."
    if unchanged := sum(one.change.p is not None for one in changes) - len(clear):
        others = f"{unchanged} other series" if clear else f"{unchanged} series"
        yield f"{others} {'shows' if unchanged == 1 else 'show'} no clear change."


def _bridge_sentences(changes: Sequence[SeriesStep]) -> Iterator[str]:
    """Name each clear change under the old prompt that the new prompt hides."""
    for one in changes:
        share = one.step.by_bridge(one.metric).get("model")
        if share and is_clear(share) and not is_clear(one.change):
            name, title = (
                one.series.name_of(one.step.new),
                one.step.new.task.explain(one.metric).title,
            )
            yield f"With the old prompt, {name} clearly changed ({title} {share.value:+.3f})."


def _with_size(one: SeriesStep, with_task: bool) -> str:
    """Name a series with the size of its change, and with its cause unless that is the model."""
    run, causes = one.step.new, one.step.causes(one.metric)
    size = f"{run.task.explain(one.metric).title} {one.change.value:+.3f}"
    if causes != ["model"]:
        size += f", after a change of {in_a_list(causes)}"
    name = one.series.name_of(run)
    return f"{name} on {run.spec.task} ({size})" if with_task else f"{name} ({size})"


def change_heading(change: Change, period: str, with_task: bool) -> str:
    """Say which series a change is of, and between which periods it is measured."""
    name = f"{change['name']} on {change['task']}" if with_task else change["name"]
    if change["since"] == period:
        return f"{name}, beside its predecessor in {period}"
    return f"{name}, {change['since']} to {period}"


def gate_sentence(gate: GateOutcome) -> str:
    drop = f"had a significant drop of more than {gate['max_drop']:g}"
    if not gate["tested"]:
        return "The gate had nothing to test."
    if gate["passed"]:
        return f"The gate passed: of {gate['tested']} series tested, none {drop}."
    names = dict.fromkeys(f"{one['name']} on {one['task']}" for one in gate["failures"])
    return f"The gate failed: {in_a_list(list(names))} {drop}."
