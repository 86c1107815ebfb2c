"""How a score, a difference and a p-value are written, wherever they are shown."""

from collections.abc import Mapping, Sequence
from typing import Any

from .intervals import FEWEST_CLUSTERS

Figure = Mapping[str, Any]
"""An Estimate or an Effect, as a document has it."""
NOTHING = "–"


def score_text(estimate: Figure) -> str:
    return NOTHING if estimate["value"] is None else f"{estimate['value']:.3f}"


def interval_text(estimate: Figure) -> str:
    """A rough one, from few clusters, begins with a tilde."""
    if estimate.get("low") is None:
        return ""
    rough = "~" if estimate["clusters"] < FEWEST_CLUSTERS else ""
    return f"{rough}[{estimate['low']:.2f}, {estimate['high']:.2f}]"


def change_text(effect: Figure | None) -> str:
    """A difference with its sign and its interval."""
    if not effect or effect.get("value") is None:
        return "-"
    interval = "" if effect["low"] is None else f" [{effect['low']:+.3f}, {effect['high']:+.3f}]"
    return f"{effect['value']:+.3f}{interval}"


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
