"""What is written down of an answer to an unlabelled photo, given the thresholds."""

from collections.abc import Mapping
from typing import Literal, NamedTuple

from ..core import UNLISTED, Answer
from ..taxa.frames import means_empty
from ..taxa.lineage import EMPTY
from ..taxa.ranks import is_coarser
from .marking import Marked

Standing = Literal["accepted", "below threshold", "unchecked"]


class Verdict(NamedTuple):
    """The names that a photo is given, from the coarsest rank, and how far they can be trusted."""

    names: Mapping[str, tuple[str, ...]]
    confidence: float | None
    standing: Standing
    said: tuple[str, ...] = ()
    """The finest names in the answer, whether or not they are given."""
    is_empty: bool = False


def verdict_on(
    answer: Answer, marked: Marked, fields: tuple[str, ...], thresholds: Mapping[str, float]
) -> Verdict:
    """The finest name that reaches its threshold, down to the family. `thresholds` may have EMPTY.

    With no threshold for any of these, the answer stands as it is, unchecked.
    """
    said = {field: mark.said for field, mark in zip(fields, marked.marks, strict=True) if mark.said}
    usable = [f for f in reversed(fields) if f == fields[-1] or not is_coarser(f, "family")]
    otherwise: Standing = "below threshold" if thresholds.keys() & usable else "unchecked"
    if not said:
        return Verdict({}, None, otherwise)
    finest = list(said)[-1]
    confidence = answer.fields[finest].confidence
    is_empty = all(map(means_empty, said[finest]))
    unchecked = Verdict(said, confidence, "unchecked", said[finest], is_empty)
    rejected = Verdict({}, confidence, "below threshold", said[finest])
    if answer.fields[finest].value == UNLISTED:
        return rejected._replace(standing=otherwise)
    if is_empty and EMPTY in thresholds:
        is_sure = confidence is not None and confidence >= thresholds[EMPTY]
        return unchecked._replace(standing="accepted") if is_sure else rejected
    if is_empty or otherwise == "unchecked" or len(said[finest]) > 1:
        return unchecked
    for field in (field for field in usable if field in said and field in thresholds):
        own = answer.fields[field].confidence
        if own is not None and own >= thresholds[field]:
            kept = {f: names for f, names in said.items() if fields.index(f) <= fields.index(field)}
            return Verdict(kept, own, "accepted", said[finest])
    return rejected
