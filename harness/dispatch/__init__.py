"""Get replies: from the cache where possible, else from the backend, within retries and budget."""

from .cache import CACHE_FORMAT, STORAGE_ERRORS, Cache, Entry, unusable_cache
from .job import Job, Needs, Progress, distinct_needs
from .quote import Quote, quote, usual_length
from .run import close_unused, dispatch
from .spending import Budget, Spending
from .store import Store
