"""Batch APIs: submit what is needed, exit, and collect it in a later command."""

import asyncio
import math
import time
import uuid
from collections.abc import Awaitable, Callable, Iterable, Iterator
from dataclasses import dataclass, field
from functools import partial

from msgspec.structs import replace

from ..backends.failures import CallError
from ..backends.hosted.batching import WHOLE_BATCH, BatchApi, Results
from ..backends.pricing.prices import BATCH_SHARE, expected_input
from ..core import UNASKED, Failure, Outcome, Reply, Request, Ticket, counted, log
from .backend_queue import BackendQueue, distinct_needs
from .retries import LONGEST_WAIT, T, may_try_again

_SECONDS_TO_APPEAR = 10
"""How long a provider is given to list a batch whose submission went unanswered."""
_CUT_SHORT = Failure("transient", "its results arrived cut short", cause="timeout")
_ABANDONED = Failure("transient", "its batch was given up", maybe_billed=True)


@dataclass
class _Draft:
    """A batch that is being filled: its entries by key, their bytes, worst cost and tokens."""

    entries: dict[str, bytes] = field(default_factory=dict)
    size: int = 0
    worst: float = 0
    tokens: int = 0

    def add(self, key: str, entry: bytes, worst: float, tokens: int) -> None:
        self.entries[key] = entry
        self.size += len(entry)
        self.worst += worst
        self.tokens += tokens


