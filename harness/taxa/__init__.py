"""Scientific names. Labels and replies are read by the same rules, so that they can be compared."""

from .lineage import joined, read_lineage, with_genus
from .names import (
    ABSTAINED,
    INVALID,
    Reading,
    is_latin,
    looks_like_binomial,
    read_name,
    says_unknown,
)
from .ranks import (
    ANY_RANK,
    GROUPING_RANKS,
    RANKS,
    ending_pattern,
    ends_like,
    rank_suggested_by,
    ranks_above,
)
from .vocabulary import WHOLE_REPLY_UNKNOWN
