"""How a score, a difference and a p-value are written, wherever they are shown."""

from collections.abc import Mapping, Sequence
from typing import Any

from .intervals import FEWEST_CLUSTERS

Figure = Mapping[str, Any]
"""An Estimate or an Effect, as a dictionary."""
NOTHING = "–"
ROUGH_INTERVALS = f"A tilde marks a rough interval, from under {FEWEST_CLUSTERS} clusters."


def score_text(estimate: Figure) -> str:
    places = _places(estimate, 3)
    return NOTHING if estimate["value"] is None else f"{estimate['value']:.{places}f}"


def interval_text(estimate: Figure) -> str:
    """An interval in brackets. A rough one, from few clusters, begins with a tilde."""
    if estimate.get("low") is None:
        return ""
    rough = "~" if estimate["clusters"] < FEWEST_CLUSTERS else ""
    places = _places(estimate, 2)
    return f"{rough}[{estimate['low']:.{places}f}, {estimate['high']:.{places}f}]"


def change_text(effect: Figure | None) -> str:
    """A difference with its sign and its interval."""
    if not effect or effect.get("value") is None:
        return "-"
    form = f"+.{_places(effect, 3)}f"
    low, high = effect["low"], effect.get("high")
    interval = "" if low is None else f" [{low:{form}}, {high:{form}}]"
    return f"{effect['value']:{form}}{interval}"


def _places(figure: Figure, usual: int) -> int:
    """The number of decimal places: more than usual if the whole interval would round to zero."""
    if not figure["value"] or figure.get("low") is None:
        return usual
    return 5 if 1e-6 < max(abs(figure["low"]), abs(figure["high"])) < 0.005 else usual


def p_text(effect: Figure | None) -> str:
    if not effect or effect.get("p") is None:
        return ""
    return "<0.0001" if effect["p"] < 0.0001 else f"{effect['p']:.4f}"


def tested_text(effect: Figure) -> str:
    """A difference with its interval and its p-value, to stand in a sentence."""
    change, p = change_text(effect), p_text(effect)
    if not p:
        return change
    return f"{change}, p < 0.0001" if p.startswith("<") else f"{change}, p = {p}"


def range_text(sizes: Sequence[int]) -> str:
    """The least and the greatest size, as in "5 to 9", or one number if all sizes are equal."""
    least, greatest = min(sizes, default=0), max(sizes, default=0)
    return f"{least:,}" if least == greatest else f"{least:,} to {greatest:,}"
