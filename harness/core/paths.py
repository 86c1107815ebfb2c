"""Paths as users type them."""

import os
from pathlib import Path

from .errors import InputError

_LONGEST_NAME, _LONGEST_PATH = 255, 4000
"""In bytes. The path's limit leaves room for the files that the harness puts below a folder."""


def user_path(given: str | os.PathLike[str]) -> Path:
    """Expand the ~ in a user's path. Raises InputError if no file system would accept the path."""
    text = os.fspath(given)
    shown = text if len(text) <= 80 else f"{text[:77]}..."
    try:
        path = Path(given).expanduser()
    except RuntimeError:
        raise InputError(f"{shown}: ~ names no user with a home. Write the whole path.") from None
    if "\0" in str(path):
        raise InputError(f"{shown!r}: a path cannot hold a zero byte. Correct it.")
    longest_name = max((len(os.fsencode(part)) for part in path.parts), default=0)
    if longest_name > _LONGEST_NAME or len(os.fsencode(path)) > _LONGEST_PATH:
        raise InputError(
            f"{shown}: this is too long for a path, whose names may have {_LONGEST_NAME} bytes "
            f"each and {_LONGEST_PATH:,} in all. Shorten it."
        )
    return path
