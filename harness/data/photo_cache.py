"""Photos that were downloaded or unpacked, kept as files under the cache folder."""

import uuid
from pathlib import Path

from ..core import InputError


def store_photo(path: Path, data: bytes) -> Path:
    """Whole or not at all, so that a file which is there can be trusted."""
    draft = path.with_name(f".{uuid.uuid4().hex}")
    try:
        if not (path.is_file() and path.stat().st_size == len(data)):
            path.parent.mkdir(parents=True, exist_ok=True)
            try:
                draft.write_bytes(data)
                draft.replace(path)
            finally:
                draft.unlink(missing_ok=True)
    except OSError as error:
        raise InputError(
            f"{path.parent} cannot be written ({error.strerror}). Make room, or move --cache."
        ) from None
    return path
