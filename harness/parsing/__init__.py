"""Turn replies into Answers. Text that cannot be read is invalid: never Unknown, never a guess."""

from .choice import parse_choice
from .class_index import ClassIndex
from .classes import SPECIES_LIST, SUBMITTED
from .confidence import with_stated_confidence, with_token_confidence
from .format import MAX_REPLY_CHARS, AnswerFormat, without_thoughts
from .layouts import plain_lines
from .likelihood import LIKELIHOOD, read_logprobs
from .lineage import LINEAGE, rank_pattern
from .organisms import ORGANISMS
from .verdict import VERDICT, parse_verdict
