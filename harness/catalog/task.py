"""A task: a manifest, with the parts that it names looked up."""

import dataclasses
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path

from msgspec.structs import replace

from ..checklists.candidates import Candidates
from ..core import (
    CANDIDATE,
    TRAIN,
    Categories,
    Dialogue,
    Inputs,
    Params,
    Record,
    Request,
    Sample,
    validated,
)
from ..datasets.custom import custom_loader
from ..datasets.dataset import Loader, Purpose
from ..datasets.submissions import Submission
from ..parsing.class_index import ClassIndex
from ..parsing.format import AnswerFormat
from ..prompting.prompt import Prompt
from ..prompting.switches import Switches, switches_of
from ..readouts.readout import Readout, Shape
from ..scoring.candidates import EXAMPLES_METRIC, OUTSIDE_METRIC, outside_metric
from ..scoring.custom import custom_metric, stored_metric
from ..scoring.marking import Marker
from ..scoring.metric import Metric, Scorer
from ..scoring.perturbations import explain, oriented_score
from ..scoring.ranks import NAME_METRIC
from ..scoring.terms import Term
from ..scoring.usage import USAGE_METRIC
from ..storage.info import Extras
from ..strategies.ask_again import asking_again
from ..strategies.strategy import Question, Strategy
from ..strategies.tool_use import using_tools
from ..strategies.voting import draws_of
from ..taxa.ranks import RANKS, Ranks, ranks_among
from .manifest import Manifest
from .registry import can_load, is_own_code, own_code, part

NO_PROMPT = Prompt("none", "No prompt is sent.")
_COMPARISON_METRICS = (USAGE_METRIC, EXAMPLES_METRIC, OUTSIDE_METRIC)
"""Metrics that a run is also scored by when it is compared with a run that has extras."""


