"""Zero-shot classification: compare each photo's embedding with those of candidates' names."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

import numpy as np
from msgspec.structs import replace

from ..core import ABSTAINED, CANDIDATE, ONE_CLASS, Answer, Failure, Field, Record
from ..parsing.class_index import ClassIndex
from ..parsing.format import AnswerFormat
from ..stats.intervals import Floats
from .readout import Readout, Shape, scored_shape

LOGIT_SCALE = 100
"""CLIP and BioCLIP multiply a cosine by this before the softmax."""
DEFAULT_THRESHOLD = 0.5


def zero_shot(
    records: Iterable[Record], answer: AnswerFormat, index: ClassIndex, threshold: float | None
) -> Iterator[Record]:
    """Replace each photo's embedding with the likeliest names among the candidates.

    The candidates' own records must come first, and are not yielded.
    """
    fields = scored_shape(answer).fields
    if threshold is None:
        threshold = DEFAULT_THRESHOLD
    lineages, vectors, failure = [], [], None
    texts = np.zeros(0)
    for record in records:
        if CANDIDATE in record.sample.tags:
            lineages.append(record.sample.tags[CANDIDATE])
            if isinstance(record.result, Failure):
                failure = record.result
            else:
                vectors.append(_unit_vector(record.result))
            continue
        result = record.result
        if isinstance(result, Answer):
            if not len(texts):
                texts = np.array(vectors)
            if failure:  # Without every candidate, no photo can be named.
                result = failure
            else:
                cosines = texts @ _unit_vector(result)
                result = Answer(_choose_names(cosines, lineages, fields, threshold))
        replies = tuple(replace(reply, vector=None) for reply in record.replies)
        yield record._replace(replies=replies, result=result)


def _unit_vector(embedded: Answer) -> Floats:
    vector = np.frombuffer(embedded.fields["vector"].value, "<f4").astype(np.float64)
    unit: Floats = vector / max(float(np.linalg.norm(vector)), 1e-30)
    return unit


def _choose_names(
    cosines: Floats, lineages: Sequence[Sequence[str]], fields: Sequence[str], threshold: float
) -> dict[str, Field]:
    """Choose a name at each rank from the top down, among the members of the name above.

    A name's probability is the sum over its candidates. The first rank whose best name is below the
    threshold, and every rank under it, is Unknown.
    """
    probabilities = np.exp(LOGIT_SCALE * (cosines - cosines.max()))
    probabilities = (probabilities / probabilities.sum()).tolist()
    within, chosen = list(range(len(lineages))), dict.fromkeys(fields, ABSTAINED)
    for depth, field in enumerate(fields):
        groups: defaultdict[tuple[str, ...], list[int]] = defaultdict(list)
        for at in within:
            groups[_down_to_a_name(lineages[at][depth:])].append(at)
        sums = {
            names: sum(probabilities[at] for at in members) for names, members in groups.items()
        }
        best = max(sums, key=sums.__getitem__)
        if sums[best] < threshold:
            break
        if best[0]:
            chosen[field] = Field("answered", best[0], round(min(sums[best], 1), 6))
        within = groups[best]
    return chosen


def _down_to_a_name(ranks: Sequence[str]) -> tuple[str, ...]:
    """A lineage down to its first name.

    Candidates with a blank rank are grouped by that name, since sharing a blank does not make them
    one taxon.
    """
    first = next((at for at, name in enumerate(ranks) if name), len(ranks))
    return tuple(ranks[: first + 1])


def _shape(answer: AnswerFormat) -> Shape | None:
    shape = scored_shape(answer)
    return shape if answer.holds_lineage or shape.kind == ONE_CLASS else None


ZERO_SHOT = Readout("zero-shot", zero_shot, _shape, is_probe=True, compares_texts=True)
PARTS = [ZERO_SHOT]
