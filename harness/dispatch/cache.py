"""Paid replies by request key, shared between runs. Nothing is ever evicted or unpickled."""

import re
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Any, Self

import diskcache
import msgspec
from diskcache.core import MODE_RAW

from ..core import InputError, Reply, Ticket

CACHE_FORMAT = 1
STORAGE_ERRORS = (OSError, sqlite3.Error, diskcache.Timeout)
_OVER_A_NETWORK = re.compile(r"nfs|cifs|smb|afp|lustre|gpfs|beegfs|ceph|fuse\.(sshfs|gluster|ceph)")


class Entry(msgspec.Struct, frozen=True, omit_defaults=True):
    """A cached reply, with the backend and period that it came from."""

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
    """The replies that all runs share. Its methods raise STORAGE_ERRORS when the disk fails."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        try:
            self._entries = self._open("replies")
        except STORAGE_ERRORS as error:
            raise unusable_cache(folder, error) from None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *details: object) -> None:
        self._entries.close()

    def __contains__(self, key: str) -> bool:
        return self.get(key) is not None

    def get(self, key: str) -> Entry | None:
        if not (text := self._entries.get(key)):
            return None
        try:
            entry = _decode_entry(text)
        except msgspec.DecodeError:
            return None
        if entry.format > CACHE_FORMAT:
            raise InputError(f"--cache {self.folder}: a newer vlm-harness wrote it. Upgrade.")
        return entry

    def add(self, entries: Iterable[tuple[str, Entry]]) -> int:
        """In one transaction. The first reply to a request stands. Returns how many were new."""
        with self._entries.transact(retry=True):
            return sum(
                self._add(key, msgspec.json.encode(entry).decode()) for key, entry in entries
            )

    def add_in_parts(self, entries: Iterator[tuple[str, Entry]]) -> int:
        """So that a run that shares the cache is never kept waiting for long."""
        return sum(map(self.add, iter(lambda: list(islice(entries, 1000)), [])))

    def _add(self, key: str, text: str) -> bool:
        added: bool = self._entries.add(key, text)
        return added or (self.get(key) is None and self._entries.set(key, text))  # It was damaged.

    def remove(self, key: str) -> None:
        self._entries.delete(key, retry=True)

    def entries(self) -> Iterator[tuple[str, Entry]]:
        for key in self._entries:
            if key and (entry := self.get(key)):
                yield key, entry

    def open_tickets(self) -> list[Ticket]:
        """Batches that any run has submitted and none has collected."""
        if not (self.folder / "tickets").is_dir():
            return []
        with self._open("tickets") as tickets:
            texts = [tickets.get(key) for key in tickets if key]
        return [msgspec.json.decode(text, type=Ticket) for text in texts if text]

    def save_ticket(self, ticket: Ticket) -> None:
        with self._open("tickets") as tickets:
            if ticket.closed:
                tickets.delete(ticket.id, retry=True)
            else:
                tickets.set(ticket.id, msgspec.json.encode(ticket).decode(), retry=True)

    def used_caps(self, asked: str) -> list[int]:
        """The values of --max-tokens that were noted under this name."""
        if not (self.folder / "caps").is_dir():
            return []
        with self._open("caps") as caps:
            pairs = (key.rpartition(" ") for key in caps if key)
            return [int(cap) for name, _, cap in pairs if name == asked and cap.isdecimal()]

    def note_cap(self, asked: str, cap: int) -> None:
        with self._open("caps") as caps:
            caps.set(f"{asked} {cap}", "", retry=True)

    def limits(self, backend: str) -> dict[str, float]:
        """The rate limits that were last noted for a backend."""
        if not (self.folder / "limits").is_dir():
            return {}
        with self._open("limits") as limits, suppress(msgspec.DecodeError):
            return msgspec.json.decode(limits.get(backend) or "{}", type=dict[str, float])
        return {}

    def note_limits(self, backend: str, per_minute: dict[str, float]) -> None:
        with self._open("limits") as limits:
            limits.set(backend, msgspec.json.encode(per_minute).decode(), retry=True)

    def _open(self, name: str) -> Any:
        return diskcache.Cache(
            self.folder / name,
            disk=_TextDisk,
            eviction_policy="none",
            cull_limit=0,
            sqlite_wal_autocheckpoint=16_000,  # Pages. The default of 1,000 doubles a write's time.
        )


def network_file_system(folder: Path) -> str | None:
    """The kind of network file system that a folder lies on, if it lies on one."""
    import psutil

    place = folder.resolve()
    mounts = [m for m in psutil.disk_partitions(all=True) if place.is_relative_to(m.mountpoint)]
    nearest = max(reversed(mounts), key=lambda mount: len(mount.mountpoint), default=None)
    return nearest.fstype if nearest and _OVER_A_NETWORK.match(nearest.fstype) else None


def unusable_cache(folder: Path, error: object) -> InputError:
    """The error for a cache that cannot be opened or written."""
    return InputError(
        f"--cache {folder}: the cache cannot be used ({error}). It needs a local disk with room. "
        "If it is damaged, move it aside: run folders keep their own copy of every reply."
    )
