"""What replies were understood to say, and how asking a sample ended."""

from collections.abc import Callable, Generator, Mapping
from typing import Any, Literal, NamedTuple

from msgspec import Struct

from .exchange import Failure, Reply, Request
from .samples import Inputs, Sample

Status = Literal["answered", "abstained", "invalid", "refused", "truncated"]


class Field(Struct, frozen=True, gc=False):
    """One part of an answer, such as a rank. Only an answered field has a value."""

    status: Status
    value: Any = None
    confidence: float | None = None


ABSTAINED = Field("abstained")
INVALID = Field("invalid")
OUT_OF_TURNS = "out of turns"
"""The rule of an Answer that was never given. Its status is truncated."""


class Answer(Struct, frozen=True):
    """What a model said of one sample, field by field."""

    fields: dict[str, Field]
    rule: str = ""
    """By which rule the reply was read, or why it could not be."""

    @property
    def status(self) -> Status:
        """Answered if any field was read, an explicit Unknown included; else why none was."""
        for field in self.fields.values():
            if field.status in ("answered", "abstained"):
                return "answered"
        return next(iter(self.fields.values())).status


class Record(NamedTuple):
    """How asking one sample ended: with an Answer, or with a Failure."""

    sample: Sample
    keys: tuple[str, ...]
    replies: tuple[Reply, ...]
    result: Answer | Failure

    @property
    def status(self) -> str:
        return self.result.status if isinstance(self.result, Answer) else "failed"

    @property
    def text(self) -> str:
        """All its replies, of every turn and draw."""
        return "\n\n".join([reply.text for reply in self.replies])


class Scored(NamedTuple):
    """A sample that has an answer, as metrics see it."""

    sample: Sample
    answer: Answer
    text: str
    """The reply, or at least as much of it as the task's metrics read."""
    record: Mapping[str, Any] = {}
    """Its row of the records, where a metric needs that."""


Turns = Generator[list[Request], list[Reply], Answer]


Dialogue = Callable[[Inputs], Turns]
"""Yields requests, is sent their replies, and returns an Answer. It does no I/O and is
deterministic given its replies, which is what lets a run be resumed and rescored by replay."""
