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
        try:
            self._entries = self._open("replies")
        except STORAGE_ERRORS as error:
            raise unusable_cache(folder, error) from None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *details: object) -> None:
        self.close()

    def close(self) -> None:
        self._entries.close()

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

    def used_max_tokens(self, backend_and_period: str) -> list[int]:
        """The token limits with which a backend has been asked in a period."""
        if not (self.folder / "caps").is_dir():
            return []
        with self._open("caps") as used:
            parts = (key.rpartition(" ") for key in used if key)
            return [int(n) for name, _, n in parts if name == backend_and_period and n.isdecimal()]

    def save_max_tokens(self, backend_and_period: str, limits: Iterable[int]) -> None:
        with self._open("caps") as used:
            for limit in limits:
                used.set(f"{backend_and_period} {limit}", "", retry=True)

    def imported(self) -> list[tuple[str, str | None]]:
        """The backends and periods of the replies that were imported."""
        if not (self.folder / "imports").is_dir():
            return []
        with self._open("imports") as imports, suppress(msgspec.DecodeError):
            return [msgspec.json.decode(key, type=tuple[str, str | None]) for key in imports if key]
        return []

    def save_imported(self, groups: Iterable[tuple[str, str | None]]) -> None:
        with self._open("imports") as imports:
            for group in groups:
                imports.set(msgspec.json.encode(group).decode(), "", retry=True)

    def rate_limits(self, backend: str) -> dict[str, float]:
        """The limits per minute, by unit, that were last saved for a backend."""
        if not (self.folder / "limits").is_dir():
            return {}
        with self._open("limits") as limits, suppress(msgspec.DecodeError):
            return msgspec.json.decode(limits.get(backend) or "{}", type=dict[str, float])
        return {}

    def save_rate_limits(self, backend: str, per_minute: dict[str, float]) -> None:
        with self._open("limits") as limits:
            limits.set(backend, msgspec.json.encode(per_minute).decode(), retry=True)

    def _open(self, name: str) -> Any:
        return open_text_store(self.folder / name, sqlite_wal_autocheckpoint=_PAGES_PER_CHECKPOINT)


def unusable_cache(folder: Path, error: object) -> InputError:
    """The error for a cache that cannot be opened or written."""
    return InputError(
        f"--cache {folder}: the cache cannot be used ({error}). It needs a local disk with room. "
        "If it is damaged, move it aside: run folders keep their own copy of every reply."
    )
