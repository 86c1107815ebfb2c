"""Paid replies by request key, shared between runs. Nothing is ever evicted or unpickled."""

import sqlite3
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from itertools import islice
from pathlib import Path
from typing import Any, Self

import msgspec
from diskcache.core import DBNAME, MODE_RAW

from ..core import InputError, Reply, Ticket
from ..files.text_store import STORAGE_ERRORS, open_text_store

CACHE_FORMAT = 1
_PAGES_A_CHECKPOINT = 16_000  # The default of 1,000 doubles a write's time.
# diskcache makes and keeps the table, but takes four times as long as this over each row.
_SELECT = (
    f"SELECT value FROM Cache WHERE key = ? AND raw = 1 AND mode = {MODE_RAW} "
    "AND typeof(value) = 'text'"
)
_INSERT = (
    "INSERT OR IGNORE INTO Cache (key, value, store_time, access_time, raw, mode) "
    f"VALUES (?, ?, ?, ?, 1, {MODE_RAW})"
)


class Entry(msgspec.Struct, frozen=True, omit_defaults=True):
    """A cached reply, with the backend and period that it came from."""

    format: int
    backend: str
    period: str | None
    reply: Reply


_decode_entry = msgspec.json.Decoder(Entry).decode


class Cache:
    """The replies that all runs share. Its methods raise STORAGE_ERRORS when the disk fails."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        try:
            self._entries = self._open("replies")
            self._database = _connect(folder / "replies" / DBNAME)
        except STORAGE_ERRORS as error:
            raise unusable_cache(folder, error) from None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *details: object) -> None:
        self.close()

    def close(self) -> None:
        self._database.close()
        self._entries.close()

    @contextmanager
    def snapshot(self) -> Iterator[None]:
        """Within this block the cache is read as it was, which saves locking it for each reply."""
        self._database.execute("BEGIN")
        try:
            yield
        finally:
            self._database.rollback()

    def lacking(self, keys: Iterator[str]) -> Iterator[str]:
        """Those of the keys under which nothing is held."""
        while some := list(islice(keys, 500)):
            query = f"SELECT key FROM Cache WHERE key IN ({','.join('?' * len(some))})"
            yield from set(some).difference(*self._database.execute(query, some).fetchall())

    def get(self, key: str) -> Entry | None:
        if not (rows := self._database.execute(_SELECT, (key,)).fetchall()):
            return None
        try:
            entry = _decode_entry(rows[0][0])
        except msgspec.DecodeError:
            return None
        if entry.format > CACHE_FORMAT:
            raise InputError(f"--cache {self.folder}: a newer vlm-harness wrote it. Upgrade.")
        return entry

    def add(self, entries: Iterable[tuple[str, Entry]]) -> int:
        """In one transaction. The first reply to a request stands. Returns how many were new."""
        now = time.time()
        rows = [(key, msgspec.json.encode(entry).decode(), now, now) for key, entry in entries]
        with self._database:
            added = self._database.executemany(_INSERT, rows).rowcount
        for key, text, *_ in rows if added < len(rows) else ():
            if not self.get(key):  # What stood in its way is damaged.
                added += self._entries.set(key, text, retry=True)
        return added

    def add_in_parts(self, entries: Iterator[tuple[str, Entry]]) -> int:
        """So that a run that shares the cache is never kept waiting for long."""
        return sum(map(self.add, iter(lambda: list(islice(entries, 1000)), [])))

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

    def imported(self) -> list[tuple[str, str | None]]:
        """The backends and periods of the replies that were imported."""
        if not (self.folder / "imports").is_dir():
            return []
        with self._open("imports") as imports, suppress(msgspec.DecodeError):
            return [msgspec.json.decode(key, type=tuple[str, str | None]) for key in imports if key]
        return []

    def note_imported(self, groups: Iterable[tuple[str, str | None]]) -> None:
        with self._open("imports") as imports:
            for group in groups:
                imports.set(msgspec.json.encode(group).decode(), "", retry=True)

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
        return open_text_store(self.folder / name, sqlite_wal_autocheckpoint=_PAGES_A_CHECKPOINT)


def _connect(file: Path) -> sqlite3.Connection:
    """One thread uses it at a time. It waits for as long as another command writes."""
    database = sqlite3.connect(file, timeout=3600, check_same_thread=False)
    database.execute("PRAGMA synchronous = NORMAL")
    database.execute(f"PRAGMA wal_autocheckpoint = {_PAGES_A_CHECKPOINT}")
    database.execute("PRAGMA cache_size = 4096")
    return database


def unusable_cache(folder: Path, error: object) -> InputError:
    """The error for a cache that cannot be opened or written."""
    return InputError(
        f"--cache {folder}: the cache cannot be used ({error}). It needs a local disk with room. "
        "If it is damaged, move it aside: run folders keep their own copy of every reply."
    )
