"""The routes to models. Their libraries are imported only when a request has to be sent."""

from .backend import Backend, Call, Target
from .failures import CallError
from .hosted.batching import WHOLE_BATCH, BatchApi, Batching
from .pricing.prices import BATCH_SHARE, Price, highest, list_price, stated_price
from .pricing.tokens import expected_input, worst_usage
from .routes import resolve_backend
