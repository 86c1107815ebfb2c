"""Save each reply in two places, the run's journal and the shared cache, and find it again."""

import asyncio
import time
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from itertools import chain, islice
from typing import NamedTuple

from msgspec.structs import replace

from ..backends.backend import Backend
from ..core import EncodedPhoto, Failure, Outcome, Reply, Request, Ticket, request_keys
from ..parsing.unwrapping import thoughts_in
from ..storage.journal import Journal
from ..storage.period_names import standard_period
from .cache import CACHE_FORMAT, STORAGE_ERRORS, Cache, Entry
from .fallback_keys import FallbackKey, fallback_keys

_FLUSH_DELAY_FACTOR, _MAX_FLUSH_DELAY = 20, 2
"""A flush that may lag waits 20 times as long as the last flush took, and at most 2 seconds."""
_BRIEF_FLUSH_DELAY = 0.05
"""Replies that arrive together share a transaction. Until then they are safe in the journal."""
_MAX_UNFLUSHED_CHARS = 200_000


def disk_error_message(error: Exception) -> str:
    """What to tell the user when the disk has failed."""
    return f"Replies could not be saved ({error}). Make room on the disk."


def _first_usable(cache: Cache, fallbacks: Iterable[FallbackKey]) -> Entry | None:
    """The first entry under these keys, except any that another token limit cut off."""
    for key, has_other_max_tokens in fallbacks:
        entry = cache.get(key)
        if entry and not (has_other_max_tokens and entry.reply.stop == "length"):
            return entry
    return None


