"""Choose the confidence threshold above which precision reaches a target, by its lower bound."""

import math
from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from .intervals import Estimate, Floats, Ints, jackknife_variance, t_quantile, wilson_bounds
from .statistics import Share

_MAX_THRESHOLDS = 200
_BAND = 20
"""The labelled answers are grouped by confidence into bands of this size, for reweighting."""
_STARTS = (1, 3, 9, 27)
"""Where the searches begin, in multiples of the fewest answers that could reach the target.

Each search ends too low one time in forty, so four keep the overall error to one in ten.
"""


class RatedAnswers(NamedTuple):
    """Parallel arrays that describe a model's answers, each of which a threshold may accept."""

    confidence: Floats
    """Each answer's confidence. A negative one marks an answer that can never be accepted."""
    right: Floats
    """1 or 0, or NaN where there is no label."""
    sampling_units: Ints
    """Each answer's sampling unit, an event or a specimen, which is one piece of evidence."""
    clusters: Ints
    """Each answer's group, such as its species. Errors that cluster widen the interval."""

    def accepted_at(self, threshold: float) -> "RatedAnswers":
        """The answers that reach the threshold and have a label."""
        return self.only((self.confidence >= threshold) & ~np.isnan(self.right))

    def only(self, kept: NDArray[np.bool_] | Ints) -> "RatedAnswers":
        return RatedAnswers._make(column[kept] for column in self)


def reweighted(answers: RatedAnswers) -> RatedAnswers:
    """The labelled answers, repeated to stand for the unlabelled ones of similar confidence.

    People label hard photos coarsely, so the answers that can be checked are the easier ones. A
    repeat keeps its sampling unit, so it adds weight but no evidence.
    """
    checked = answers.accepted_at(0)
    checked = checked.only(np.argsort(checked.confidence, kind="stable"))
    edges = np.unique(checked.confidence[::_BAND])
    bands = np.searchsorted(edges, checked.confidence, side="right")
    unchecked = np.searchsorted(edges, answers.confidence[np.isnan(answers.right)], side="right")
    kept = [np.arange(len(bands))]
    for band, count in zip(*np.unique(unchecked[unchecked > 0], return_counts=True), strict=True):
        members = np.flatnonzero(bands == band)
        kept.append(members[((np.arange(count) + 0.5) * len(members) / count).astype(int)])
    return checked.only(np.concatenate(kept))


def choose_threshold(answers: RatedAnswers, target: float) -> float | None:
    """The lowest threshold whose precision is shown to reach the target, or None if there is none.

    Picking the best of many thresholds would be optimistic, so this is fixed-sequence testing. Each
    search starts at a threshold chosen without looking at which answers are right, moves downwards,
    and stops at the first threshold whose lower bound misses the target.
    """
    thresholds = np.unique(answers.confidence)[::-1]
    if len(thresholds) > _MAX_THRESHOLDS:
        shares = np.linspace(0, 1, _MAX_THRESHOLDS)
        thresholds = np.unique(np.quantile(answers.confidence, shares, method="lower"))[::-1]
    if not len(thresholds):
        return None
    labelled = answers.accepted_at(-math.inf)

    @cache
    def holds(at: int) -> bool:
        return (precision_of(answers.accepted_at(thresholds[at])).low or 0) >= target

    @cache
    def size(at: int) -> float:
        return effective_size(labelled.sampling_units[labelled.confidence >= thresholds[at]])

    # A search that starts lower never ends higher, so the lowest start that holds decides.
    for multiple in reversed(_STARTS):
        wanted = multiple * fewest_needed(target)
        at = next((at for at in range(len(thresholds)) if size(at) >= wanted), len(thresholds) - 1)
        if holds(at):
            while at + 1 < len(thresholds) and holds(at + 1):
                at += 1
            return float(thresholds[at])
    return None


def thresholds_with_fallback(
    ranks: Sequence[RatedAnswers], target: float
) -> tuple[list[float | None], RatedAnswers]:
    """Choose a threshold for each rank in turn. Return the thresholds and the accepted answers.

    Every rank has an answer for every photo, and a photo takes the first answer that is accepted.
    Each rank's threshold is chosen on the photos that earlier ranks left, which are the harder
    ones.
    """
    left, thresholds = np.ones(len(ranks[0].right), bool), []
    accepted = ranks[0].only(~left)
    for answers in ranks:
        offered = reweighted(answers.only(left))
        threshold = choose_threshold(offered, target)
        if threshold is not None:
            accepted = _joined(accepted, offered.accepted_at(threshold))
            left &= answers.confidence < threshold
        thresholds.append(threshold)
    return thresholds, accepted


def _joined(first: RatedAnswers, second: RatedAnswers) -> RatedAnswers:
    return RatedAnswers._make(map(np.concatenate, zip(first, second, strict=True)))


def precision_of(answers: RatedAnswers) -> Estimate:
    """The share that is right, with a 95% Wilson interval at the effective number of answers."""
    share = Share(answers.right, answers.clusters)
    sampling_units = int(np.count_nonzero(np.bincount(answers.sampling_units)))
    value, present, count = share.value(), share.present, len(answers.right)
    if sampling_units < 2:
        return Estimate(value if count else None, None, None, count, sampling_units)
    size = effective_size(answers.sampling_units)
    if (variance := jackknife_variance(share.left_out(present[-1] + 1)[present])) > 1e-20:
        size = min(size, value * (1 - value) / variance)
    return Estimate(value, *wilson_bounds(value, size, sampling_units - 1), count, sampling_units)


def effective_size(sampling_units: Ints) -> float:
    """The effective sample size, if the answers in one unit are all right or all wrong."""
    return float(len(sampling_units) ** 2 / max(1, (np.bincount(sampling_units) ** 2).sum()))


def fewest_needed(target: float) -> int:
    """How many independent answers, all of them right, it takes to show this precision."""
    odds = target / (1 - target)
    size = max(2, math.floor(odds * t_quantile(10**9) ** 2))
    while size < odds * t_quantile(size - 1) ** 2:
        size += 1
    return size
