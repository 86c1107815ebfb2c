"""Ways of asking. Each takes a Question and returns a Strategy."""

from .choosing import ask_multiple_choice
from .embedding import embed_max, embed_mean
from .question import Question, ask_once
from .relevance import rate_relevance
from .replay import replay, unanswered
from .stepwise import ask_rank_by_rank
from .tiles import ask_by_tiles
from .voting import with_draws
