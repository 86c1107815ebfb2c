"""Turn replies into Answers. Text that cannot be read is invalid: never Unknown, never a guess."""

from .format import MAX_REPLY_CHARS, AnswerFormat
from .lineage import LINEAGE

__all__ = ["LINEAGE", "MAX_REPLY_CHARS", "AnswerFormat"]
