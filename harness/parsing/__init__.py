"""Turn replies into Answers. Text that cannot be read is invalid: never Unknown, never a guess."""

from .choice import parse_choice
from .classes import NAME, SCORES, SPECIES, SPECIES_LIST, SUBMITTED
from .confidence import with_stated_confidence, with_token_confidence
from .format import MAX_REPLY_CHARS, AnswerFormat, without_thoughts
from .grades import grades_format
from .likelihood import LIKELIHOOD, read_logprobs
from .lineage import LINEAGE, rank_pattern
from .organisms import ORGANISMS
from .verdict import VERDICT

__all__ = [
    "LIKELIHOOD",
    "LINEAGE",
    "MAX_REPLY_CHARS",
    "NAME",
    "ORGANISMS",
    "SCORES",
    "SPECIES",
    "SPECIES_LIST",
    "SUBMITTED",
    "VERDICT",
    "AnswerFormat",
    "grades_format",
    "parse_choice",
    "rank_pattern",
    "read_logprobs",
    "with_stated_confidence",
    "with_token_confidence",
    "without_thoughts",
]
