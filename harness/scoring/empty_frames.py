"""False alarms on empty frames, and animals that are taken for nothing."""

import numpy as np
from numpy.typing import NDArray

from ..stats.statistics import Statistic
from .sheet import Sheet
from .terms import Term

Rows = NDArray[np.bool_]

EMPTY_TERMS = {
    "empty/false_alarm_rate": Term(
        "False alarms", "The share of empty frames in which an organism is named."
    ),
    "empty/missed_rate": Term(
        "Missed animals", "The share of frames with an organism that are called empty."
    ),
}


def empty_frame_scores(
    sheet: Sheet, *, is_empty: Rows, is_occupied: Rows, says_empty: Rows, names_one: Rows
) -> dict[str, Statistic]:
    """Both rates, if a label or an answer says that a frame is empty. Unknown is neither fault."""
    if not (is_empty.any() or says_empty.any()):
        return {}
    return {
        "empty/false_alarm_rate": sheet.share_among(names_one, is_empty),
        "empty/missed_rate": sheet.share_among(says_empty, is_occupied),
    }
