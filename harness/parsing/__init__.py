"""Turn replies into Answers. Text that cannot be read is invalid: never Unknown, never a guess."""

from .format import MAX_REPLY_CHARS, AnswerFormat
from .likelihood import LIKELIHOOD, read_logprobs
from .lineage import LINEAGE
from .organisms import ORGANISMS
from .verdict import VERDICT

__all__ = [
    "LIKELIHOOD",
    "LINEAGE",
    "MAX_REPLY_CHARS",
    "ORGANISMS",
    "VERDICT",
    "AnswerFormat",
    "read_logprobs",
]
