"""Content digests. Changing what is hashed here invalidates every reply in users' caches."""

import hashlib
from collections.abc import Callable, Iterable

import msgspec

from .exchange import Request

KEY_VERSION = 1

canonical_json = msgspec.json.Encoder(order="sorted").encode


def digest(value: object) -> str:
    """The SHA-256 of a value's canonical JSON, in hexadecimal."""
    return hashlib.sha256(canonical_json(value)).hexdigest()


def digest_of_list(values: Iterable[object]) -> str:
    """The same as `digest(list(values))`, without holding all the values in memory."""
    hashed = hashlib.sha256(b"[")
    for place, value in enumerate(values):
        hashed.update((b"," if place else b"") + canonical_json(value))
    hashed.update(b"]")
    return hashed.hexdigest()


def request_keys(identity: object, period: str | None) -> Callable[[Request], str]:
    """Return a function that gives a request's cache key, for this backend and period."""
    backend = msgspec.Raw(canonical_json(identity))
    return lambda request: digest([KEY_VERSION, backend, period, request])
