"""Ways of asking. Each takes a Question and returns a Strategy."""

from .relevance import rate_relevance
from .question import Question
from .replay import Recall, replay, unanswered
from .single import ask_once

__all__ = ["rate_relevance", "Question", "Recall", "ask_once", "replay", "unanswered"]
