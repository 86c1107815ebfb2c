"""What a readout declares, and the readout that matches answered names to a task's classes."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

from msgspec.structs import replace

from ..core import ONE_CLASS, Answer, Record
from ..parsing.class_index import ClassIndex
from ..parsing.format import AnswerFormat


class Shape(NamedTuple):
    """The kind of answer that the metrics receive, and the names of its fields."""

    kind: str
    fields: tuple[str, ...]


@dataclass(frozen=True)
class Readout:
    """A step that turns a model's output for each sample into the answer that is scored."""

    name: str
    read: Callable[..., Iterator[Record]]
    """Takes all the records, the answer format and the classes. Yields the new records in order."""
    shape: Callable[[AnswerFormat], Shape | None]
    """The Shape of the answers for an answer format, or None if the readout cannot read it."""
    is_probe: bool = False
    """The readout works on embeddings, so it needs an encoder, and is given the training split."""
    compares_texts: bool = False
    """In place of the training split, the probe is given the embeddings of the candidates' texts,
    ahead of the other records. It is also given a confidence threshold."""


def scored_shape(answer: AnswerFormat) -> Shape:
    """The Shape with only the fields that are scored: the ranks, or the class."""
    if answer.holds_lineage:
        return Shape(answer.kind, answer.fields)
    return Shape(answer.as_classes.kind if answer.as_classes else ONE_CLASS, ("class",))


def _with_classes(
    records: Iterable[Record], answer: AnswerFormat, classes: ClassIndex
) -> Iterator[Record]:
    """Add to each answer a field `class`, with the class that its name matches."""
    assert answer.as_classes
    [name] = answer.fields
    for record in records:
        if isinstance(record.result, Answer):
            answered = record.result.fields[name]
            matched = replace(
                answer.as_classes.match(answered, classes), confidence=answered.confidence
            )
            fields = {name: answered, "class": matched}
            record = record._replace(result=Answer(fields, record.result.rule))
        yield record


def _shape_with_classes(answer: AnswerFormat) -> Shape | None:
    return answer.as_classes and Shape(answer.as_classes.kind, (*answer.fields, "class"))


AS_GIVEN = Readout("as-given", lambda records, answer, classes: iter(records), scored_shape)
"""The readout for answers that need no change."""
PARTS = [Readout("classes", _with_classes, _shape_with_classes), AS_GIVEN]
