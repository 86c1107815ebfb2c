"""Scientific names. Labels and replies are read by the same rules, so that they can be compared."""

from .lineage import RANKS, joined, read_lineage, with_genus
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
