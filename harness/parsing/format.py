"""What an answer format declares, and the checks that come before reading any reply's text."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any, Literal, NamedTuple

from ..core import ONE_CLASS, Answer, Field, Reply, Status
from ..prompting.prompt import Prompt
from ..prompting.switches import Switches
from .class_index import ClassIndex

MAX_REPLY_CHARS = 200_000
_LONGEST_REMEMBERED = 1000

_THOUGHT_TAG = re.compile(
    r"[<\[◁](/?)(?:think|thinking|thought|reasoning|scratchpad)[>\]▷]", re.IGNORECASE
)
DECLINES = re.compile(
    r"\b(?:i|we)(?:'m| am|'re| are)? (?:cannot|can't|can not|unable to|not able to|won't|will not)"
    r" (?:be able to )?(?:help|assist|comply|provide|identify|analy[sz]e|answer|process|view|do"
    r"|see (?:an|any|the) (?:image|photo))"
    r"|\bi (?:must|have to) decline",
    re.IGNORECASE,
)


class AsClasses(NamedTuple):
    """How a format's one field is matched to a task's list of classes."""

    kind: str
    match: Callable[[Field, ClassIndex], Field]


@dataclass(frozen=True)
class AnswerFormat:
    """A shape of reply that a manifest's `answer` may name: how it is read, and what it allows."""

    name: str
    kind: str
    """What it gives, in words. A metric declares the kinds that it reads."""
    fields: tuple[str, ...]
    parse: Callable[[str], dict[str, Field]]
    pattern: Callable[[Switches], str]
    """The regular expression of a well-formed reply."""
    typical_tokens: Callable[[Switches], int]
    """The usual length of a reply, for estimates."""
    expected: Callable[[Mapping[str, Any]], Mapping[str, Any]] = dict
    """From a sample's labels to the value that each field should have."""
    voting: Literal["nested", "apart"] | None = None
    """How draws vote: each field among those that agree so far, each field alone, or not at all."""
    as_classes: AsClasses | None = None
    holds_lineage: bool = False
    """Its fields are one organism's names, which a checklist can resolve."""
    grades_a_run: bool = False
    """It is a judge's. An unreadable one is missing, where any other is wrong."""
    from_file: bool = False
    """It is read from a submission, and no model can be asked for it."""
    for_prompt: "Callable[[Prompt], AnswerFormat] | None" = None
    """Makes the whole format, where its fields depend on the prompt."""

    @property
    def has_one_label(self) -> bool:
        """Each field is one name or class, which any probe can learn."""
        return self.holds_lineage or bool(self.as_classes and self.as_classes.kind == ONE_CLASS)

    def read(self, reply: Reply) -> Answer:
        if reply.stop != "end":
            return self._all("truncated" if reply.stop == "length" else "refused")
        if len(reply.text) > MAX_REPLY_CHARS:
            return self._all("invalid")
        read = self._remembered if len(reply.text) <= _LONGEST_REMEMBERED else self._read_text
        return read(reply.text)

    @cached_property
    def _remembered(self) -> Callable[[str], Answer]:
        """A million replies of "Yes" are read once, and share one Answer."""
        return lru_cache(maxsize=1024)(self._read_text)

    def _read_text(self, text: str) -> Answer:
        text = without_thoughts(text).replace("’", "'")
        answer = Answer(self.parse(text))
        if answer.status == "invalid" and DECLINES.search(text):
            return self._all("refused")
        return answer

    def _all(self, status: Status) -> Answer:
        return Answer(dict.fromkeys(self.fields, Field(status)))


def without_thoughts(text: str) -> str:
    """Drop reasoning blocks, also one that never closes or that the chat template opened."""
    kept: list[str] = []
    start: int | None = 0
    for tag in _THOUGHT_TAG.finditer(text):
        if tag[1]:
            if start is not None:
                kept.clear()
            start = tag.end()
        elif start is not None:
            kept.append(text[start : tag.start()])
            start = None
    return "\n".join(kept if start is None else [*kept, text[start:]])
