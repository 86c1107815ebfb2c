"""Get replies: from the cache where possible, else from the backend, with retries."""

from .cache import Cache
from .dispatcher import Dispatcher, Needs, Progress
from .retries import DEFAULT_RETRIES
from .spending import Spending
from .store import Store

__all__ = ["DEFAULT_RETRIES", "Cache", "Dispatcher", "Needs", "Progress", "Spending", "Store"]
