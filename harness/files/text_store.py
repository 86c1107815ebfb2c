"""A key-value store of strings on disk, which several commands may use at once."""

import sqlite3
from pathlib import Path
from typing import Any

import diskcache
from diskcache.core import MODE_RAW

STORAGE_ERRORS = (OSError, sqlite3.Error, diskcache.Timeout)


class _TextDisk(diskcache.Disk):  # type: ignore[misc]
    """Stores only text, inside the database. A pickle would let a shared cache run code."""

    def store(self, value: str, read: bool, key: object = None) -> tuple[int, int, None, str]:
        return 0, MODE_RAW, None, value

    def fetch(self, mode: int, filename: str | None, value: Any, read: bool) -> str | None:
        return value if mode == MODE_RAW and isinstance(value, str) else None

    def get(self, key: Any, raw: bool) -> str | None:
        return key if raw and isinstance(key, str) else None

    def remove(self, file_path: str) -> None:
        """Delete nothing.

        No value is stored in a file, so a row that names a file cannot be trusted.
        """


def open_text_store(folder: Path, **settings: Any) -> Any:
    """A diskcache that evicts nothing. Its methods raise STORAGE_ERRORS when the disk fails."""
    return diskcache.Cache(folder, disk=_TextDisk, eviction_policy="none", cull_limit=0, **settings)
