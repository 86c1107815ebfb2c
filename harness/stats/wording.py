"""How a score, a difference and a p-value are written, wherever they are shown."""

from collections.abc import Mapping, Sequence
from typing import Any

from .intervals import FEWEST_CLUSTERS

Figure = Mapping[str, Any]
"""An Estimate or an Effect, as a document has it."""
NOTHING = "–"


def score_text(estimate: Figure) -> str:
    places = _places(estimate, 3)
    return NOTHING if estimate["value"] is None else f"{estimate['value']:.{places}f}"


def interval_text(estimate: Figure) -> str:
    """A rough one, from few clusters, begins with a tilde."""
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
    """More decimals where the whole interval would round to nothing, as a sample's cost may."""
    if not figure["value"] or figure.get("low") is None:
        return usual
    return 5 if 1e-6 < max(abs(figure["low"]), abs(figure["high"])) < 0.005 else usual


def p_text(effect: Figure | None) -> str:
    if not effect or effect.get("p") is None:
        return ""
    return "<0.0001" if effect["p"] < 0.0001 else f"{effect['p']:.4f}"


def tested_text(effect: Figure) -> str:
    """A difference with its interval and its p-value, to stand in a sentence."""
    p = p_text(effect)
    return change_text(effect) + (p and f", p {'< 0.0001' if p.startswith('<') else f'= {p}'}")


def range_text(sizes: Sequence[int]) -> str:
    """The one number that these are, or the least and the greatest."""
    return " to ".join(dict.fromkeys(f"{end(sizes, default=0):,}" for end in (min, max)))
