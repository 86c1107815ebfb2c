"""Mark each answer right or wrong as the metrics do, for people to read beside its label."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from ..core import (
    CLASS_SCORES,
    CLASS_SET,
    ONE_CLASS,
    OUT_OF_TURNS,
    UNLISTED,
    Answer,
    Categories,
    Field,
    Sample,
)
from ..parsing.format import AnswerFormat
from ..readouts.readout import Shape

OUTCOMES = {
    "wrong": "It gives a wrong answer.",
    "invented": "It gives a species to a novel specimen, which has none yet.",
    "left open": "It says Unknown, or nothing readable, where there is a label.",
    "invalid": "The reply could not be read.",
    "refused": "The model declined, or its provider filtered the reply.",
    "truncated": "The reply was cut off at the token cap.",
    OUT_OF_TURNS: "It was still calling tools or models at --max-turns.",
    "failed": "There is no reply.",
    "right": "It matches every label, and says Unknown where a specimen is new.",
    "unlabelled": "There is no label to check it against.",
}
"""Each outcome that an answer can have, with the explanation that users are shown."""
Names = tuple[str, ...]


class Mark(NamedTuple):
    """One field of an answer: the names in its label, and the names that the model gave."""

    truth: Names
    said: Names
    right: bool | None
    """None where there is no label or no reply."""
    status: str
    """The field's status, or "failed" if there is no reply."""
    is_multilabel: bool = False
    """True if the label is a set of classes, which may be empty."""

    @property
    def said_text(self) -> str:
        """The model's names as one text, or else why there are none."""
        if self.said or self.status == "answered":
            return "; ".join(self.said) or "(none)"
        return "Unknown" if self.status == "abstained" else f"({self.status})"

    @property
    def is_confusion(self) -> bool:
        """True if the model gave one wrong name where the label has one name."""
        return self.right is False and len(self.truth) == len(self.said) == 1


class Marked(NamedTuple):
    """An answer with a Mark for each scored field, and its overall outcome."""

    marks: tuple[Mark, ...]
    outcome: str
    """One of OUTCOMES."""

    def outcome_at(self, index: int) -> str:
        """The outcome if only one of the fields counted."""
        mark = self.marks[index]
        if self.outcome in ("invalid", "refused", "truncated", "failed", OUT_OF_TURNS):
            return self.outcome
        if mark.right is not False:
            return "right" if mark.right else "unlabelled"
        if self.outcome == "invented" and index == len(self.marks) - 1:
            return "invented"
        return "wrong" if mark.status == "answered" else "left open"


class Marker:
    """Marks the answers of one task."""

    def __init__(self, answer: AnswerFormat, shape: Shape, classes: Categories) -> None:
        self._format, self._kind = answer, shape.kind
        self._class_names = {one.id: one.names[0] for one in classes if one.names}
        self.by_class = "class" in shape.fields and "class" not in answer.ranks
        """True if answers are scored against the task's list of classes, and not rank by rank."""
        self.fields = ("class",) if self.by_class else tuple(answer.expected({}) or shape.fields)
        """The fields of an answer that are scored."""
        self._mark = self._mark_class if self.by_class else self._mark_fields

    def __call__(self, sample: Sample, answer: Answer | None) -> Marked:
        """Mark the answer to a sample. `answer` is None if the sample has no reply."""
        if answer is None:
            blank = self._mark(sample, dict.fromkeys(self.fields, Field("invalid")))
            return Marked(tuple(Mark(m.truth, (), None, "failed") for m in blank), "failed")
        marks = tuple(self._mark(sample, answer.fields))
        return Marked(marks, self._outcome(sample, answer, marks))

    def _outcome(self, sample: Sample, answer: Answer, marks: Sequence[Mark]) -> str:
        status = answer.status
        if OUT_OF_TURNS in answer.rule and status == "truncated":
            return OUT_OF_TURNS
        if status in ("invalid", "refused", "truncated"):
            return status
        has_new_species = self._is_novel(sample) and "species" in self.fields
        if has_new_species and marks[-1].said and not marks[-1].right:
            return "invented"
        if missed := [mark for mark in marks if mark.right is False]:
            return "wrong" if any(mark.status == "answered" for mark in missed) else "left open"
        return "right" if any(mark.right for mark in marks) else "unlabelled"

    def _is_novel(self, sample: Sample) -> bool:
        return self._format.holds_lineage and sample.split == "novel"

    def _mark_fields(self, sample: Sample, fields: Mapping[str, Field]) -> list[Mark]:
        expected = self._format.expected(sample.target)
        truths = [_names(expected.get(name)) for name in self.fields]
        marks, above_species = [], len(self.fields) - ("species" in self.fields)
        for at, name in enumerate(self.fields):
            # For a novel specimen, Unknown is right below its finest label, and always at species.
            is_new = self._is_novel(sample) and not any(truths[at:above_species])
            field, truth = fields[name], truths[at]
            marks.append(
                Mark(truth, _names(field.value), _is_right(field, truth, is_new), field.status)
            )
        return marks

    def _mark_class(self, sample: Sample, fields: Mapping[str, Field]) -> list[Mark]:
        field, label = fields["class"], sample.target.get("class", "")
        value, truth = field.value, _names(label)
        right = None
        if self._kind == CLASS_SCORES:  # A score for each class is neither right nor wrong.
            value = [id for id, _ in value or ()]
        elif label != "" and self._kind == ONE_CLASS:
            right = _names(value or UNLISTED) == truth
        elif label != "":
            right = _names(value) == truth
        said = tuple(map(self._class_name, truth if right else _names(value)))
        if value == UNLISTED and not right:
            written = next((f.value for name, f in fields.items() if name != "class"), None)
            said = (f"{written} (not in the list)",) if written else said
        true_names = tuple(map(self._class_name, truth))
        return [Mark(true_names, said, right, field.status, is_multilabel=self._kind == CLASS_SET)]

    def _class_name(self, id: str) -> str:
        return self._class_names.get(id) or ("(not in the list)" if id == UNLISTED else id)


def _is_right(field: Field, truth: Names, is_new: bool) -> bool | None:
    if truth and _names(field.value) == truth:
        return True
    if is_new:
        return field.status == "abstained"
    return False if truth else None


def _names(value: Any) -> Names:
    """List the names in a label or a field's value. Bytes are an embedding, which has none."""
    if not value or isinstance(value, bytes):
        return ()
    return (value,) if isinstance(value, str) else tuple(sorted(map(str, value)))
