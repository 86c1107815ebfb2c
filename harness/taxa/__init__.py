"""Scientific names. Labels and replies are read by the same rules, so that they can be compared."""

from .lineage import RANKS, Lineage, joined, read_lineage, with_genus
from .names import ABSTAINED, INVALID, Reading, looks_like_binomial, read_name, says_unknown

__all__ = [
    "ABSTAINED",
    "INVALID",
    "RANKS",
    "Lineage",
    "Reading",
    "joined",
    "looks_like_binomial",
    "read_lineage",
    "read_name",
    "says_unknown",
    "with_genus",
]
