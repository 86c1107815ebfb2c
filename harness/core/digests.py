"""Content digests. A change to these bytes voids every paid reply that users have stored."""

import hashlib
from collections.abc import Callable

import msgspec

from .exchange import Request

KEY_VERSION = 1

canonical_json = msgspec.json.Encoder(order="sorted").encode


def digest(value: object) -> str:
    return hashlib.sha256(canonical_json(value)).hexdigest()


def request_keys(identity: object, period: str | None) -> Callable[[Request], str]:
    """Return the function that names each request to this backend in this period."""
    backend = msgspec.Raw(canonical_json(identity))
    return lambda request: digest([KEY_VERSION, backend, period, request])