class Store:
    """Saves one run's replies from one backend in its journal and the cache, and finds them.

    A failing disk sets `disk_error` and raises nothing, so that calls in flight can still be saved.
    """

    def __init__(
        self,
        journal: Journal,
        cache: Cache | None,
        backend: Backend,
        period: str | None,
        second_try_max_tokens: int | None = None,
        other_max_tokens: Iterable[int] = (),
        period_spellings: Iterable[str] = (),
    ) -> None:
        """Replies that were bought with `other_max_tokens` may serve this run's requests too.

        So do those that were bought under other `period_spellings`.
        """
        self._journal, self._cache = journal, cache
        identity = backend.identity
        self._backend, self._period = f"{identity.route}:{identity.model}", period
        self.second_try_max_tokens = second_try_max_tokens
        """The token limit for the second try of a reply that was cut off."""
        self._unflushed: dict[str, Entry] = {}
        """The replies that the next `flush` adds to the cache."""
        self._unflushed_chars = 0
        self._flushing: asyncio.Handle | None = None
        self._flush_delay = 0.0
        self._initial_reply_count = journal.reply_count
        """How many replies the journal held before any was taken from the cache."""
        self.disk_error: Exception | None = None
        """Set once the disk has failed. Nothing more should be bought after that."""
        self.found_keys: set[str] | None = None
        """The keys that `find` has found; None unless several backends share the journal."""
        self.key_of = request_keys(identity, period)
        used = self._used_max_tokens()
        limits = [*chain.from_iterable(used.values()), *other_max_tokens]
        periods = list(dict.fromkeys([period, *period_spellings, *used]))
        self.fallback_keys = fallback_keys(backend, periods, limits, second_try_max_tokens)

    def find(self, request: Request, key: str | None = None) -> Reply | None:
        """Find the reply to a request, under its own key or a fallback key."""
        key = key or self.key_of(request)
        reply = self.find_by_key(key, request, self.fallback_keys(request))
        if reply and self.found_keys is not None:
            self.found_keys.add(key)
        return reply

    def find_by_key(
        self, key: str, request: Request | None, fallbacks: Iterable[FallbackKey] = ()
    ) -> Reply | None:
        """Find the reply under a key. A reply that only the cache has is copied to the journal."""
        if reply := self._journal.reply(key):
            return reply
        if not (cache := self._cache):
            return None
        try:
            entry = cache.get(key) or _first_usable(cache, fallbacks)
        except STORAGE_ERRORS as error:
            self.disk_error = error
            return None
        if entry:
            self._write(lambda: self._journal.add_reply(key, entry.reply, request))
        return entry.reply if entry else None

    def find_in_journal(self, key: str) -> Reply | None:
        """Find the reply under a key, without looking in the cache."""
        return self._journal.reply(key)

    def save_reply(
        self,
        key: str,
        reply: Reply,
        cost_usd: float | None,
        request: Request | None,
        sent: Sequence[EncodedPhoto] = (),
    ) -> None:
        """Write a new reply to the journal now, and to the cache at the next `flush`."""
        thoughts = reply.thoughts or thoughts_in(reply.text)
        stamped = replace(reply, cost_usd=cost_usd, time=round(time.time(), 3), thoughts=thoughts)
        is_in_journal = self._write(lambda: self._journal.add_reply(key, stamped, request, sent))
        # On a full disk the little room that is left goes to the journal, which needs the least.
        if reply.is_shareable and not (is_in_journal and self.disk_error):
            self._unflushed[key] = self._entry(stamped)
            self._unflushed_chars += len(reply.text)

    def save_in_journal(self, key: str, reply: Reply) -> None:
        """Save a reply that is of no use to another run, and so is not cached."""
        self._write(lambda: self._journal.add_reply(key, reply, None))

    def flush(self) -> None:
        """Add the newly saved replies to the cache, all in one transaction."""
        entries, self._unflushed, self._flushing = self._unflushed, {}, None
        self._unflushed_chars, started = 0, time.monotonic()
        if entries and (cache := self._cache):
            self._write(lambda: cache.add(entries.items()))
        self._flush_delay = min(
            _FLUSH_DELAY_FACTOR * (time.monotonic() - started), _MAX_FLUSH_DELAY
        )

    def flush_soon(self, *, may_lag: bool) -> None:
        """Flush in a moment, or later if it may lag, but at once if much text is waiting."""
        if self._unflushed_chars > _MAX_UNFLUSHED_CHARS:
            self.flush()
        elif self._unflushed and not self._flushing:
            wait = self._flush_delay if may_lag else _BRIEF_FLUSH_DELAY
            self._flushing = asyncio.get_running_loop().call_later(wait, self.flush)

    def backfill_cache(self) -> None:
        """Give the cache the replies that only the journal holds, as after the cache was lost."""
        if not (cache := self._cache):
            return

        def add_missing() -> None:
            own: Iterable[str] | None = self.found_keys
            if own is None:
                own = islice(self._journal.reply_keys(), self._initial_reply_count)
            missing = (key for key in own if key not in cache)
            replies = ((key, self._journal.reply(key)) for key in missing)
            entries = (
                (key, self._entry(reply)) for key, reply in replies if reply and reply.is_shareable
            )
            cache.add_in_parts(entries)

        self._write(add_missing)

    def _entry(self, reply: Reply) -> Entry:
        return Entry(CACHE_FORMAT, self._backend, self._period, reply)

    def save_failure(self, key: str, failure: Failure) -> None:
        self._write(lambda: self._journal.add_failure(key, failure))

    def _used_max_tokens(self) -> dict[str | None, list[int]]:
        """The token limits with which this backend was asked, under each spelling of the period."""
        try:
            used = self._cache.used_max_tokens(self._backend) if self._cache else {}
        except STORAGE_ERRORS as error:
            self.disk_error = error
            return {}
        own = standard_period(self._period or "")
        return {one: limits for one, limits in used.items() if standard_period(one or "") == own}

    def save_max_tokens(self, max_tokens: int) -> None:
        """Record the token limits that are about to be used, so later runs find these replies."""
        if cache := self._cache:
            limits = [limit for limit in (max_tokens, self.second_try_max_tokens) if limit]
            self._write(partial(cache.save_max_tokens, self._backend, self._period, limits))

    def known_rate_limits(self) -> dict[str, float]:
        """The limits per minute, by unit, that the provider last reported for this backend."""
        try:
            return self._cache.rate_limits(self._backend) if self._cache else {}
        except STORAGE_ERRORS:
            return {}  # They only refine an estimate.

    def save_rate_limits(self, limits: dict[str, float]) -> None:
        if limits and (cache := self._cache):
            self._write(lambda: cache.save_rate_limits(self._backend, limits))

    def failures(self, key: str) -> list[Failure]:
        """How this request has failed since it was last given up."""
        return self._journal.failures(key)

    def closed_tickets(self) -> list[Ticket]:
        """The tickets of this run's finished batches, oldest first."""
        return sorted((t for t in self._journal.tickets.values() if t.closed), key=lambda t: t.time)

    def receipt(self, key: str) -> str | None:
        return self._journal.receipts.get(key) or None

    def save_receipt(self, key: str, path: str | None) -> None:
        if path != self.receipt(key):
            self._write(lambda: self._journal.add_receipt(key, path or ""))

    def outcome(self, key: str) -> Outcome:
        """The reply in the run's journal, or else the request's latest failure."""
        return self._journal.outcome(key)

    def was_rejected(self, key: str) -> bool:
        outcome = self._journal.outcome(key)
        return isinstance(outcome, Failure) and outcome.kind == "rejected"

    def open_tickets(self) -> list[Ticket]:
        """The tickets of the batches that have not been collected, from the journal and the cache.

        The journal's tickets survive a lost cache, and the cache's include other runs' batches.
        """
        tickets = dict(self._journal.tickets)
        try:
            for shared in self._cache.open_tickets() if self._cache else []:
                own = tickets.setdefault(shared.id, shared)
                tickets[shared.id] = own if own.closed or own.batches else shared
        except STORAGE_ERRORS as error:
            self.disk_error = error
        return [ticket for ticket in tickets.values() if not ticket.closed]

    def save_ticket(self, ticket: Ticket) -> None:
        self._write(lambda: self._journal.add_ticket(ticket))
        if cache := self._cache:
            self._write(lambda: cache.save_ticket(ticket))

    def _write(self, write: Callable[[], object]) -> bool:
        """Make a write, and return whether it worked. After a failure, free room and try again."""
        for _ in range(2):
            try:
                write()
            except STORAGE_ERRORS as error:
                self.disk_error = error
                self._journal.free_reserve()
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
        self.store.save_receipt(self.key, path)
