"""A sample joined to what came of asking it."""

from typing import NamedTuple

from .answers import Answer
from .exchange import Failure, Reply
from .samples import Sample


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
        return "\n\n".join(reply.text for reply in self.replies)


class Scored(NamedTuple):
    """A sample that has an answer, as metrics see it."""

    sample: Sample
    answer: Answer
    text: str
