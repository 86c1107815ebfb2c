"""Turn replies into Answers. Text that cannot be read is invalid: never Unknown, never a guess."""

from .organisms import ORGANISMS
from .verdict import LIKELIHOOD, VERDICT, read_logprobs
from .format import MAX_REPLY_CHARS, AnswerFormat
from .lineage import LINEAGE

__all__ = ["ORGANISMS", "LIKELIHOOD", "VERDICT", "read_logprobs", "LINEAGE", "MAX_REPLY_CHARS", "AnswerFormat"]
