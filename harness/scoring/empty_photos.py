"""False alarms on empty photos, and photos of animals that are called empty."""

import numpy as np
from numpy.typing import NDArray

from ..stats.statistics import Statistic
from .scored_samples import ScoredSamples
from .terms import Term

Mask = NDArray[np.bool_]

EMPTY_TERMS = {
    "empty/false_alarm_rate": Term(
        "False alarms", "The share of empty frames in which an organism is named."
    ),
    "empty/missed_rate": Term(
        "Missed animals", "The share of frames with an organism that are called empty."
    ),
}


def empty_photo_scores(
    scored: ScoredSamples,
    *,
    is_empty: Mask,
    is_occupied: Mask,
    says_empty: Mask,
    names_organism: Mask,
) -> dict[str, Statistic]:
    """The false alarm and miss rates, if any label or answer says that a photo is empty.

    An answer of Unknown is neither a false alarm nor a miss.
    """
    if not (is_empty.any() or says_empty.any()):
        return {}
    return {
        "empty/false_alarm_rate": scored.share_among(names_organism, is_empty),
        "empty/missed_rate": scored.share_among(says_empty, is_occupied),
    }
