"""Ways of asking. Each takes a Question and returns a Strategy."""

from .choosing import ask_multiple_choice
from .question import Question
from .relevance import rate_relevance
from .replay import Recall, replay, unanswered
from .single import ask_once
from .stepwise import ask_rank_by_rank
from .voting import with_draws

__all__ = [
    "Question",
    "Recall",
    "ask_multiple_choice",
    "ask_once",
    "ask_rank_by_rank",
    "rate_relevance",
    "replay",
    "unanswered",
    "with_draws",
]
