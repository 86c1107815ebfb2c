"""The two places that every reply is kept: the run's journal and the shared cache."""

import asyncio
import time
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from itertools import islice
from typing import NamedTuple

from msgspec.structs import replace

from ..backends.backend import Backend
from ..core import EncodedPhoto, Failure, Outcome, Reply, Request, Ticket, request_keys
from ..parsing.unwrapping import thoughts_in
from ..storage.journal import Journal
from .cache import CACHE_FORMAT, STORAGE_ERRORS, Cache, Entry
from .fallback_keys import FallbackKey, fallback_keys

_REST_PER_FLUSH, _LONGEST_REST = 20, 2


def unsaved(trouble: Exception) -> str:
    """What to tell the user when the disk has failed."""
    return f"Replies could not be saved ({trouble}). Make room on the disk."


def _first_as_good(cache: Cache, earlier: Iterable[FallbackKey]) -> Entry | None:
    for key, has_other_cap in earlier:
        entry = cache.get(key)
        if entry and not (has_other_cap and entry.reply.stop == "length"):
            return entry
    return None


class Store:
    """Keeps each reply in the run's journal and in the cache, and finds it in either.

    Never raises for a failing disk, since calls in flight must still be given their chance.
    """

    def __init__(
        self,
        journal: Journal,
        cache: Cache | None,
        backend: Backend,
        period: str | None,
        higher_cap: int | None = None,
        other_max_tokens: Iterable[int] = (),
    ) -> None:
        """Replies that were bought with `other_max_tokens` may serve this run's requests too."""
        self._journal, self._cache = journal, cache
        identity = backend.identity
        self._backend, self._period = f"{identity.route}:{identity.model}", period
        self.higher_cap = higher_cap
        """The token limit for the second try of a reply that was cut off."""
        self._unshared: dict[str, Entry] = {}
        self._flushing: asyncio.Handle | None = None
        self._rest = 0.0
        self._own = journal.reply_count
        """How many replies the journal held before any was taken from the cache."""
        self.trouble: Exception | None = None
        """Set once the disk has failed. Nothing more should be bought after that."""
        self.found_keys: set[str] | None = None
        """Where several backends share a journal, this is a set of the keys that `find` found."""
        self.key_of = request_keys(identity, period)
        limits = [*self._used_caps(), *other_max_tokens]
        self.fallback_keys = fallback_keys(backend, period, limits, higher_cap)

    def find(self, request: Request, key: str | None = None) -> Reply | None:
        """Find the reply to a request, or else one under a fallback key that is as good."""
        key = key or self.key_of(request)
        reply = self.recall(key, request, self.fallback_keys(request))
        if reply and self.found_keys is not None:
            self.found_keys.add(key)
        return reply

    def recall(
        self, key: str, request: Request | None, earlier: Iterable[FallbackKey] = ()
    ) -> Reply | None:
        """Find the reply under a key. One that only the cache holds is copied into the journal."""
        if reply := self._journal.reply(key):
            return reply
        if not (cache := self._cache):
            return None
        try:
            entry = cache.get(key) or _first_as_good(cache, earlier)
        except STORAGE_ERRORS as error:
            self.trouble = error
            return None
        if entry:
            self._write(lambda: self._journal.add_reply(key, entry.reply, request))
        return entry.reply if entry else None

    def recall_own(self, key: str) -> Reply | None:
        """The same, from the journal alone."""
        return self._journal.reply(key)

    def keep(
        self,
        key: str,
        reply: Reply,
        cost_usd: float | None,
        request: Request | None,
        sent: Sequence[EncodedPhoto] = (),
    ) -> None:
        thoughts = reply.thoughts or thoughts_in(reply.text)
        stamped = replace(reply, cost_usd=cost_usd, time=round(time.time(), 3), thoughts=thoughts)
        is_safe = self._write(lambda: self._journal.add_reply(key, stamped, request, sent))
        # On a full disk the little room that is left goes to the journal, which needs the least.
        if reply.is_shareable and not (is_safe and self.trouble):
            self._unshared[key] = self._entry(stamped)

    def keep_own(self, key: str, reply: Reply) -> None:
        """In the journal alone, for what means nothing to another run."""
        self._write(lambda: self._journal.add_reply(key, reply, None))

    def flush(self) -> None:
        """Pass the replies that were kept on to the cache, which takes many as fast as one."""
        entries, self._unshared, self._flushing = self._unshared, {}, None
        started = time.monotonic()
        if entries and (cache := self._cache):
            self._write(lambda: cache.add(entries.items()))
        self._rest = min(_REST_PER_FLUSH * (time.monotonic() - started), _LONGEST_REST)

    def flush_soon(self, *, may_lag: bool) -> None:
        """Flush with all the replies that land now or, if it may lag, with many more."""
        if self._unshared and not self._flushing:
            wait = self._rest if may_lag else 0
            self._flushing = asyncio.get_running_loop().call_later(wait, self.flush)

    def backfill_cache(self) -> None:
        """Give the cache the replies that only the journal holds, as after the cache was lost."""
        if not (cache := self._cache):
            return

        def add_missing() -> None:
            own: Iterable[str] | None = self.found_keys
            if own is None:
                own = islice(self._journal.reply_keys(), self._own)
            lacking = (key for key in own if key not in cache)
            replies = ((key, self._journal.reply(key)) for key in lacking)
            entries = (
                (key, self._entry(reply)) for key, reply in replies if reply and reply.is_shareable
            )
            cache.add_in_parts(entries)

        self._write(add_missing)

    def _entry(self, reply: Reply) -> Entry:
        return Entry(CACHE_FORMAT, self._backend, self._period, reply)

    def note(self, key: str, failure: Failure) -> None:
        self._write(lambda: self._journal.add_failure(key, failure))

    def _used_caps(self) -> list[int]:
        """The caps under which this backend has been asked in this period."""
        try:
            return self._cache.used_caps(f"{self._backend} {self._period}") if self._cache else []
        except STORAGE_ERRORS as error:
            self.trouble = error
            return []

    def note_caps(self, max_tokens: int) -> None:
        """Record the token limits that are about to be used, so later runs find these replies."""
        if cache := self._cache:
            limits = [limit for limit in (max_tokens, self.higher_cap) if limit]
            self._write(partial(cache.note_caps, f"{self._backend} {self._period}", limits))

    def known_limits(self) -> dict[str, float]:
        """The limits a minute, by unit, that the provider last said it has for this backend."""
        try:
            return self._cache.limits(self._backend) if self._cache else {}
        except STORAGE_ERRORS:
            return {}  # They only refine an estimate.

    def note_limits(self, limits: dict[str, float]) -> None:
        if limits and (cache := self._cache):
            self._write(lambda: cache.note_limits(self._backend, limits))

    def failures(self, key: str) -> list[Failure]:
        """How this request has failed since it was last given up."""
        return self._journal.failures(key)

    def closed_tickets(self) -> list[Ticket]:
        """This run's, oldest first."""
        return sorted((t for t in self._journal.tickets.values() if t.closed), key=lambda t: t.time)

    def receipt(self, key: str) -> str | None:
        return self._journal.receipts.get(key) or None

    def note_receipt(self, key: str, path: str | None) -> None:
        if path != self.receipt(key):
            self._write(lambda: self._journal.add_receipt(key, path or ""))

    def outcome(self, key: str) -> Outcome:
        """The reply in the run's journal, or else the request's latest failure."""
        return self._journal.outcome(key)

    def was_rejected(self, key: str) -> bool:
        outcome = self._journal.outcome(key)
        return isinstance(outcome, Failure) and outcome.kind == "rejected"

    def open_tickets(self) -> list[Ticket]:
        """The journal's survive a lost cache, and the cache's tell of other runs' batches."""
        tickets = dict(self._journal.tickets)
        try:
            for shared in self._cache.open_tickets() if self._cache else []:
                own = tickets.setdefault(shared.id, shared)
                tickets[shared.id] = own if own.closed or own.batches else shared
        except STORAGE_ERRORS as error:
            self.trouble = error
        return [ticket for ticket in tickets.values() if not ticket.closed]

    def save_ticket(self, ticket: Ticket) -> None:
        self._write(lambda: self._journal.add_ticket(ticket))
        if cache := self._cache:
            self._write(lambda: cache.save_ticket(ticket))

    def _write(self, write: Callable[[], object]) -> bool:
        for _ in range(2):
            try:
                write()
            except STORAGE_ERRORS as error:
                self.trouble = error
                self._journal.make_room()
            else:
                return True
        return False


class StoredReceipt(NamedTuple):
    """One request's Receipt, in its run's journal."""

    store: Store
    key: str

    def get(self) -> str | None:
        return self.store.receipt(self.key)

    def set(self, path: str | None) -> None:
        self.store.note_receipt(self.key, path)
