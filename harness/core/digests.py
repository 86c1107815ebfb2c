"""Content digests. A change to these bytes voids every paid reply that users have stored."""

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
    """`digest(list(values))`, without holding them all."""
    hashed = hashlib.sha256(b"[")
    for place, value in enumerate(values):
        hashed.update((b"," if place else b"") + canonical_json(value))
    hashed.update(b"]")
    return hashed.hexdigest()


def request_keys(identity: object, period: str | None) -> Callable[[Request], str]:
    """Return the function that names each request to this backend in this period."""
    backend = msgspec.Raw(canonical_json(identity))
    return lambda request: digest([KEY_VERSION, backend, period, request])
