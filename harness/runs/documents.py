"""The parts that several commands' JSON documents share."""

from typing import TypeVar, cast

import msgspec

from ..stats.intervals import Estimate, Interval

D = TypeVar("D")


def as_document(content: object, kind: type[D]) -> D:
    """The content as it reads back from JSON. `kind` is for type checkers, and is not tested."""
    return cast(D, msgspec.json.decode(msgspec.json.encode(content, enc_hook=str)))


class Score(Interval):
    """A score over `n` samples in so many `clusters`."""

    n: int
    clusters: int


class PairedChange(Interval):
    """A paired difference, its p-value if tested, and the smallest that would be `detectable`."""

    p: float | None
    detectable: float | None
    clusters: int


def score_document(estimate: Estimate) -> Score:
    """An Estimate as the plain dictionary that a document holds."""
    return Score(
        value=estimate.value,
        low=estimate.low,
        high=estimate.high,
        n=estimate.n,
        clusters=estimate.clusters,
    )
