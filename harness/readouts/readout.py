"""What a readout declares, and the one that turns names into a task's classes."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

from msgspec.structs import replace

from ..core import ONE_CLASS, Answer, Record
from ..parsing.class_index import ClassIndex
from ..parsing.format import AnswerFormat


class Shape(NamedTuple):
    """What the answers that are scored look like."""

    kind: str
    fields: tuple[str, ...]


@dataclass(frozen=True)
class Readout:
    """A step from what a model gave for each sample to the answers that are scored."""

    name: str
    read: Callable[..., Iterator[Record]]
    """Is given all the records, the format and the classes, and returns one for each, in order."""
    shape: Callable[[AnswerFormat], Shape | None]
    """What it makes of a format, or None if it cannot read that."""
    is_probe: bool = False
    """It learns from embeddings, so it needs an encoder and sees the training split."""
    compares_texts: bool = False
    """Instead of that split it is given the candidates' embeddings first, and also a threshold."""


def scored_shape(answer: AnswerFormat) -> Shape:
    """Only the fields that are scored: the ranks, or the class."""
    if answer.holds_lineage:
        return Shape(answer.kind, answer.fields)
    return Shape(answer.as_classes.kind if answer.as_classes else ONE_CLASS, ("class",))


def _with_classes(
    records: Iterable[Record], answer: AnswerFormat, classes: ClassIndex
) -> Iterator[Record]:
    assert answer.as_classes
    [name] = answer.fields
    for record in records:
        if isinstance(record.result, Answer):
            said = record.result.fields[name]
            matched = replace(answer.as_classes.match(said, classes), confidence=said.confidence)
            fields = {name: said, "class": matched}
            record = record._replace(result=Answer(fields, record.result.rule))
        yield record


def _shape_with_classes(answer: AnswerFormat) -> Shape | None:
    return answer.as_classes and Shape(answer.as_classes.kind, (*answer.fields, "class"))


AS_GIVEN = Readout("as-given", lambda records, answer, classes: iter(records), scored_shape)
"""For answers that hold their class already."""
PARTS = [Readout("classes", _with_classes, _shape_with_classes), AS_GIVEN]
