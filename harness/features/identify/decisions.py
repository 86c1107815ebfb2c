"""Decide which names of an answer to accept, given the confidence thresholds."""

from collections.abc import Mapping, Sequence
from typing import Literal, NamedTuple

from ...core import UNLISTED, Answer
from ...scoring.marking import Mark, Marked
from ...taxa.empty_photos import means_empty
from ...taxa.known_lineages import KnownLineages
from ...taxa.lineage import EMPTY, Named, names_in
from ...taxa.ranks import ALL_RANKS, is_coarser

DecisionStatus = Literal["accepted", "below threshold", "no name", "unchecked"]


class Decision(NamedTuple):
    """The names for a photo, from the coarsest rank down, and whether they are accepted.

    Accepted names stop at the rank that reached its threshold. Otherwise all the model's are given.
    """

    names: Mapping[str, tuple[str, ...]]
    confidence: float | None
    status: DecisionStatus
    is_empty: bool = False


def fallback_order(fields: Sequence[str]) -> list[str]:
    """The fields at which a name may be accepted, from the finest up to the family."""
    return [f for f in reversed(fields) if f == fields[-1] or not is_coarser(f, "family")]


def says_empty(marked: Marked) -> bool:
    """Whether the answer is that the photo shows no organism."""
    return any(len(mark.said) == 1 and means_empty(mark.said[0]) for mark in marked.marks)


def is_one_name(answer: Answer, marked: Marked) -> bool:
    """Whether the answer names a single organism, or a single class from the task's list."""
    is_unlisted = any(field.value == UNLISTED for field in answer.fields.values())
    return not is_unlisted and all(len(mark.said) < 2 for mark in marked.marks)


def is_right_at(
    field: str, marks: Mapping[str, Mark], labels: Mapping[str, Named], known: KnownLineages
) -> bool | None:
    """Whether a row that is accepted at this field would be right. None if no label can tell.

    The row also gives the names above that field, so it is wrong if any of those is. If the
    `labels` stop at a coarser rank than the field, the row is wrong unless its name is known to
    belong to the finest labelled taxon.
    """
    mark, fields = marks[field], list(marks)
    given = {rank: marks[rank] for rank in fields[: fields.index(field) + 1] if marks[rank].said}
    if any(one.right is False for one in given.values()):
        return False
    if mark.right is not None or not mark.said:
        return mark.right
    finest_labelled = next((rank for rank in reversed(ALL_RANKS) if labels.get(rank)), None)
    if not (finest_labelled and is_coarser(finest_labelled, field)):
        return None
    names = {rank: one.said[0] for rank, one in given.items()}
    if field == "species":
        names["genus"] = mark.said[0].split()[0]
    if known.completed(names).get(finest_labelled) in names_in(labels[finest_labelled]):
        return None
    return False


def decide(
    answer: Answer, marked: Marked, fields: tuple[str, ...], thresholds: Mapping[str, float]
) -> Decision:
    """Accept the answer at the first field of `thresholds` whose threshold it reaches.

    `thresholds` may also have an entry for EMPTY. If no threshold applies, the answer is returned
    as it is, with the status "unchecked".
    """
    said = {field: mark.said for field, mark in zip(fields, marked.marks, strict=True) if mark.said}
    acceptable = [field for field in thresholds if field != EMPTY]
    status_without_name: DecisionStatus = "no name" if acceptable else "unchecked"
    if not said:
        return Decision({}, None, status_without_name)
    finest, is_empty = answer.fields[list(said)[-1]], says_empty(marked)
    if finest.value == UNLISTED:
        return Decision(said, finest.confidence, status_without_name, is_empty)
    if is_empty and EMPTY in thresholds:
        is_sure = finest.confidence is not None and finest.confidence >= thresholds[EMPTY]
        status: DecisionStatus = "accepted" if is_sure else "below threshold"
        return Decision(said, finest.confidence, status, is_empty)
    if is_empty or not acceptable or not is_one_name(answer, marked):
        return Decision(said, finest.confidence, "unchecked", is_empty)
    for field in (field for field in acceptable if field in said):
        confidence = answer.fields[field].confidence
        if confidence is not None and confidence >= thresholds[field]:
            kept = {f: names for f, names in said.items() if fields.index(f) <= fields.index(field)}
            return Decision(kept, confidence, "accepted")
    return Decision(said, finest.confidence, "below threshold")
