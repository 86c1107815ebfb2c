"""Scores and differences as the plain dictionaries that results and `--json` output hold."""

import math
from typing import TypeVar, cast

import msgspec

from ..scoring.comparison import SIGNIFICANCE
from ..stats.contrasts import Effect
from ..stats.intervals import Estimate, Interval

D = TypeVar("D")


class Score(Interval):
    """A score with its 95% interval, over `n` samples that fall into `clusters` clusters."""

    n: int
    clusters: int


class PairedChange(Interval):
    """A difference between scores on the same samples, with its 95% interval.

    `p` is None if the difference was not tested. `detectable` is the smallest true difference that
    a test of this size would find four times in five.
    """

    p: float | None
    detectable: float | None
    clusters: int


def score_document(estimate: Estimate) -> Score:
    """Convert an Estimate to a plain dictionary."""
    return Score(
        value=finite(estimate.value),
        low=finite(estimate.low),
        high=finite(estimate.high),
        n=estimate.n,
        clusters=estimate.clusters,
    )


def change_document(effect: Effect) -> PairedChange:
    """Convert an Effect to a plain dictionary."""
    return PairedChange(
        value=finite(effect.value),
        low=finite(effect.low),
        high=finite(effect.high),
        p=finite(effect.p),
        detectable=finite(effect.detectable),
        clusters=effect.clusters,
    )


def is_significant(change: PairedChange | None) -> bool:
    """True if a difference was tested, and chance is an unlikely cause of it."""
    return change is not None and change["p"] is not None and change["p"] < SIGNIFICANCE


def finite(number: float | None) -> float | None:
    """Replace NaN and infinity, which JSON cannot hold, with None."""
    return number if number is not None and math.isfinite(number) else None


def as_document(content: object, kind: type[D]) -> D:
    """Return the content as it would read back from JSON. Nothing checks that it is a `kind`."""
    return cast(D, msgspec.json.decode(msgspec.json.encode(content, enc_hook=str)))
