"""Refuse parts that cannot work together, before anything is sent.

Each rule compares what two parts declare about themselves, so no rule names a particular part.
Stored runs are not checked, because they must open whatever parts they were made with.
"""

from collections.abc import Iterator, Sequence

from ..core import TRAIN, InputError, Sample, some_of
from ..taxa.ranks import RANKS
from .task import NO_PROMPT, Task


def check_parts(task: Task) -> None:
    """Refuse a task whose strategy, prompt, answer format, readout and metrics do not fit."""
    if conflict := next(_conflicts(task), None):
        raise InputError(f"{task.name}: {conflict}. Change one of the two.")


def check_samples(task: Task, samples: Sequence[Sample]) -> None:
    """Refuse a task that could not be scored on these samples."""
    loader = task.manifest.data.loader
    if not samples:
        raise InputError(
            f"{task.name}: the loader {loader} gives nothing that --strategy {task.strategy.name} "
            "can ask about. Change one of the two."
        )
    for metric in task.metrics:
        if missing := metric.missing_keys(samples):
            raise InputError(
                f"{task.name}: the metric {metric.name} needs {' and '.join(missing)} for each "
                f"sample, which the loader {loader} does not give. Change one of the two."
            )
    if all(metric.splits for metric in task.metrics):
        scored = {split for metric in task.metrics for split in metric.splits}
        if unscored := sorted({sample.split for sample in samples} - scored - {TRAIN}):
            raise InputError(
                f"{task.name}: none of its metrics scores the split {some_of(unscored)}, which the "
                f"loader {loader} gives. Call it {' or '.join(sorted(scored))}, or add a metric "
                "that scores any split."
            )
    if not any(task.gives_confidence or not metric.needs_confidence for metric in task.metrics):
        raise InputError(
            f"{task.name}: asked in this way, none of its metrics would give a score. Add another "
            "metric, or for the metric confidence pass --set confidence=stated or --draws."
        )


def _conflicts(task: Task) -> Iterator[str]:
    """Yield a description of each pair of the task's parts or settings that do not fit."""
    strategy, answer, switches = task.strategy, task.answer, task.switches
    flag = f"--strategy {strategy.name}"
    if task.extras.tools and (strategy.is_internal or strategy.retrieves):
        way = "your own --strategy" if task.extras.strategy else flag
        yield f"--tool cannot be used with {way}"
    if not strategy.accepts(answer) or strategy.embeds != task.is_probed:
        yield f"{flag} does not suit this task's answers"
    if strategy.variable and not task.prompt.uses(strategy.variable):
        yield f"{flag} needs a prompt that uses the variable `{strategy.variable}`"
    if strategy.variable in task.levels:
        yield f"{flag} sets the variable `{strategy.variable}`, which the prompt has as a factor"
    if answer.from_file and task.prompt is not NO_PROMPT:
        yield f"the answer {answer.name} is read from a file, so no prompt can ask for it"
    if task.ranks != RANKS and not answer.ranks:
        yield f"other ranks are chosen, and the answer {answer.name} has none"
    if task.ranks != RANKS and (strategy.offers_options or task.purpose == "compare"):
        yield "other ranks are chosen, and a choice among candidates gives only the usual four"
    if task.draws > 1 and not answer.voting:
        yield "--draws needs an answer that can be voted on"
    if switches.gives_confidence and (task.draws > 1 or not strategy.allows_confidence):
        yield "--set confidence suits neither --draws nor a choice among options or photos"
    if switches.examples and not strategy.allows_examples:
        yield f"{flag} cannot show examples"
    if switches.tiles not in (None, 1) and not strategy.cuts_tiles:
        yield f"--set tiles needs --strategy tiles, not {strategy.name}"
    if task.readout and not task.readout.shape(answer):
        yield f'readout = "{task.readout.name}" cannot read the answer {answer.name}'
    # Without a prompt, what is scored is known only once a probe or a submission is chosen.
    if task.manifest.prompt or task.purpose != "ask":
        yield from _unscorable(task)


def _unscorable(task: Task) -> Iterator[str]:
    """Yield a description of each metric or submission that cannot read the task's answers."""
    answer, given = task.answer, task.shape.kind
    readers = {f"the metric {metric.name}": metric.reads for metric in task.metrics if metric.reads}
    if task.submission:
        readers[f"the submission {task.submission.name}"] = (task.submission.kind,)
    for reader, kinds in readers.items():
        if given in kinds:
            continue
        if answer.as_classes and answer.as_classes.kind in kinds:
            yield f'{reader} needs readout = "classes", and there is none'
        yield f"{reader} cannot score the answer {answer.name}: it needs {kinds[0]}, not {given}"
