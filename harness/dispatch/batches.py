"""Batch APIs: submit the needed requests, exit, and collect the replies in a later command.

A Ticket is the stored record of one submission. The quota is the provider's limit on the tokens
that an account may have in running batches; stored tickets call it `queue_limit`.
"""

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
from ..backends.pricing.prices import BATCH_PRICE_SHARE, expected_input_tokens
from ..core import UNASKED, Failure, Outcome, Reply, Request, Ticket, counted, log
from .backend_queue import BackendQueue, distinct_needs
from .retries import MAX_WAIT_SECONDS, T, may_try_again

_SECONDS_TO_APPEAR = 10
"""How long a provider is given to list a batch whose submission went unanswered."""
_CUT_SHORT = Failure("transient", "its results arrived cut short", cause="timeout")
_ABANDONED = Failure("transient", "its batch was given up", maybe_billed=True)


@dataclass
class _UnsentBatch:
    """A batch that is being filled: its entries by key, and their bytes, worst cost and tokens."""

    entries: dict[str, bytes] = field(default_factory=dict)
    size: int = 0
    worst_usd: float = 0
    tokens: int = 0

    def add(self, key: str, entry: bytes, worst_usd: float, tokens: int) -> None:
        self.entries[key] = entry
        self.size += len(entry)
        self.worst_usd += worst_usd
        self.tokens += tokens


