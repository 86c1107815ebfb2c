"""Ways of asking. Each takes a Question and returns a Strategy."""

from .choosing import ask_multiple_choice
from .embedding import embed_max, embed_mean
from .question import Question
from .relevance import rate_relevance
from .replay import Recall, replay, unanswered
from .single import ask_once
from .stepwise import ask_rank_by_rank
from .tiles import ask_by_tiles
from .voting import with_draws

__all__ = [
    "Question",
    "Recall",
    "ask_by_tiles",
    "ask_multiple_choice",
    "ask_once",
    "ask_rank_by_rank",
    "embed_max",
    "embed_mean",
    "rate_relevance",
    "replay",
    "unanswered",
    "with_draws",
]
