"""The address and the API key of a hosted model."""

import os
import re
from urllib.parse import parse_qsl, unquote, urlsplit

from ...core import InputError, keep_key_secret, keep_secret, without_secrets

_SLASH_IN_PASSWORD = re.compile(r"https?://[^/?#@]*:[^@]*?[/?#][^@]*(?<!/)@")


def endpoint(base_url: str | None, variable: str, default: str) -> str:
    """The address from --base-url, or else from the environment variable, or else the default.

    A password in the address is registered as a secret, so that it is never shown.
    """
    url = (base_url or os.environ.get(variable) or default).strip()
    try:
        parts = urlsplit(url)
        usable = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
        usable = usable and url.isprintable()
    except ValueError:
        usable = False
    if not usable or _SLASH_IN_PASSWORD.match(url):
        shown = re.sub(r"^(\w+://)?.*@", r"\1[hidden]@", url, flags=re.DOTALL).partition("?")[0]
        escapes = " In a password, write / as %2F, ? as %3F and # as %23." if "@" in url else ""
        raise InputError(
            f"{'--base-url' if base_url else variable}: {without_secrets(shown)!r} is not an "
            f"address. Write it like http://localhost:8000/v1.{escapes}"
        )
    credential = parts.password or parts.username or ""
    keep_secret(credential)
    keep_secret(unquote(credential))
    return url


def split_query(url: str) -> tuple[str, dict[str, str]]:
    """Split the query from an address, since the SDKs would append their paths after the query."""
    address, _, query = url.partition("?")
    return address, dict(parse_qsl(query, keep_blank_values=True))


def first_set(*variables: str) -> str:
    """The name of the first of these environment variables that is set, or else the first name."""
    return next((name for name in variables if os.environ.get(name)), variables[0])


def api_key(variable: str, *, required: bool = True) -> str:
    """Read an API key from the environment. An optional key that is missing becomes "none"."""
    key = os.environ.get(variable, "").strip()
    if not key and required:
        raise InputError(f"{variable} is not set. Set it to your API key: export {variable}=...")
    if not (key.isascii() and key.isprintable()):
        raise InputError(f"{variable} holds characters that no key has. Copy the key again.")
    keep_key_secret(key)
    return key or "none"
