"""Choose the confidence above which answers are right often enough, by a bound."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from .intervals import Estimate, Floats, jackknife_variance, t_quantile, wilson_bounds
from .statistics import Ints, Share

_MOST_CUTS = 200
_BAND = 20
"""How many checked answers, in order of confidence, stand in for the unchecked ones among them."""
_STARTS = (1, 3, 9, 27)
"""Where the walks begin, in multiples of the fewest answers that could reach the target.
Each may end too low one time in forty, so there can be only four for one time in ten in all."""


class Calls(NamedTuple):
    """Answers that could be accepted."""

    confidence: Floats
    """It is below 0 for an answer that can never be accepted."""
    right: Floats
    """1 or 0, or NaN where there is no label."""
    occasions: Ints
    """Answers about one event or specimen count as a single piece of evidence."""
    clusters: Ints
    """Groups of occasions, such as species. They count for less as far as their errors agree."""

    def accepted_at(self, threshold: float) -> "Calls":
        """Those that reach it and can be checked."""
        return self.only((self.confidence >= threshold) & ~np.isnan(self.right))

    def only(self, kept: NDArray[np.bool_] | Ints) -> "Calls":
        return Calls._make(column[kept] for column in self)


def weighted(calls: Calls) -> Calls:
    """The checked answers, each repeated for the unchecked ones of about its confidence.

    People label the hard photos coarsely, so the answers that can be checked are the easier ones.
    A repeat is of the same occasion, and so adds weight and no evidence.
    """
    checked = calls.accepted_at(0)
    checked = checked.only(np.argsort(checked.confidence, kind="stable"))
    edges = np.unique(checked.confidence[::_BAND])
    bands = np.searchsorted(edges, checked.confidence, side="right")
    unchecked = np.searchsorted(edges, calls.confidence[np.isnan(calls.right)], side="right")
    kept = [np.arange(len(bands))]
    for band, count in zip(*np.unique(unchecked[unchecked > 0], return_counts=True), strict=True):
        members = np.flatnonzero(bands == band)
        kept.append(members[((np.arange(count) + 0.5) * len(members) / count).astype(int)])
    return checked.only(np.concatenate(kept))


def choose_threshold(calls: Calls, target: float) -> float | None:
    """The lowest confidence whose answers are shown to reach the target, or None if there is none.

    The best-looking of many cuts would flatter. So each walk begins at a cut that is fixed without
    a look at what is right, goes downwards, and ends at the first cut whose bound falls short.
    """
    cuts = np.unique(calls.confidence)[::-1]
    if len(cuts) > _MOST_CUTS:
        shares = np.linspace(0, 1, _MOST_CUTS)
        cuts = np.unique(np.quantile(calls.confidence, shares, method="lower"))[::-1]
    if not len(cuts):
        return None
    accepted = [calls.accepted_at(cut) for cut in cuts]
    holds = [(precision_of(some).low or 0) >= target for some in accepted]
    sizes, reached = [independent_size(some.occasions) for some in accepted], []
    for multiple in _STARTS:
        wanted = multiple * fewest_needed(target)
        at = next((at for at, size in enumerate(sizes) if size >= wanted), len(cuts) - 1)
        while at < len(cuts) and holds[at]:
            reached.append(float(cuts[at]))
            at += 1
    return min(reached, default=None)


def with_fallback(ranks: Sequence[Calls], target: float) -> tuple[list[float | None], Calls]:
    """The cuts with which each photo takes its first accepted name, and the answers so accepted.

    Each rank has a call for every photo. Its cut is chosen on the photos that the ranks before it
    left over, since those are the harder ones.
    """
    left, cuts = np.ones(len(ranks[0].right), bool), []
    accepted = ranks[0].only(~left)
    for calls in ranks:
        offered = weighted(calls.only(left))
        cut = choose_threshold(offered, target)
        if cut is not None:
            accepted = _joined(accepted, offered.accepted_at(cut))
            left &= calls.confidence < cut
        cuts.append(cut)
    return cuts, accepted


def _joined(first: Calls, second: Calls) -> Calls:
    return Calls._make(map(np.concatenate, zip(first, second, strict=True)))


def precision_of(calls: Calls) -> Estimate:
    """The share that is right, with a 95% Wilson interval at the effective number of answers."""
    share, occasions = Share(calls.right, calls.clusters), len(np.unique(calls.occasions))
    value, present, count = share.value(), share.present, len(calls.right)
    if occasions < 2:
        return Estimate(value if count else None, None, None, count, occasions)
    size = independent_size(calls.occasions)
    if (variance := jackknife_variance(share.left_out(present[-1] + 1)[present])) > 1e-20:
        size = min(size, value * (1 - value) / variance)
    return Estimate(value, *wilson_bounds(value, size, occasions - 1), count, occasions)


def independent_size(occasions: Ints) -> float:
    """How many independent answers these are worth, if those of one occasion always agree."""
    return float(len(occasions) ** 2 / max(1, (np.bincount(occasions) ** 2).sum()))


def fewest_needed(target: float) -> int:
    """How many independent answers, all of them right, it takes to show this precision."""
    odds = target / (1 - target)
    size = max(2, math.floor(odds * t_quantile(10**9) ** 2))
    while size < odds * t_quantile(size - 1) ** 2:
        size += 1
    return size
