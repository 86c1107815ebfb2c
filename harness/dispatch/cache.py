"""Paid replies by request key, shared between runs. Nothing is ever evicted or unpickled."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Any, Self

import msgspec

from ..core import InputError, Reply, Ticket
from ..files.text_store import STORAGE_ERRORS, open_text_store

CACHE_FORMAT = 1
_PAGES_PER_CHECKPOINT = 16_000  # The default of 1,000 doubles a write's time.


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
        self._stores: dict[str, Any] = {}
        try:
            self._entries = self._store("replies")
        except STORAGE_ERRORS as error:
            raise unusable_cache(folder, error) from None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *details: object) -> None:
        self.close()

    def close(self) -> None:
        for store in self._stores.values():
            store.close()

    def __contains__(self, key: str) -> bool:
        return key in self._entries

    def get(self, key: str) -> Entry | None:
        if not (text := self._entries.get(key, retry=True)):
            return None
        try:
            entry = _decode_entry(text)
        except msgspec.DecodeError:
            return None
        if entry.format > CACHE_FORMAT:
            raise InputError(f"--cache {self.folder}: a newer vlm-harness wrote it. Upgrade.")
        return entry

    def add(self, entries: Iterable[tuple[str, Entry]]) -> int:
        """Add entries in one transaction, and return how many were new.

        A request that already has a reply keeps it.
        """
        added = 0
        with self._entries.transact(retry=True):
            for key, entry in entries:
                text = msgspec.json.encode(entry).decode()
                if self._entries.add(key, text):
                    added += 1
                elif not self.get(key):  # The entry that is there already is damaged.
                    added += self._entries.set(key, text)
        return added

    def add_in_parts(self, entries: Iterator[tuple[str, Entry]]) -> int:
        """Add entries 1,000 per transaction, so that other commands can write in between."""
        added = 0
        while part := list(islice(entries, 1000)):
            added += self.add(part)
        return added

    def remove(self, key: str) -> None:
        self._entries.delete(key, retry=True)

    def entries(self) -> Iterator[tuple[str, Entry]]:
        for key in self._entries:
            if key and (entry := self.get(key)):
                yield key, entry

    def open_tickets(self) -> list[Ticket]:
        """The tickets of the batches that some run has submitted and no run has collected."""
        texts = [self._store("tickets").get(key) for key in self._keys("tickets")]
        return [msgspec.json.decode(text, type=Ticket) for text in texts if text]

    def save_ticket(self, ticket: Ticket) -> None:
        if ticket.closed:
            self._store("tickets").delete(ticket.id, retry=True)
        else:
            self._store("tickets").set(ticket.id, msgspec.json.encode(ticket).decode(), retry=True)

    def used_max_tokens(self, backend: str) -> dict[str | None, list[int]]:
        """The token limits with which a backend has been asked, by period."""
        used: dict[str | None, list[int]] = {}
        for key in self._keys("caps"):
            period, _, limit = key.removeprefix(f"{backend} ").rpartition(" ")
            if key.startswith(f"{backend} ") and limit.isdecimal():
                used.setdefault(None if period == "None" else period, []).append(int(limit))
        return used

    def save_max_tokens(self, backend: str, period: str | None, limits: Iterable[int]) -> None:
        for limit in limits:
            self._store("caps").set(f"{backend} {period} {limit}", "", retry=True)

    def imported(self) -> list[tuple[str, str | None]]:
        """The backends and periods of the replies that were imported."""
        with suppress(msgspec.DecodeError):
            keys = self._keys("imports")
            return [msgspec.json.decode(key, type=tuple[str, str | None]) for key in keys]
        return []

    def save_imported(self, groups: Iterable[tuple[str, str | None]]) -> None:
        for group in groups:
            self._store("imports").set(msgspec.json.encode(group).decode(), "", retry=True)

    def forget_imported(self, groups: Iterable[tuple[str, str | None]]) -> None:
        for group in groups:
            self._store("imports").delete(msgspec.json.encode(group).decode(), retry=True)

    def rate_limits(self, backend: str) -> dict[str, float]:
        """The limits per minute, by unit, that were last saved for a backend."""
        if backend in self._keys("limits"):
            with suppress(msgspec.DecodeError):
                text = self._store("limits").get(backend) or "{}"
                return msgspec.json.decode(text, type=dict[str, float])
        return {}

    def save_rate_limits(self, backend: str, per_minute: dict[str, float]) -> None:
        self._store("limits").set(backend, msgspec.json.encode(per_minute).decode(), retry=True)

    def _keys(self, name: str) -> list[str]:
        """The keys in one of the cache's stores. A store that does not exist is not made."""
        return [key for key in self._store(name) if key] if (self.folder / name).is_dir() else []

    def _store(self, name: str) -> Any:
        """One of the cache's stores, which stays open because opening takes milliseconds."""
        if name not in self._stores:
            self._stores[name] = open_text_store(
                self.folder / name, sqlite_wal_autocheckpoint=_PAGES_PER_CHECKPOINT
            )
        return self._stores[name]


def unusable_cache(folder: Path, error: object) -> InputError:
    """The error for a cache that cannot be opened or written."""
    return InputError(
        f"--cache {folder}: the cache cannot be used ({error}). It needs a local disk with room. "
        "If it is damaged, move it aside: run folders keep their own copy of every reply."
    )
