"""The answers parsed from replies, and the record of each sample that was asked."""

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
"""The `Answer.rule` of a dialogue that used up its turns. The answer's status is "truncated"."""


class Answer(Struct, frozen=True):
    """A model's parsed answer for one sample, with a Field for each part of it."""

    fields: dict[str, Field]
    rule: str = ""
    """The parsing rule that read the reply, or the reason that no rule could."""

    @property
    def status(self) -> Status:
        """The status of the answer as a whole.

        It is "answered" if any field was read, even as Unknown, and otherwise the first field's
        status.
        """
        for field in self.fields.values():
            if field.status in ("answered", "abstained"):
                return "answered"
        return next(iter(self.fields.values())).status


class Record(NamedTuple):
    """One sample with its requests' cache keys, its replies, and its Answer or Failure."""

    sample: Sample
    keys: tuple[str, ...]
    replies: tuple[Reply, ...]
    result: Answer | Failure

    @property
    def status(self) -> str:
        return self.result.status if isinstance(self.result, Answer) else "failed"

    @property
    def text(self) -> str:
        """The text of all the sample's replies, over every turn and draw."""
        return "\n\n".join([reply.text for reply in self.replies])


class Scored(NamedTuple):
    """A sample that has an answer, as metrics see it."""

    sample: Sample
    answer: Answer
    text: str
    """The reply's text, or at least as much of it as the task's metrics read."""
    record: Mapping[str, Any] = {}
    """The sample's row of the run's records, if a metric needs it."""


Turns = Generator[list[Request], list[Reply], Answer]


Dialogue = Callable[[Inputs], Turns]
"""A generator function that yields requests, is sent their replies, and returns an Answer.

A dialogue does no I/O and is deterministic given its replies, so a run can be resumed and rescored
by replaying them.
"""
