"""Text that came from outside: make it storable, comparable and free of credentials."""

import os
import re
from urllib.parse import urlsplit

Words = tuple[str, ...]

_SECRET_NAME = re.compile(r"KEY|TOKEN|SECRET|PASSWORD")
_URL_SECRET = re.compile(r"(?<=://)[^/\s@]+(?=@)|(?<=key=)[^&\s'\"]+|(?<=token=)[^&\s'\"]+")
_AUTHORIZATION = re.compile(r"\b(Basic|Bearer)\s+(?![a-z]+\b(?![-+/=~]))(?!\[)[\w.~+/=\\-]{4,}")
_SHORTEST_SECRET, _SHORTEST_PASSWORD = 8, 4
_SHORTEST_KEY = 16
"""A shorter key is a placeholder for a server that needs none, and may be an ordinary word."""
_typed_secrets: set[str] = set()
_keys_in_use: set[str] = set()


def clean_text(text: str) -> str:
    """Escape lone surrogates, which JSON and file names allow but UTF-8 cannot store."""
    return text if text.isascii() else text.encode(errors="backslashreplace").decode()


def words(text: str) -> Words:
    """Split a name into case-folded words. Punctuation is dropped, but + counts as a word."""
    return tuple(re.findall(r"[^\W_]+|[+<>♀♂]", text.casefold()))


def keep_secret(credential: str) -> None:
    """Have `without_secrets` hide a credential that did not come from the environment."""
    if len(credential) >= _SHORTEST_PASSWORD:
        _typed_secrets.add(credential)


def keep_key_secret(key: str) -> None:
    """Have `without_keys` hide a key that is sent to a server."""
    if len(key) >= _SHORTEST_KEY:
        _keys_in_use.add(key)


def without_keys(text: str) -> str:
    """Hide the API keys in use in a model's text. Unlike `without_secrets`, match no patterns."""
    for key in tuple(_keys_in_use):
        text = text.replace(key, "[hidden]")
    return text


def is_secret_name(name: str) -> bool:
    """Whether an environment variable of this name may hold a credential."""
    return bool(_SECRET_NAME.search(name))


def without_secrets(text: str) -> str:
    """The text with credentials hidden, since servers and HTTP libraries quote them in errors."""
    for name, value in os.environ.items():
        if is_secret_name(name) and len(value.strip()) >= _SHORTEST_SECRET:
            text = text.replace(value.strip(), f"[{name}]")
    for credential in sorted(_typed_secrets, key=len, reverse=True):
        text = text.replace(credential, "[hidden]")
    return _URL_SECRET.sub("[hidden]", _AUTHORIZATION.sub(r"\1 [hidden]", text))


def public_url(url: str) -> str:
    """An address without its credentials, query or final slash."""
    parts = urlsplit(url)
    return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path.rstrip('/')}"