class Batches:
    """Collects and submits the batches of one BackendQueue."""

    def __init__(self, queue: BackendQueue, api: BatchApi) -> None:
        self._queue, self._api = queue, api
        self._may_resubmit = queue.batch
        self._seen: set[str] = set()
        """The ids of the tickets that `collect` has already checked."""
        self.pending: list[Ticket] = []
        """The tickets of the running batches that this queue waits for."""
        self.excluded_keys: set[str] = set()
        """The keys that this command must not send: they are in a batch, or were just rejected."""
        self._is_quota_full = self._is_stuck = self._is_learning_cost = False
        self._current_key: dict[str, str] = {}
        """For each needed key in a batch, which may be a fallback key, the request's own key."""

    async def collect(self) -> None:
        """Save the results of every finished batch that holds a request which the queue needs."""
        tickets = [one for one in self._queue.store.open_tickets() if one.id not in self._seen]
        self._seen.update(ticket.id for ticket in tickets)
        awaited = {key for ticket in tickets for key in ticket.keys}
        needed: dict[str, Request] = {}
        for key, request in self._needed() if tickets else ():
            fallbacks = (one.key for one in self._queue.store.fallback_keys(request))
            self._current_key |= dict.fromkeys(awaited.intersection([key, *fallbacks]), key)
            if key in awaited:
                needed[key] = request
        for ticket in tickets:
            if not self._current_key.keys().isdisjoint(ticket.keys):
                self._save_results(ticket, await self._results(ticket), needed)

    async def submit(self) -> None:
        """Submit every needed request that fits the budget and the quota."""
        while await self._submit_what_fits():
            pass

    async def _submit_what_fits(self) -> bool:
        """Fill and submit batches. Returns True if one exceeded the quota, so try smaller ones."""
        queue, api, unsent = self._queue, self._api, _UnsentBatch()
        room = _usable_quota(queue.store.closed_tickets()) - sum(t.tokens for t in self.pending)
        is_out_of_budget = False
        for key, request in self._needed():
            if queue.is_stopped():
                return False
            if queue.spending.must_learn_cost and (unsent.entries or self.pending):
                self._is_learning_cost = True
                break
            if isinstance(call := await queue.prepare(request), Failure):
                queue.store.save_failure(key, call)
                self.excluded_keys.add(key)
                continue
            tokens = expected_input_tokens(queue.backend.facts, request, call.sizes)
            room -= tokens
            if room < 0 and (unsent.entries or self.pending):
                self._is_quota_full = True
                break
            entry, cost = api.encode(key, call), queue.spending.worst_cost(call) * BATCH_PRICE_SHARE
            is_full = unsent.size + len(entry) > api.max_bytes
            if unsent.entries and (is_full or len(unsent.entries) == api.max_requests):
                if await self._submit(unsent):
                    return True
                unsent = _UnsentBatch()
            if not queue.spending.reserve(cost):
                is_out_of_budget = True
                break
            unsent.add(key, entry, cost, tokens)
        if unsent.entries and not queue.is_stopped() and await self._submit(unsent):
            return True
        if is_out_of_budget:
            queue.stop_for_budget()
        return False

    def report_pending(self) -> None:
        """Add to the queue's stop reason how many requests wait in running batches."""
        if self.pending and not self._is_stuck:
            requests = counted(sum(len(ticket.keys) for ticket in self.pending), "request")
            batches = counted(len(self.pending), "batch", "batches")
            waiting = f"Waiting for {requests} in {batches}, which can take up to 24 hours."
            if self._is_quota_full:
                waiting += " The rest are submitted as the account's queue gets room for them."
            if self._is_learning_cost:
                waiting += " To keep --max-cost, the rest are submitted once its cost is known."
            self._queue.stop_reason = f"{self._queue.stop_reason or ''} {waiting}".strip()

    def _needed(self) -> Iterator[tuple[str, Request]]:
        """The requests that may go in a batch, with their keys. Calls to tools never do."""
        for key, request in distinct_needs(self._queue.needs, self._queue.samples):
            if not request.to and key not in self.excluded_keys:
                yield key, request

    def _add_pending(self, ticket: Ticket) -> None:
        self.pending.append(ticket)
        self.excluded_keys.update(self._current_key.get(key, key) for key in ticket.keys)

    async def _submit(self, unsent: _UnsentBatch) -> bool:
        """Submit one batch. Returns True if it exceeded the quota and is worth trying again."""
        queue = self._queue
        staged = await self._retrying(partial(self._api.stage, list(unsent.entries.values())))
        if isinstance(staged, Failure):
            queue.stop(staged.message)
            return False
        keys = tuple(unsent.entries)
        ticket = Ticket(uuid.uuid4().hex, keys, time.time(), unsent.worst_usd, tokens=unsent.tokens)
        batch = await queue.retrying(partial(self._submit_once, ticket, staged))
        if not isinstance(batch, Failure):
            queue.spending.commit_batch(ticket, is_reserved=True)
            self._add_pending(ticket)
        elif batch.queue_limit is not None and (len(keys) > 1 or self.pending):
            queue.spending.commit(-unsent.worst_usd)
            return True
        else:
            queue.stop(f"A batch could not be submitted. {batch.message}")
        return False

    async def _submit_once(self, ticket: Ticket, staged: bytes) -> str | Failure:
        """Make one attempt to submit a batch, and return the batch's id or the failure.

        No batch may be submitted twice. So its ticket is stored first, and a failure can be retried
        only if the provider clearly refused the batch.
        """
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
        """Fetch a ticket's results. They are incomplete while a batch runs or cannot be fetched."""
        batches = ticket.batches or await self._find(ticket)
        is_whole = batches is not None
        outcomes: dict[str, Outcome] = {}
        for batch in batches or ():
            found = await self._download(batch, ticket)
            is_whole &= found.is_complete
            if WHOLE_BATCH in found.outcomes or not found.outcomes.keys().isdisjoint(ticket.keys):
                outcomes |= found.outcomes | _replies_in(outcomes)
        return Results(outcomes, is_whole)

    async def _download(self, batch: str, ticket: Ticket) -> Results:
        """Fetch one batch's results. A broken download is retried, and what arrived is kept."""
        outcomes: dict[str, Outcome] = {}

        async def attempt() -> Results | None:
            found = await self._api.collect(batch, len(ticket.keys))
            outcomes.update(found.outcomes if found else {})
            if found and not found.is_complete:
                raise CallError(_CUT_SHORT)
            return found

        found = await self._retrying(attempt)
        if not isinstance(found, Failure):
            return Results(outcomes, is_complete=found is not None)
        if self._stop_unless_abandoned(f"The batch {batch} could not be fetched", found):
            return Results(outcomes, is_complete=False)
        return Results({WHOLE_BATCH: _ABANDONED} | outcomes)

    async def _find(self, ticket: Ticket) -> tuple[str, ...] | None:
        """Find the batches of a ticket whose submission went unanswered. None if listing fails."""
        found = await self._retrying(partial(self._api.find, ticket))
        if not found and (wait := ticket.time + _SECONDS_TO_APPEAR - time.time()) > 0:
            await asyncio.sleep(min(wait, _SECONDS_TO_APPEAR))
            found = await self._retrying(partial(self._api.find, ticket))
        if isinstance(found, Failure):
            is_awaited = self._stop_unless_abandoned("The batches could not be listed", found)
            return None if is_awaited else ()
        self._queue.store.save_ticket(replace(ticket, batches=tuple(found)))
        return tuple(found)

    def _stop_unless_abandoned(self, problem: str, failure: Failure) -> bool:
        """Stop the queue for a batch that cannot be fetched, unless the user has abandoned it.

        Returns whether the batch is still awaited. It may be paid for, so only the user may give it
        up.
        """
        if self._queue.abandon_batches:
            return False
        self._is_stuck = True
        check = "" if failure.cause else "Check that the key is of the project that submitted it. "
        self._queue.stop(
            f"{problem} ({failure.message}). {check}If it is gone for good, pass "
            "--abandon-batches to ask again."
        )
        return True

    def _save_results(self, ticket: Ticket, results: Results, needed: dict[str, Request]) -> None:
        """Save the outcomes of a ticket's requests, and close the ticket if they are complete."""
        queue, outcomes = self._queue, results.outcomes
        batch_outcome = outcomes.get(WHOLE_BATCH)
        queue_limit = batch_outcome.queue_limit if isinstance(batch_outcome, Failure) else None
        if queue_limit is not None and len(ticket.keys) > 1:
            batch_outcome = None  # The requests are submitted again in smaller batches.
        if not results.is_complete:  # Failures wait for the complete results, to be counted once.
            outcomes, batch_outcome = _replies_in(outcomes), None
        for key in ticket.keys:
            if queue.store.find_by_key(key, needed.get(key)):
                continue
            if not self._may_resubmit:  # Asking live costs double, and has had no consent.
                self.excluded_keys.add(key)
            if outcome := outcomes.get(key) or batch_outcome:
                self._save_outcome(
                    key, outcome, needed.get(key), ticket.worst_usd / len(ticket.keys)
                )
        queue.store.flush()
        if not results.is_complete:
            queue.spending.commit_batch(ticket, is_reserved=False)
            self._add_pending(ticket)
        elif not queue.store.disk_error:  # After a disk error the results must be fetched again.
            queue.store.save_ticket(replace(ticket, closed=True, queue_limit=queue_limit))

    def _save_outcome(
        self, key: str, outcome: Outcome, request: Request | None, worst: float
    ) -> None:
        """Count one request's cost and save its outcome. A failure out of retries is rejected."""
        queue = self._queue
        if isinstance(outcome, Failure):
            outcome = outcome.or_refusal()
        queue.spending.commit(worst)
        cost = queue.spending.settle(outcome, reserved=worst, share=BATCH_PRICE_SHARE)
        if isinstance(outcome, Reply):
            queue.store.save_reply(key, outcome, cost, request)
            return
        outcome = queue.reclassify_failure(request, outcome)
        if outcome.kind == "fatal":
            queue.stop(outcome.message)
        elif not may_try_again([*queue.store.failures(key), outcome], max(queue.retries, 1)):
            outcome = replace(outcome, kind="rejected")
            self.excluded_keys.add(key)
        elif self._may_resubmit and (outcome.usage or outcome.maybe_billed):
            log.warning(f"Submitted again, though it may have been billed: {outcome.message}")
        queue.store.save_failure(key, outcome)

    async def _retrying(self, call: Callable[[], Awaitable[T]]) -> T | Failure:
        async def attempt() -> T | Failure:
            try:
                return await call()
            except CallError as error:
                if self._queue.is_stopped():
                    return replace(error.failure, kind="fatal")
                return _without_long_wait(error.failure)

        return await self._queue.retrying(attempt)


def _replies_in(outcomes: dict[str, Outcome]) -> dict[str, Outcome]:
    return {key: outcome for key, outcome in outcomes.items() if isinstance(outcome, Reply)}


def _usable_quota(closed: Iterable[Ticket]) -> float:
    """Estimate how many tokens may be in running batches, from those that did and did not fit.

    A batch within the provider's stated quota may still not fit, since the provider counts tokens
    in its own way and other programs may share the account. The estimate is then halved, and grows
    back as batches get through.
    """
    size = quota = math.inf
    for ticket in closed:
        if ticket.queue_limit is None:
            size = min(quota, 1.25 * size)
            continue
        quota = 0.9 * ticket.queue_limit or quota
        size = ticket.tokens / 2 if 0 < ticket.tokens <= quota else quota
    return size


def _without_long_wait(failure: Failure) -> Failure:
    """Make a failure fatal if the provider asks for too long a wait before the next try."""
    return (
        replace(failure, kind="fatal") if (failure.retry_after or 0) > MAX_WAIT_SECONDS else failure
    )