@dataclass(frozen=True)
class Task:
    """A manifest and a prompt at chosen levels, with the parts that the manifest names."""

    name: str
    manifest: Manifest
    prompt: Prompt
    levels: dict[str, str]
    file: Path
    classes: Categories = ()
    extras: Extras = Extras()  # noqa: RUF009 (it is frozen)
    added_metrics: Mapping[str, str] = dataclasses.field(default_factory=dict)
    """The meaning of each metric that was added to a stored run, by name."""

    @cached_property
    def answer(self) -> AnswerFormat:
        answer = part(AnswerFormat, self.manifest.answer, str(self.file))
        if answer.for_task:
            return answer.for_task(self.ranks, self.switches)
        return answer.for_prompt(self.prompt) if answer.for_prompt else answer

    @cached_property
    def ranks(self) -> Ranks:
        return ranks_among(self.manifest.ranks or RANKS)

    @cached_property
    def strategy(self) -> Strategy:
        return part(Strategy, self.manifest.strategy, str(self.file))

    @cached_property
    def readout(self) -> Readout | None:
        name = self.manifest.readout
        return part(Readout, name, str(self.file)) if name else None

    @cached_property
    def submission(self) -> Submission | None:
        name = self.manifest.submission
        return part(Submission, name, str(self.file)) if name else None

    @cached_property
    def loader(self) -> Loader:
        if is_own_code(name := self.manifest.data.loader):
            return custom_loader(own_code(self.name, name))
        return part(Loader, name, str(self.file))

    @cached_property
    def metrics(self) -> list[Metric]:
        """The manifest's metrics that apply to this way of asking, and then the extra metrics."""
        named = [
            custom_metric(own_code(self.name, name))
            if is_own_code(name)
            else part(Metric, name, str(self.file))
            for name in self.manifest.metrics
        ]
        return [m for m in named if self.has_one_reply or not m.excerpt] + self.extra_metrics

    @property
    def has_one_reply(self) -> bool:
        """Whether each sample gets exactly one reply, as metrics that read a reply's text need."""
        return self.strategy.asks_once and self.draws == 1 and not self.extras.tools

    @cached_property
    def extra_metrics(self) -> list[Metric]:
        """The metrics that come from the run's tools, candidates or examples, or were added."""
        extra = [stored_metric(name, meaning) for name, meaning in self.added_metrics.items()]
        if self.extras.tools or self.extras.strategy:
            extra.append(USAGE_METRIC)
        if self.candidates and not self.candidates.from_labels and self.candidates.species:
            extra.append(outside_metric(self.candidates.species))
        return [*extra, EXAMPLES_METRIC] if self.extras.examples else extra

    @cached_property
    def candidates(self) -> Candidates | None:
        if not self.extras.candidates:
            return None
        return validated(self.extras.candidates, Candidates, str(self.file))

    @cached_property
    def texts_to_embed(self) -> list[Sample]:
        """The texts that a zero-shot probe compares photos with, as unscored samples."""
        if not (self.readout and self.readout.compares_texts):
            return []
        taxa = self.candidates.taxa if self.candidates else ()
        listed = [(one.text, one.lineage) for one in taxa]
        listed += [(f"a photo of {one.names[0]}.", (one.id,)) for one in self.classes if one.names]
        return [
            Sample(text, Inputs((), text=text), {}, TRAIN, text, tags={CANDIDATE: names})
            for text, names in listed
        ]

    @cached_property
    def with_usable_metrics(self) -> "Task":
        """The task without any of a user's own metrics whose code cannot be loaded here."""
        named = self.manifest.metrics
        usable = [name for name in named if not is_own_code(name) or can_load(self.name, name)]
        if usable == named:
            return self
        return dataclasses.replace(self, manifest=replace(self.manifest, metrics=usable))

    @cached_property
    def scorers(self) -> list[Scorer]:
        return self.scorers_of(self.metrics)

    def scorers_of(self, metrics: Sequence[Metric]) -> list[Scorer]:
        return [
            partial(metric.score, classes=self.classes) if metric.takes_classes else metric.score
            for metric in [*metrics, NAME_METRIC]
        ]

    @cached_property
    def switches(self) -> Switches:
        return switches_of(self.prompt, self.levels, retrieves=self.strategy.retrieves)

    @cached_property
    def shape(self) -> Shape:
        """The kind and fields of the answers that are scored, after any readout."""
        if self.answer.from_file and self.submission:
            return Shape(self.submission.kind, self.answer.fields)
        read_out = self.readout and self.readout.shape(self.answer)
        return read_out or Shape(self.answer.kind, self.answer.fields)

    @cached_property
    def marker(self) -> Marker:
        return Marker(self.answer, self.shape, self.classes)

    @property
    def comparison_key(self) -> tuple[str, bool, Ranks]:
        """What two runs must have in common to be compared sample by sample."""
        return self.shape.kind, self.switches.by_similarity, self.ranks

    @property
    def purpose(self) -> Purpose:
        if self.answer.from_file:
            return "score"
        if self.readout and self.readout.compares_texts:
            return "compare"
        return "embed" if self.is_probed else "ask"

    @property
    def is_probed(self) -> bool:
        return bool(self.readout and self.readout.is_probe)

    @property
    def draws(self) -> int:
        return self.manifest.draws

    @property
    def gives_confidence(self) -> bool:
        return self.draws > 1 or self.switches.gives_confidence or self.purpose == "compare"

    @property
    def most_turns(self) -> int:
        """The most consecutive model turns that one draw of a sample can take."""
        return self.strategy.most_turns(self.answer) * self.turns_with_tools

    @property
    def turns_with_tools(self) -> int:
        return (self.extras.max_turns or 1) if self.extras.tools else 1

    @property
    def local_data(self) -> Path | None:
        return self.file.parent / self.manifest.data.path if self.manifest.data.path else None

    def dialogues(self, params: Params, asked_again: Sequence[str] = ()) -> list[Dialogue]:
        """Build the dialogues by which a sample is asked, one for each draw."""
        prompt, classes = self._prompt_with_classes, self._class_index
        question = Question(prompt, self.levels, self.switches, self.answer, params, classes)
        dialogue = self.strategy.dialogue(question)
        if self.extras.tools:
            dialogue = using_tools(
                dialogue, self.extras.tools, self.turns_with_tools, self.answer.fields
            )
        if asked_again:
            by_field = self.strategy.most_turns(self.answer) > 1
            dialogue = asking_again(dialogue, question, asked_again, by_field=by_field)
        return draws_of(dialogue, self.draws)

    def first_request(self, params: Params, inputs: Inputs) -> Request:
        """Build the first request that would be sent for these inputs."""
        return next(self.dialogues(params)[0](inputs))[0]

    def read_out(self, records: Iterator[Record]) -> Iterator[Record]:
        """Pass the records through the task's readout, if it has one."""
        if self.readout is None:
            return records
        more = [self.manifest.min_confidence] if self.readout.compares_texts else []
        return self.readout.read(records, self.answer, self._class_index, *more)

    def excerpt(self, reply: str) -> str:
        """Cut a reply down to what the metrics read, so that the rest need not stay in memory."""
        return "\n".join([excerpt(reply) for excerpt in self._excerpts])

    def oriented_score(self, score: str, value: float) -> float:
        """Convert a score's value so that higher is better."""
        lower = [name.rpartition(":")[2] for name in self.manifest.lower_is_better]
        return oriented_score(
            [*self.metrics, NAME_METRIC, *_COMPARISON_METRICS], lower, score, value
        )

    def explain(self, score: str) -> Term:
        """A score's readable title and its meaning."""
        return explain(
            [*self.with_usable_metrics.metrics, NAME_METRIC, *_COMPARISON_METRICS], score
        )

    def overview(self, defined: Collection[str], headline: Sequence[str]) -> list[str]:
        """Choose, among the defined scores, the few that a short table shows."""
        declared = [name for metric in self.with_usable_metrics.metrics for name in metric.overview]
        return [name for name in dict.fromkeys([*declared, *headline]) if name in defined]

    def headline(self, scores: Collection[str]) -> list[str]:
        """Choose the main scores among these names, with the primary score first."""
        return [name for name in self.manifest.headline if name in scores] or [*scores][:1]

    def with_classes(self, classes: Categories) -> "Task":
        return dataclasses.replace(self, classes=classes)

    @cached_property
    def _excerpts(self) -> list[Callable[[str], str]]:
        return [metric.excerpt for metric in self.metrics if metric.excerpt]

    @cached_property
    def _class_index(self) -> ClassIndex:
        return ClassIndex(self.classes)

    @cached_property
    def _prompt_with_classes(self) -> Prompt:
        return self.prompt.for_task([one.names[0] for one in self.classes if one.names], self.ranks)


def paired_metrics(tasks: Sequence[Task]) -> list[Metric]:
    """Choose the metrics by which runs of these tasks are compared.

    These are the last task's metrics and every task's extra metrics, such as the count of turns,
    without any that do not apply to all the tasks.
    """
    metrics = {metric.name: metric for metric in tasks[-1].with_usable_metrics.metrics}
    for task in tasks:
        metrics |= {m.name: m for m in task.extra_metrics if m.name not in metrics}
    if len({task.candidates for task in tasks} - {None}) > 1:  # The runs' lists differ.
        metrics.pop(OUTSIDE_METRIC.name, None)
    have_one_reply = all(task.has_one_reply for task in tasks)
    return [metric for metric in metrics.values() if have_one_reply or not metric.excerpt]
