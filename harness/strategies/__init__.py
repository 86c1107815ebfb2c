"""Ways of asking. Each takes a Question and returns a Strategy."""

from .question import Question
from .relevance import rate_relevance
from .replay import Recall, replay, unanswered
from .single import ask_once

__all__ = ["Question", "Recall", "ask_once", "rate_relevance", "replay", "unanswered"]
