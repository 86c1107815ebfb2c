"""Paid replies by request key, shared between runs. Nothing is ever evicted or unpickled."""

import sqlite3
from pathlib import Path
from typing import Any, Self

import diskcache
import msgspec
from diskcache.core import MODE_RAW

from ..core import InputError, Reply

CACHE_FORMAT = 1
STORAGE_ERRORS = (OSError, sqlite3.Error, diskcache.Timeout)


class Entry(msgspec.Struct, frozen=True, omit_defaults=True):
    format: int
    backend: str
    period: str | None
    reply: Reply


_decode_entry = msgspec.json.Decoder(Entry).decode


class _TextDisk(diskcache.Disk):  # type: ignore[misc]
    """Text in the database and nothing else: a pickle would let a shared cache run code."""

    def store(self, value: str, read: bool, key: object = None) -> tuple[int, int, None, str]:
        return 0, MODE_RAW, None, value

    def fetch(self, mode: int, filename: str | None, value: Any, read: bool) -> str | None:
        return value if mode == MODE_RAW and isinstance(value, str) else None

    def get(self, key: Any, raw: bool) -> str | None:
        return key if raw and isinstance(key, str) else None

    def remove(self, file_path: str) -> None:
        """No value has a file, so a row that names one is not to be believed."""


class Cache:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        try:
            self._entries = diskcache.Cache(
                folder / "replies", disk=_TextDisk, eviction_policy="none", cull_limit=0
            )
        except STORAGE_ERRORS as error:
            raise InputError(
                f"--cache {folder}: the cache cannot be opened ({error}). Make room on the disk, "
                "or give a folder on a local disk that you can write to."
            ) from None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *details: object) -> None:
        self._entries.close()

    def get(self, key: str) -> Entry | None:
        try:
            entry = _decode_entry(self._entries.get(key) or "")
        except msgspec.DecodeError:
            return None
        except STORAGE_ERRORS as error:
            raise InputError(
                f"--cache {self.folder}: the cache cannot be read ({error}). Move it aside; run "
                "folders keep their own copy of every reply."
            ) from None
        if entry.format > CACHE_FORMAT:
            raise InputError(f"--cache {self.folder}: a newer vlm-harness wrote it. Upgrade.")
        return entry

    def add(self, key: str, entry: Entry) -> None:
        """The first reply to a request stands."""
        if self.get(key) is None:
            self._entries.set(key, msgspec.json.encode(entry).decode(), retry=True)
