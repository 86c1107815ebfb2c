"""A manifest with its names resolved."""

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
from ..scoring.custom import added_metric, custom_metric
from ..scoring.marking import Marker
from ..scoring.metric import Metric, Scorer
from ..scoring.perturbations import explain, merit
from ..scoring.ranks import NAME_METRIC
from ..scoring.terms import Term
from ..scoring.usage import USAGE_METRIC
from ..storage.info import Aids
from ..strategies.again import asking_again
from ..strategies.strategy import Question, Strategy
from ..strategies.tool_use import using_tools
from ..strategies.voting import draws_of
from ..taxa.ranks import RANKS, Ranks, ranks_among
from .manifest import Manifest
from .registry import can_load, is_own_code, own_code, part

NO_PROMPT = Prompt("none", "No prompt is sent.")
_OF_OTHER_RUNS = (USAGE_METRIC, EXAMPLES_METRIC, OUTSIDE_METRIC)
"""A run that is compared with an aided one is scored by these too."""


@dataclass(frozen=True)
class Task:
    """A manifest and a prompt at chosen levels, with the parts that the manifest names."""

    name: str
    manifest: Manifest
    prompt: Prompt
    levels: dict[str, str]
    file: Path
    classes: Categories = ()
    aids: Aids = Aids()  # noqa: RUF009 (it is frozen)
    added: Mapping[str, str] = dataclasses.field(default_factory=dict)
    """The meaning of each metric that was added to a stored run, by name."""

    @cached_property
    def answer(self) -> AnswerFormat:
        answer = part(AnswerFormat, self.manifest.answer, str(self.file))
        if answer.varied:
            return answer.varied(self.ranks, self.switches)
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
        """Those of the manifest that apply to this way of asking."""
        named = [
            custom_metric(own_code(self.name, name))
            if is_own_code(name)
            else part(Metric, name, str(self.file))
            for name in self.manifest.metrics
        ]
        return [m for m in named if self.has_one_reply or not m.excerpt] + self.extra_metrics

    @property
    def has_one_reply(self) -> bool:
        """Whether a sample has just one, as the metrics that read a reply's text need."""
        return self.strategy.asks_once and self.draws == 1 and not self.aids.tools

    @cached_property
    def extra_metrics(self) -> list[Metric]:
        """Those that no manifest names, and that go with how the run was made."""
        extra = [added_metric(name, meaning) for name, meaning in self.added.items()]
        if self.aids.tools or self.aids.strategy:
            extra.append(USAGE_METRIC)
        if self.candidates and not self.candidates.from_labels and self.candidates.species:
            extra.append(outside_metric(self.candidates.species))
        return [*extra, EXAMPLES_METRIC] if self.aids.examples else extra

    @cached_property
    def candidates(self) -> Candidates | None:
        return (
            validated(self.aids.candidates, Candidates, str(self.file))
            if self.aids.candidates
            else None
        )

    @cached_property
    def texts_to_embed(self) -> list[Sample]:
        """For a probe that compares photos with texts: those, as samples that are never scored."""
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
    def at_hand(self) -> "Task":
        """The task without those metrics of a user's own whose code is not here."""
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
        """Of the answers that are scored."""
        if self.answer.from_file and self.submission:
            return Shape(self.submission.kind, self.answer.fields)
        read_out = self.readout and self.readout.shape(self.answer)
        return read_out or Shape(self.answer.kind, self.answer.fields)

    @cached_property
    def marker(self) -> Marker:
        return Marker(self.answer, self.shape, self.classes)

    @property
    def pairing(self) -> tuple[str, bool, Ranks]:
        """Two runs can be compared sample by sample only if this is the same for both."""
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
        """The most replies of the model's that one draw of a sample takes, one after another."""
        return self.strategy.most_turns(self.answer) * self.turns_with_tools

    @property
    def turns_with_tools(self) -> int:
        return (self.aids.max_turns or 1) if self.aids.tools else 1

    @property
    def local_data(self) -> Path | None:
        return self.file.parent / self.manifest.data.path if self.manifest.data.path else None

    def dialogues(self, params: Params, asked_again: Sequence[str] = ()) -> list[Dialogue]:
        """How a sample is asked: a dialogue for each draw."""
        prompt, classes = self._prompt_with_classes, self._class_index
        question = Question(prompt, self.levels, self.switches, self.answer, params, classes)
        dialogue = self.strategy.dialogue(question)
        if self.aids.tools:
            dialogue = using_tools(
                dialogue, self.aids.tools, self.turns_with_tools, self.answer.fields
            )
        if asked_again:
            by_field = self.strategy.most_turns(self.answer) > 1
            dialogue = asking_again(dialogue, question, asked_again, by_field=by_field)
        return draws_of(dialogue, self.draws)

    def opening(self, params: Params, inputs: Inputs) -> Request:
        """The first request that these inputs lead to."""
        return next(self.dialogues(params)[0](inputs))[0]

    def read_out(self, records: Iterator[Record]) -> Iterator[Record]:
        if self.readout is None:
            return records
        more = [self.manifest.min_confidence] if self.readout.compares_texts else []
        return self.readout.read(records, self.answer, self._class_index, *more)

    def excerpt(self, reply: str) -> str:
        """As much of a reply as the metrics read, so that the rest need not stay in memory."""
        return "\n".join([excerpt(reply) for excerpt in self._excerpts])

    def merit(self, score: str, value: float) -> float:
        """A score's value, turned so that higher is better."""
        lower = [name.rpartition(":")[2] for name in self.manifest.lower_is_better]
        return merit([*self.metrics, NAME_METRIC, *_OF_OTHER_RUNS], lower, score, value)

    def explain(self, score: str) -> Term:
        """A score's readable title and its meaning."""
        return explain([*self.at_hand.metrics, NAME_METRIC, *_OF_OTHER_RUNS], score)

    def overview(self, defined: Collection[str], headline: Sequence[str]) -> list[str]:
        """The few scores of a short table, among those that are defined."""
        declared = [name for metric in self.at_hand.metrics for name in metric.overview]
        return [name for name in dict.fromkeys([*declared, *headline]) if name in defined]

    def headline(self, scores: Collection[str]) -> list[str]:
        """The main ones among these scores' names, the primary one first."""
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
    """What runs of these tasks are compared by.

    That is those of the last one's metrics that suit them all, and any that go with how another
    was made, such as its turns.
    """
    metrics = {metric.name: metric for metric in tasks[-1].at_hand.metrics}
    for task in tasks:
        metrics |= {m.name: m for m in task.extra_metrics if m.name not in metrics}
    if len({task.candidates for task in tasks} - {None}) > 1:  # No one list is theirs.
        metrics.pop(OUTSIDE_METRIC.name, None)
    have_one_reply = all(task.has_one_reply for task in tasks)
    return [metric for metric in metrics.values() if have_one_reply or not metric.excerpt]
