"""Scientific names. Labels and replies are read by the same rules, so that they can be compared."""

from .lineage import RANKS, Lineage, joined, read_lineage, with_genus
from .names import (
    ABSTAINED,
    INVALID,
    Reading,
    is_latin,
    looks_like_binomial,
    read_name,
    says_unknown,
)
from .vocabulary import WHOLE_REPLY_UNKNOWN

__all__ = [
    "ABSTAINED",
    "INVALID",
    "RANKS",
    "WHOLE_REPLY_UNKNOWN",
    "Lineage",
    "Reading",
    "is_latin",
    "joined",
    "looks_like_binomial",
    "read_lineage",
    "read_name",
    "says_unknown",
    "with_genus",
]
