"""Text that came from outside: make it storable, comparable and free of credentials."""

import os
import re
from urllib.parse import urlsplit

Words = tuple[str, ...]

_SECRET_NAME = re.compile(r"KEY|TOKEN|SECRET|PASSWORD")
_URL_SECRET = re.compile(r"(?<=://)[^/\s@]+(?=@)|(?<=key=)[^&\s'\"]+|(?<=token=)[^&\s'\"]+")
_AUTHORIZATION = re.compile(r"\b(Basic|Bearer)\s+(?![a-z]+\b(?![-+/=~]))(?!\[)[\w.~+/=\\-]{4,}")
_SHORTEST_SECRET, _SHORTEST_PASSWORD = 8, 4
_typed_secrets: set[str] = set()


def clean_text(text: str) -> str:
    """Spell out lone surrogates, which JSON and file names allow but UTF-8 cannot store."""
    return text if text.isascii() else text.encode(errors="backslashreplace").decode()


def words(text: str) -> Words:
    """What is left of a name without its case and punctuation. A sign such as + still counts."""
    return tuple(re.findall(r"[^\W_]+|[+<>♀♂]", text.casefold()))


def keep_secret(credential: str) -> None:
    """Have `without_secrets` hide a credential that did not come from the environment."""
    if len(credential) >= _SHORTEST_PASSWORD:
        _typed_secrets.add(credential)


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
