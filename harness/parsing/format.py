"""The definition of an answer format, and the parsing steps that all formats share."""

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
_LONGEST_CACHED = 1000


class AsClasses(NamedTuple):
    """How a format's one field is matched to a task's list of classes."""

    kind: str
    match: Callable[[Field, ClassIndex], Field]
    naming: str
    """The template of a well-formed reply that names one class, with {} for the name."""


@dataclass(frozen=True)
class AnswerFormat:
    """A format of reply that a manifest's `answer` may name, with its parser and constraints."""

    name: str
    kind: str
    """What an answer consists of, in words. A metric declares the kinds that it can score."""
    fields: tuple[str, ...]
    parse: Callable[[Passage, ClassIndex], Answer]
    """Finds the answers that a reply mentions, and uses `weighing` to choose among them."""
    pattern: Callable[[Switches], str]
    """The regular expression of a well-formed reply."""
    schema: Callable[[Switches], Mapping[str, Schema]]
    """The JSON properties of a well-formed reply. `parse` reads JSON as it reads any other text."""
    typical_tokens: Callable[[Switches], int]
    """The usual length of a reply, for cost estimates."""
    expected: Callable[[Mapping[str, Any]], Mapping[str, Any]] = dict
    """Converts a sample's labels to the value that each field should have."""
    voting: Literal["nested", "apart"] | None = None
    """How several draws vote, or None if they cannot.

    "nested" votes on each field among the draws that agree so far, and "apart" on each separately.
    """
    as_classes: AsClasses | None = None
    allows_unknown: bool = True
    """True if "I can't tell" is an abstention, and False if it is an invalid answer."""
    holds_lineage: bool = False
    """True if the fields are one organism's names, which a checklist can resolve."""
    grades_a_run: bool = False
    """True for a judge's format, whose unreadable replies count as missing and not as wrong."""
    from_file: bool = False
    """True if answers come from a submission file, and no model can be asked for them."""
    for_prompt: "Callable[[Prompt], AnswerFormat] | None" = None
    """Builds the format for a prompt, if the fields depend on the prompt."""
    ranks: Ranks = ()
    """The fields that are ranks. If there are any, a task may choose other ranks."""
    for_task: "Callable[[Ranks, Switches], AnswerFormat] | None" = None
    """Builds the format for a task's ranks and its prompt's switches."""

    @property
    def has_one_label(self) -> bool:
        """Whether each field is a single name or class, so that a probe can be fitted to it."""
        return self.holds_lineage or bool(self.as_classes and self.as_classes.kind == ONE_CLASS)

    def read(self, reply: Reply, options: ClassIndex = ClassIndex()) -> Answer:  # noqa: B008
        """Parse a reply. `options` are the classes or choices that the reply may name."""
        if reply.stop == "length":
            return self._with_status("truncated", "cut off")
        if reply.stop != "end":
            return self._with_status("refused", "filtered")
        if len(reply.text) > MAX_REPLY_CHARS:
            return self._with_status("invalid", "too long")
        read = self._read_cached if len(reply.text) <= _LONGEST_CACHED else self._read_text
        return read(reply.text, options)

    def unreachable_classes(self, classes: ClassIndex) -> list[str]:
        """The names of the classes that are not matched even if a reply gives them exactly."""
        if not (as_classes := self.as_classes):
            return []

        def reaches(id: str, name: str) -> bool:
            [said] = self._read_text(as_classes.naming.format(name), classes).fields.values()
            return as_classes.match(said, classes).value in (id, (id,), ((id, 1.0),))

        return [c.names[0] for c in classes.classes if c.names and not reaches(c.id, c.names[0])]

    @cached_property
    def _read_cached(self) -> Callable[[str, ClassIndex], Answer]:
        """`_read_text` with a cache, so that a million replies of "Yes" are parsed once."""
        return lru_cache(maxsize=16_384)(self._read_text)

    def _read_text(self, text: str, options: ClassIndex) -> Answer:
        after_calls = after_tool_calls(text)
        passage = Passage(text if after_calls is None else after_calls)
        answer = self.parse(passage, options)
        if answer.rule != NOTHING_FOUND:
            return answer
        if after_calls is not None:
            return self._with_status("invalid", UNPARSED_CALL)
        declines = list(cues.DECLINES.finditer(passage.text))
        is_unsure = self.allows_unknown and cues.CANNOT_TELL.search(passage.text)
        if is_unsure and not any(found["outright"] for found in declines):
            return self._with_status("abstained", "cannot tell")
        return self._with_status("refused", "declined") if declines else answer

    def _with_status(self, status: Status, rule: str) -> Answer:
        return Answer(dict.fromkeys(self.fields, Field(status)), rule)
