"""Name photos by their likeness to the candidates' texts, with no training."""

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
"""What CLIP and BioCLIP multiply a cosine by."""
USUAL_THRESHOLD = 0.5


def zero_shot(
    records: Iterable[Record], answer: AnswerFormat, index: ClassIndex, threshold: float | None
) -> Iterator[Record]:
    """The candidates' records come first, and are used up."""
    fields, least = scored_shape(answer).fields, USUAL_THRESHOLD if threshold is None else threshold
    lineages, vectors, failure = [], [], None
    texts = np.zeros(0)
    for record in records:
        if CANDIDATE in record.sample.tags:
            lineages.append(record.sample.tags[CANDIDATE])
            if isinstance(record.result, Failure):
                failure = record.result
            else:
                vectors.append(_unit(record.result))
            continue
        record = record._replace(replies=tuple(replace(r, vector=None) for r in record.replies))
        if isinstance(record.result, Answer):
            texts = texts if len(texts) else np.array(vectors)
            said = failure or Answer(_named(texts @ _unit(record.result), lineages, fields, least))
            record = record._replace(result=said)
        yield record


def _unit(embedded: Answer) -> Floats:
    vector = np.frombuffer(embedded.fields["vector"].value, "<f4").astype(np.float64)
    unit: Floats = vector / max(float(np.linalg.norm(vector)), 1e-30)
    return unit


def _named(
    cosines: Floats, lineages: Sequence[Sequence[str]], fields: Sequence[str], least: float
) -> dict[str, Field]:
    """From the top rank down: the likeliest name within the one above, by its members' sum."""
    chances = np.exp(LOGIT_SCALE * (cosines - cosines.max()))
    chances = (chances / chances.sum()).tolist()
    within, said = list(range(len(lineages))), dict.fromkeys(fields, ABSTAINED)
    for depth, field in enumerate(fields):
        groups: defaultdict[tuple[str, ...], list[int]] = defaultdict(list)
        for at in within:
            groups[_down_to_a_name(lineages[at][depth:])].append(at)
        sums = {names: sum(chances[at] for at in members) for names, members in groups.items()}
        best = max(sums, key=sums.__getitem__)
        if sums[best] < least:
            break
        if best[0]:
            said[field] = Field("answered", best[0], round(min(sums[best], 1), 6))
        within = groups[best]
    return said


def _down_to_a_name(ranks: Sequence[str]) -> tuple[str, ...]:
    """Candidates that lack a rank are not one taxon for that, so the next name tells them apart."""
    first = next((at for at, name in enumerate(ranks) if name), len(ranks))
    return tuple(ranks[: first + 1])


def _shape(answer: AnswerFormat) -> Shape | None:
    shape = scored_shape(answer)
    return shape if answer.holds_lineage or shape.kind == ONE_CLASS else None


ZERO_SHOT = Readout("zero-shot", zero_shot, _shape, is_probe=True, compares_texts=True)
PARTS = [ZERO_SHOT]
