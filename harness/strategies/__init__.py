"""Ways of asking. Each takes a Question and returns a Strategy."""

from .replay import replay, unanswered
from .strategy import Question, Strategy
from .voting import draws_of, voted
