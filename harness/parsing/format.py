"""What an answer format declares, and what is the same in the reading of every reply."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any, Literal, NamedTuple

from ..core import ONE_CLASS, Answer, Field, Reply, Status
from ..prompting.prompt import Prompt
from ..prompting.switches import Switches
from ..taxa.ranks import Ranks
from . import cues
from .class_index import ClassIndex
from .passage import Passage
from .schemas import Schema
from .tool_calls import UNPARSED_CALL, after_tool_calls
from .weighing import NOTHING_FOUND

MAX_REPLY_CHARS = 200_000
_LONGEST_REMEMBERED = 1000


class AsClasses(NamedTuple):
    """How a format's one field is matched to a task's list of classes."""

    kind: str
    match: Callable[[Field, ClassIndex], Field]
    naming: str
    """A well-formed reply that names one class, with {} for the name."""


@dataclass(frozen=True)
class AnswerFormat:
    """A shape of reply that a manifest's `answer` may name: how it is read, and what it allows."""

    name: str
    kind: str
    """What it gives, in words. A metric declares the kinds that it reads."""
    fields: tuple[str, ...]
    parse: Callable[[Passage, ClassIndex], Answer]
    """Finds what a reply mentions, and leaves the choice among them to `weighing`."""
    pattern: Callable[[Switches], str]
    """The regular expression of a well-formed reply."""
    schema: Callable[[Switches], Mapping[str, Schema]]
    """The properties of a well-formed reply in JSON. `parse` reads that as it reads any other."""
    typical_tokens: Callable[[Switches], int]
    """The usual length of a reply, for estimates."""
    expected: Callable[[Mapping[str, Any]], Mapping[str, Any]] = dict
    """From a sample's labels to the value that each field should have."""
    voting: Literal["nested", "apart"] | None = None
    """How draws vote: each field among those that agree so far, each field alone, or not at all."""
    as_classes: AsClasses | None = None
    allows_unknown: bool = True
    """If so, "I can't tell" is an abstention. If not, it is unreadable."""
    holds_lineage: bool = False
    """Its fields are one organism's names, which a checklist can resolve."""
    grades_a_run: bool = False
    """It is a judge's. An unreadable one is missing, where any other is wrong."""
    from_file: bool = False
    """It is read from a submission, and no model can be asked for it."""
    for_prompt: "Callable[[Prompt], AnswerFormat] | None" = None
    """Makes the whole format, where its fields depend on the prompt."""
    ranks: Ranks = ()
    """Those of its fields that are ranks. If there are any, a task may choose others."""
    varied: "Callable[[Ranks, Switches], AnswerFormat] | None" = None
    """Makes the format for a task's ranks, and for what its prompt lets a reply say."""

    @property
    def has_one_label(self) -> bool:
        """Each field is one name or class, which any probe can learn."""
        return self.holds_lineage or bool(self.as_classes and self.as_classes.kind == ONE_CLASS)

    def read(self, reply: Reply, options: ClassIndex = ClassIndex()) -> Answer:  # noqa: B008
        """What a reply says. `options` are the classes or choices that it may name."""
        if reply.stop == "length":
            return self._all("truncated", "cut off")
        if reply.stop != "end":
            return self._all("refused", "filtered")
        if len(reply.text) > MAX_REPLY_CHARS:
            return self._all("invalid", "too long")
        read = self._remembered if len(reply.text) <= _LONGEST_REMEMBERED else self._read_text
        return read(reply.text, options)

    def out_of_reach(self, classes: ClassIndex) -> list[str]:
        """The names of the classes that a reply does not reach even by giving them exactly."""
        if not (as_classes := self.as_classes):
            return []

        def reaches(id: str, name: str) -> bool:
            [said] = self._read_text(as_classes.naming.format(name), classes).fields.values()
            return as_classes.match(said, classes).value in (id, (id,), ((id, 1.0),))

        return [c.names[0] for c in classes.classes if c.names and not reaches(c.id, c.names[0])]

    @cached_property
    def _remembered(self) -> Callable[[str, ClassIndex], Answer]:
        """A million replies of "Yes" are read once, and share one Answer."""
        return lru_cache(maxsize=16_384)(self._read_text)

    def _read_text(self, text: str, options: ClassIndex) -> Answer:
        after_calls = after_tool_calls(text)
        passage = Passage(text if after_calls is None else after_calls)
        answer = self.parse(passage, options)
        if answer.rule != NOTHING_FOUND:
            return answer
        if after_calls is not None:
            return self._all("invalid", UNPARSED_CALL)
        declines = list(cues.DECLINES.finditer(passage.text))
        is_unsure = self.allows_unknown and cues.CANNOT_TELL.search(passage.text)
        if is_unsure and not any(found["outright"] for found in declines):
            return self._all("abstained", "cannot tell")
        return self._all("refused", "declined") if declines else answer

    def _all(self, status: Status, rule: str) -> Answer:
        return Answer(dict.fromkeys(self.fields, Field(status)), rule)
