"""The routes to models. Their libraries are imported only when a request has to be sent."""

from .backend import Backend, Call, Target
from .batching import WHOLE_BATCH, BatchApi, Batching
from .failures import CallError
from .prices import BATCH_SHARE, Price, highest, list_price, stated_price
from .routes import resolve_backend
from .tokens import expected_input, worst_usage
