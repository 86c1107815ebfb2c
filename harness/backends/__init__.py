"""The routes to models. Their libraries are imported only when a request has to be sent."""

from .backend import Backend, Call, Identity, Limits, Target
from .prices import Price, find_price
from .routes import resolve_backend

__all__ = [
    "Backend",
    "Call",
    "Identity",
    "Limits",
    "Price",
    "Target",
    "find_price",
    "resolve_backend",
]
