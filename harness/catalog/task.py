"""A manifest with its names resolved."""

import dataclasses
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path

from msgspec.structs import replace

from ..analysis.marking import Marker
from ..core import Categories, Dialogue, Inputs, Params, Record, Request
from ..datasets.custom import custom_loader
from ..datasets.dataset import Loader, Purpose
from ..datasets.submissions import Submission
from ..parsing.class_index import ClassIndex
from ..parsing.format import AnswerFormat
from ..prompting.prompt import Prompt
from ..prompting.switches import Switches, switches_of
from ..readouts.readout import Readout, Shape
from ..scoring.custom import custom_metric
from ..scoring.metric import Metric, Scorer
from ..scoring.perturbations import explain, merit
from ..scoring.ranks import NAME_METRIC
from ..scoring.terms import Term
from ..strategies.again import asking_again
from ..strategies.strategy import Question, Strategy
from ..strategies.voting import draws_of
from .manifest import Manifest
from .registry import can_load, is_own_code, own_code, part

NO_PROMPT = Prompt("none", "No prompt is sent.")


@dataclass(frozen=True)
class Task:
    """A manifest and a prompt at chosen levels, with the parts that the manifest names."""

    name: str
    manifest: Manifest
    prompt: Prompt
    levels: dict[str, str]
    file: Path
    classes: Categories = ()

    @cached_property
    def answer(self) -> AnswerFormat:
        answer = part(AnswerFormat, self.manifest.answer, str(self.file))
        return answer.for_prompt(self.prompt) if answer.for_prompt else answer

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
        is_plain = self.strategy.asks_once and self.draws == 1
        return [metric for metric in named if is_plain or not metric.excerpt]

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
        return [
            partial(metric.score, classes=self.classes) if metric.takes_classes else metric.score
            for metric in [*self.metrics, NAME_METRIC]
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
    def pairing(self) -> tuple[str, bool]:
        """Two runs can be compared sample by sample only if this is the same for both."""
        return self.shape.kind, self.switches.by_similarity

    @property
    def purpose(self) -> Purpose:
        if self.answer.from_file:
            return "score"
        return "embed" if self.is_probed else "ask"

    @property
    def is_probed(self) -> bool:
        return bool(self.readout and self.readout.is_probe)

    @property
    def draws(self) -> int:
        return self.manifest.draws

    @property
    def gives_confidence(self) -> bool:
        return self.draws > 1 or self.switches.gives_confidence

    @property
    def most_turns(self) -> int:
        return self.strategy.most_turns(self.answer)

    @property
    def local_data(self) -> Path | None:
        return self.file.parent / self.manifest.data.path if self.manifest.data.path else None

    def dialogues(self, params: Params, asked_again: Sequence[str] = ()) -> list[Dialogue]:
        """How a sample is asked: a dialogue for each draw."""
        prompt, classes = self._prompt_with_classes, self._class_index
        question = Question(prompt, self.levels, self.switches, self.answer, params, classes)
        dialogue = self.strategy.dialogue(question)
        if asked_again:
            dialogue = asking_again(dialogue, question, asked_again, by_field=self.most_turns > 1)
        return draws_of(dialogue, self.draws)

    def opening(self, params: Params, inputs: Inputs) -> Request:
        """The first request that these inputs lead to."""
        return next(self.dialogues(params)[0](inputs))[0]

    def read_out(self, records: Iterator[Record]) -> Iterator[Record]:
        if self.readout is None:
            return records
        return self.readout.read(records, self.answer, self._class_index)

    def excerpt(self, reply: str) -> str:
        """As much of a reply as the metrics read, so that the rest need not stay in memory."""
        return "\n".join([excerpt(reply) for excerpt in self._excerpts])

    def merit(self, score: str, value: float) -> float:
        """A score's value, turned so that higher is better."""
        lower = [name.rpartition(":")[2] for name in self.manifest.lower_is_better]
        return merit([*self.metrics, NAME_METRIC], lower, score, value)

    def explain(self, score: str) -> Term:
        """A score's readable title and its meaning."""
        return explain([*self.at_hand.metrics, NAME_METRIC], score)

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
        return self.prompt.with_classes([one.names[0] for one in self.classes if one.names])
