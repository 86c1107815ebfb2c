"""Scientific names. Labels and replies are read by the same rules, so that they can be compared."""

from .checklist import Resolved, Usage, one_edit_away, only_meaning, resolve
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
    "Resolved",
    "Usage",
    "is_latin",
    "joined",
    "looks_like_binomial",
    "one_edit_away",
    "only_meaning",
    "read_lineage",
    "read_name",
    "resolve",
    "says_unknown",
    "with_genus",
]
