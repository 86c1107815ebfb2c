"""What is written down of an answer to an unlabelled photo, given the thresholds."""

from collections.abc import Mapping, Sequence
from typing import Literal, NamedTuple

from ...core import UNLISTED, Answer
from ...scoring.marking import Mark, Marked
from ...taxa.frames import means_empty
from ...taxa.known_lineages import KnownLineages
from ...taxa.lineage import EMPTY, Named, names_in
from ...taxa.ranks import ALL_RANKS, is_coarser

Standing = Literal["accepted", "below threshold", "no name", "unchecked"]


class Verdict(NamedTuple):
    """The names that a photo is given, from the coarsest rank, and how far they can be trusted.

    Unless they are accepted, they are all that the model suggests.
    """

    names: Mapping[str, tuple[str, ...]]
    confidence: float | None
    standing: Standing
    is_empty: bool = False


def fallback_order(fields: Sequence[str]) -> list[str]:
    """The fields at which a name may be accepted: the finest, and the others up to the family."""
    return [f for f in reversed(fields) if f == fields[-1] or not is_coarser(f, "family")]


def says_empty(marked: Marked) -> bool:
    return any(len(mark.said) == 1 and means_empty(mark.said[0]) for mark in marked.marks)


def is_one_name(answer: Answer, marked: Marked) -> bool:
    """Whether it is about one organism, or gives one class of the list."""
    is_unlisted = any(field.value == UNLISTED for field in answer.fields.values())
    return not is_unlisted and all(len(mark.said) < 2 for mark in marked.marks)


def holds_at(
    field: str, marks: Mapping[str, Mark], labels: Mapping[str, Named], known: KnownLineages
) -> bool | None:
    """Whether a row that is accepted at this field would be right. None if no label can tell.

    The row also gives the names above that field, so it is wrong if any of them is. Where the
    `labels`, by rank, stop short of the field, the name must be shown to lie within the finest.
    """
    own, fields = marks[field], list(marks)
    given = {rank: marks[rank] for rank in fields[: fields.index(field) + 1] if marks[rank].said}
    if any(mark.right is False for mark in given.values()):
        return False
    finest = next((rank for rank in reversed(ALL_RANKS) if labels.get(rank)), None)
    if own.right is not None or not (own.said and finest and is_coarser(finest, field)):
        return own.right
    names = {rank: mark.said[0] for rank, mark in given.items()}
    if field == "species":
        names["genus"] = own.said[0].split()[0]
    return None if known.completed(names).get(finest) in names_in(labels[finest]) else False


def verdict_on(
    answer: Answer, marked: Marked, fields: tuple[str, ...], thresholds: Mapping[str, float]
) -> Verdict:
    """The first name that reaches its threshold, in their order. EMPTY may have one too.

    Where no threshold applies, the answer stands as it is, unchecked.
    """
    said = {field: mark.said for field, mark in zip(fields, marked.marks, strict=True) if mark.said}
    usable = [field for field in thresholds if field != EMPTY]
    otherwise: Standing = "no name" if usable else "unchecked"
    if not said:
        return Verdict({}, None, otherwise)
    finest = list(said)[-1]
    confidence, is_empty = answer.fields[finest].confidence, says_empty(marked)
    unchecked = Verdict(said, confidence, "unchecked", is_empty)
    rejected = unchecked._replace(standing="below threshold")
    if answer.fields[finest].value == UNLISTED:
        return rejected._replace(standing=otherwise)
    if is_empty and EMPTY in thresholds:
        is_sure = confidence is not None and confidence >= thresholds[EMPTY]
        return unchecked._replace(standing="accepted") if is_sure else rejected
    if is_empty or not usable or not is_one_name(answer, marked):
        return unchecked
    for field in (field for field in usable if field in said):
        own = answer.fields[field].confidence
        if own is not None and own >= thresholds[field]:
            kept = {f: names for f, names in said.items() if fields.index(f) <= fields.index(field)}
            return Verdict(kept, own, "accepted")
    return rejected
