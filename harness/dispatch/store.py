"""The two places that every reply is kept: the run's journal and the shared cache."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Protocol

from ..core import Failure, Photo, Reply, Request
from .cache import CACHE_FORMAT, STORAGE_ERRORS, Cache, Entry


class Journal(Protocol):
    @property
    def replies(self) -> dict[str, Reply]: ...

    def add_reply(
        self, key: str, reply: Reply, request: Request, sent: Sequence[Photo] | None = None
    ) -> None: ...

    def add_failure(self, key: str, failure: Failure) -> None: ...

    def make_room(self) -> None: ...


class Store:
    def __init__(self, journal: Journal, cache: Cache, backend: str, period: str | None) -> None:
        self._journal, self._cache = journal, cache
        self._backend, self._period = backend, period
        self.trouble: str | None = None
        """Set once a write has failed. Nothing more should be bought after that."""

    def recall(self, key: str, request: Request) -> Reply | None:
        if reply := self._journal.replies.get(key):
            return reply
        if entry := self._cache.get(key):
            self._write(lambda: self._journal.add_reply(key, entry.reply, request))
        return entry.reply if entry else None

    def keep(self, key: str, reply: Reply, request: Request, sent: Sequence[Photo]) -> None:
        entry = Entry(CACHE_FORMAT, self._backend, self._period, reply)
        self._write(lambda: self._journal.add_reply(key, reply, request, sent))
        self._write(lambda: self._cache.add(key, entry))

    def note(self, key: str, failure: Failure) -> None:
        self._write(lambda: self._journal.add_failure(key, failure))

    def _write(self, write: Callable[[], None]) -> None:
        try:
            write()
        except STORAGE_ERRORS as error:
            self.trouble = f"Replies could not be saved ({error}). Make room on the disk."
            self._journal.make_room()
            with suppress(*STORAGE_ERRORS):
                write()