class Batches:
    """One queue's batches."""

    def __init__(self, queue: BackendQueue, api: BatchApi) -> None:
        self._queue, self._api = queue, api
        self._resubmits = queue.batch
        self._seen: set[str] = set()
        """The tickets that have been looked at already."""
        self.pending: list[Ticket] = []
        self.withheld: set[str] = set()
        """Not to be asked by this command: they are in a running batch, or were just rejected."""
        self._is_queue_full = self._is_stuck = self._is_learning_cost = False
        self._key_now: dict[str, str] = {}
        """For each key in a batch that this run needs, the key that the request has today."""

    async def collect(self) -> None:
        """Take in every finished batch that holds something this run needs."""
        tickets = [one for one in self._queue.store.open_tickets() if one.id not in self._seen]
        self._seen.update(ticket.id for ticket in tickets)
        awaited = {key for ticket in tickets for key in ticket.keys}
        needed: dict[str, Request] = {}
        for key, request in self._needed() if tickets else ():
            earlier = (one.key for one in self._queue.store.fallback_keys(request))
            self._key_now |= dict.fromkeys(awaited.intersection([key, *earlier]), key)
            if key in awaited:
                needed[key] = request
        for ticket in tickets:
            if not self._key_now.keys().isdisjoint(ticket.keys):
                self._take_in(ticket, await self._results(ticket), needed)

    async def submit(self) -> None:
        """Submit all that is needed, within the cap and the room in the account's queue."""
        while await self._submit_what_fits():
            pass

    async def _submit_what_fits(self) -> bool:
        """Returns whether a batch was too large for the queue, and a smaller one is worth a try."""
        queue, api, draft = self._queue, self._api, _Draft()
        room = _queue_size(queue.store.closed_tickets()) - sum(t.tokens for t in self.pending)
        is_capped = False
        for key, request in self._needed():
            if queue.is_stopped():
                return False
            if queue.spending.must_learn_cost and (draft.entries or self.pending):
                self._is_learning_cost = True
                break
            if isinstance(call := await queue.prepare(request), Failure):
                queue.store.note(key, call)
                self.withheld.add(key)
                continue
            tokens = expected_input(queue.backend.facts, request, call.sizes)
            if (room := room - tokens) < 0 and (draft.entries or self.pending):
                self._is_queue_full = True
                break
            entry, cost = api.encode(key, call), queue.spending.worst(call) * BATCH_SHARE
            is_full = draft.size + len(entry) > api.most_bytes
            if draft.entries and (is_full or len(draft.entries) == api.most_requests):
                if await self._submit(draft):
                    return True
                draft = _Draft()
            if is_capped := not queue.spending.reserve(cost):
                break
            draft.add(key, entry, cost, tokens)
        if draft.entries and not queue.is_stopped() and await self._submit(draft):
            return True
        if is_capped:
            queue.stop_at_cap()
        return False

    def report_pending(self) -> None:
        if self.pending and not self._is_stuck:
            requests = counted(sum(len(ticket.keys) for ticket in self.pending), "request")
            batches = counted(len(self.pending), "batch", "batches")
            waiting = f"Waiting for {requests} in {batches}, which can take up to 24 hours."
            if self._is_queue_full:
                waiting += " The rest are submitted as the account's queue gets room for them."
            if self._is_learning_cost:
                waiting += " To keep --max-cost, the rest are submitted once its cost is known."
            self._queue.stop_reason = f"{self._queue.stop_reason or ''} {waiting}".strip()

    def _needed(self) -> Iterator[tuple[str, Request]]:
        needed = (
            one for one in distinct_needs(self._queue.needs, self._queue.samples) if not one[1].to
        )
        return ((key, request) for key, request in needed if key not in self.withheld)

    def _hold(self, ticket: Ticket) -> None:
        self.pending.append(ticket)
        self.withheld.update(self._key_now.get(key, key) for key in ticket.keys)

    async def _submit(self, draft: _Draft) -> bool:
        """Returns whether it was too large for the queue."""
        queue = self._queue
        staged = await self._retrying(partial(self._api.stage, list(draft.entries.values())))
        if isinstance(staged, Failure):
            queue.stop(staged.message)
            return False
        keys = tuple(draft.entries)
        ticket = Ticket(uuid.uuid4().hex, keys, time.time(), draft.worst, tokens=draft.tokens)
        batch = await queue.retrying(partial(self._submit_once, ticket, staged))
        if not isinstance(batch, Failure):
            queue.spending.note_batch(ticket, is_reserved=True)
            self._hold(ticket)
        elif batch.queue_limit is not None and (len(keys) > 1 or self.pending):
            queue.spending.commit(-draft.worst)
            return True
        else:
            queue.stop(f"A batch could not be submitted. {batch.message}")
        return False

    async def _submit_once(self, ticket: Ticket, staged: bytes) -> str | Failure:
        """Stored first, and tried again only after a plain refusal, so never submitted twice."""
        store, ticket = self._queue.store, replace(ticket, time=time.time())
        store.save_ticket(ticket)
        try:
            if self._queue.is_stopped():
                store.save_ticket(replace(ticket, closed=True))
                return UNASKED
            batch = await self._api.submit(ticket, staged)
        except CallError as error:
            failure = error.failure
            if not error.status or error.status >= 500 or failure.maybe_billed:
                return Failure("fatal", f"{error} (The next command checks whether it arrived.)")
            store.save_ticket(replace(ticket, closed=True, queue_limit=failure.queue_limit))
            if failure.queue_limit is not None:
                return replace(failure, kind="rejected")
            return _without_long_wait(failure)
        store.save_ticket(replace(ticket, batches=(batch,)))
        return batch

    async def _results(self, ticket: Ticket) -> Results:
        """They are not whole while the ticket's batch is running, or cannot all be fetched."""
        batches = ticket.batches or await self._find(ticket)
        is_whole = batches is not None
        outcomes: dict[str, Outcome] = {}
        for batch in batches or ():
            found = await self._download(batch, ticket)
            is_whole &= found.is_whole
            if WHOLE_BATCH in found.outcomes or not found.outcomes.keys().isdisjoint(ticket.keys):
                outcomes |= found.outcomes | _replies_in(outcomes)
        return Results(outcomes, is_whole)

    async def _download(self, batch: str, ticket: Ticket) -> Results:
        """One that was cut short is fetched again, and what did arrive is kept."""
        outcomes: dict[str, Outcome] = {}

        async def attempt() -> Results | None:
            found = await self._api.collect(batch, len(ticket.keys))
            outcomes.update(found.outcomes if found else {})
            if found and not found.is_whole:
                raise CallError(_CUT_SHORT)
            return found

        found = await self._retrying(attempt)
        if not isinstance(found, Failure):
            return Results(outcomes, is_whole=found is not None)
        if self._wait_on(f"The batch {batch} could not be fetched", found):
            return Results(outcomes, is_whole=False)
        return Results({WHOLE_BATCH: _ABANDONED} | outcomes)

    async def _find(self, ticket: Ticket) -> tuple[str, ...] | None:
        found = await self._retrying(partial(self._api.find, ticket))
        if not found and (wait := ticket.time + _SECONDS_TO_APPEAR - time.time()) > 0:
            await asyncio.sleep(min(wait, _SECONDS_TO_APPEAR))
            found = await self._retrying(partial(self._api.find, ticket))
        if isinstance(found, Failure):
            return None if self._wait_on("The batches could not be listed", found) else ()
        self._queue.store.save_ticket(replace(ticket, batches=tuple(found)))
        return tuple(found)

    def _wait_on(self, problem: str, failure: Failure) -> bool:
        """Stop for a batch that cannot be fetched, and return whether it is still awaited.

        It may be paid for, so only the user may give it up.
        """
        if not self._queue.abandon_batches:
            self._is_stuck = True
            check = (
                "" if failure.cause else "Check that the key is of the project that submitted it. "
            )
            self._queue.stop(
                f"{problem} ({failure.message}). {check}If it is gone for good, pass "
                "--abandon-batches to ask again."
            )
        return not self._queue.abandon_batches

    def _take_in(self, ticket: Ticket, results: Results, needed: dict[str, Request]) -> None:
        queue, outcomes = self._queue, results.outcomes
        of_all = outcomes.get(WHOLE_BATCH)
        queue_limit = of_all.queue_limit if isinstance(of_all, Failure) else None
        if queue_limit is not None and len(ticket.keys) > 1:
            of_all = None  # They go again in smaller batches.
        if not results.is_whole:  # The failures are counted once, with the rest.
            outcomes, of_all = _replies_in(outcomes), None
        for key in ticket.keys:
            if queue.store.recall(key, needed.get(key)):
                continue
            if not self._resubmits:  # Asking live costs double, and has had no consent.
                self.withheld.add(key)
            if outcome := outcomes.get(key) or of_all:
                self._settle(key, outcome, needed.get(key), ticket.worst_usd / len(ticket.keys))
        queue.store.flush()
        if not results.is_whole:
            queue.spending.note_batch(ticket, is_reserved=False)
            self._hold(ticket)
        elif not queue.store.trouble:  # Or else the results are fetched again once there is room.
            queue.store.save_ticket(replace(ticket, closed=True, queue_limit=queue_limit))

    def _settle(self, key: str, outcome: Outcome, request: Request | None, worst: float) -> None:
        queue = self._queue
        if isinstance(outcome, Failure):
            outcome = outcome.or_refusal()
        queue.spending.commit(worst)
        cost = queue.spending.settle(outcome, reserved=worst, share=BATCH_SHARE)
        if isinstance(outcome, Reply):
            queue.store.keep(key, outcome, cost, request)
            return
        outcome = queue.weigh_failure(request, outcome)
        if outcome.kind == "fatal":
            queue.stop(outcome.message)
        elif not may_try_again([*queue.store.failures(key), outcome], max(queue.retries, 1)):
            outcome = replace(outcome, kind="rejected")
            self.withheld.add(key)
        elif self._resubmits and (outcome.usage or outcome.maybe_billed):
            log.warning(f"Submitted again, though it may have been billed: {outcome.message}")
        queue.store.note(key, outcome)

    async def _retrying(self, call: Callable[[], Awaitable[T]]) -> T | Failure:
        async def attempt() -> T | Failure:
            try:
                return await call()
            except CallError as error:
                hopeless = self._queue.is_stopped()
                if hopeless:
                    return replace(error.failure, kind="fatal")
                return _without_long_wait(error.failure)

        return await self._queue.retrying(attempt)


def _replies_in(outcomes: dict[str, Outcome]) -> dict[str, Outcome]:
    return {key: outcome for key, outcome in outcomes.items() if isinstance(outcome, Reply)}


def _queue_size(closed: Iterable[Ticket]) -> float:
    """The tokens to have queued at once, going by the batches that did and did not fit.

    One within the stated limit may still not fit, since the provider counts tokens in its own way
    and others may share the queue. The size is then halved, and grows back as batches get through.
    """
    size = stated = math.inf
    for ticket in closed:
        if ticket.queue_limit is None:
            size = min(stated, 1.25 * size)
            continue
        stated = 0.9 * ticket.queue_limit or stated
        size = ticket.tokens / 2 if 0 < ticket.tokens <= stated else stated
    return size


def _without_long_wait(failure: Failure) -> Failure:
    return replace(failure, kind="fatal") if (failure.retry_after or 0) > LONGEST_WAIT else failure
