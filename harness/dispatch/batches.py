"""Batch APIs: submit what is needed, exit, and collect it in a later command."""

import asyncio
import time
import uuid
from collections.abc import Awaitable, Callable, Iterable, Iterator
from functools import partial

from msgspec.structs import replace

from ..backends.failures import CallError
from ..backends.hosted.batching import WHOLE_BATCH, BatchApi
from ..backends.pricing.prices import BATCH_SHARE
from ..core import UNASKED, Failure, Outcome, Reply, Request, Sample, Ticket, counted
from .job import Job, distinct_needs
from .retries import LONGEST_WAIT, T

_SECONDS_TO_APPEAR = 10
"""How long a provider is given to list a batch whose submission went unanswered."""


class Batches:
    def __init__(self, job: Job, api: BatchApi, samples: Iterable[Sample], resubmits: bool) -> None:
        self._job, self._api, self._samples = job, api, samples
        self._resubmits = resubmits
        self.pending: list[Ticket] = []
        self.withheld: set[str] = set()
        """Not to be asked by this command: they are in a running batch, or were just rejected."""
        self._key_now: dict[str, str] = {}
        """For each key in a batch that this run needs, the key that the request has today."""

    async def collect(self) -> None:
        """Take in every finished batch that holds something this run needs."""
        tickets = self._job.store.open_tickets()
        awaited = {key for ticket in tickets for key in ticket.keys}
        needed: dict[str, Request] = {}
        for key, request in self._needed() if tickets else ():
            earlier = (one.key for one in self._job.earlier_keys(request))
            self._key_now |= dict.fromkeys(awaited.intersection([key, *earlier]), key)
            if key in awaited:
                needed[key] = request
        for ticket in tickets:
            if not self._key_now.keys().isdisjoint(ticket.keys):
                if (outcomes := await self._outcomes(ticket)) is None:
                    self._job.spending.commit(ticket.worst_usd)
                    self._hold(ticket)
                else:
                    self._take_in(ticket, outcomes, needed)

    async def submit(self) -> None:
        """Submit all that is needed and within the cap, in batches that fit the provider."""
        job, api = self._job, self._api
        entries: dict[str, bytes] = {}
        size, worst, capped = 0, 0.0, False
        for key, request in self._needed():
            if job.is_stopped():
                return
            if isinstance(call := await job.prepare(request), Failure):
                job.store.note(key, call)
                continue
            cost = job.spending.worst(call) * BATCH_SHARE
            if capped := not job.spending.reserve(cost):
                break
            entry = api.encode(key, call)
            if entries and (
                size + len(entry) > api.most_bytes or len(entries) == api.most_requests
            ):
                await self._submit(entries, worst)
                entries, size, worst = {}, 0, 0.0
            entries[key] = entry
            size, worst = size + len(entry), worst + cost
        if entries and not job.is_stopped():
            await self._submit(entries, worst)
        if capped:
            job.stop_at_cap()

    def report_pending(self) -> None:
        if self.pending:
            requests = counted(sum(len(ticket.keys) for ticket in self.pending), "request")
            batches = counted(len(self.pending), "batch", "batches")
            waiting = f"Waiting for {requests} in {batches}, which can take up to 24 hours."
            self._job.stop_reason = f"{self._job.stop_reason or ''} {waiting}".strip()

    def _needed(self) -> Iterator[tuple[str, Request]]:
        needed = distinct_needs(self._job.needs, self._samples)
        return ((key, request) for key, request in needed if key not in self.withheld)

    def _hold(self, ticket: Ticket) -> None:
        self.pending.append(ticket)
        self.withheld.update(self._key_now.get(key, key) for key in ticket.keys)

    async def _submit(self, entries: dict[str, bytes], worst: float) -> None:
        staged = await self._retrying(partial(self._api.stage, list(entries.values())))
        if isinstance(staged, Failure):
            self._job.stop(staged.message)
            return
        ticket = Ticket(uuid.uuid4().hex, tuple(entries), time.time(), worst)
        batch = await self._job.retrying(partial(self._submit_once, ticket, staged))
        if isinstance(batch, Failure):
            self._job.stop(f"A batch could not be submitted. {batch.message}")
        else:
            self._hold(ticket)

    async def _submit_once(self, ticket: Ticket, staged: bytes) -> str | Failure:
        """Stored first, and tried again only after a plain refusal, so never submitted twice."""
        store, ticket = self._job.store, replace(ticket, time=time.time())
        store.save_ticket(ticket)
        try:
            if self._job.is_stopped():
                store.save_ticket(replace(ticket, closed=True))
                return UNASKED
            batch = await self._api.submit(ticket, staged)
        except CallError as error:
            if error.status and error.status < 500 and not error.failure.maybe_billed:
                store.save_ticket(replace(ticket, closed=True))
                return _without_long_wait(error.failure)
            return Failure("fatal", f"{error} (The next command checks whether it arrived.)")
        store.save_ticket(replace(ticket, batches=(batch,)))
        return batch

    async def _outcomes(self, ticket: Ticket) -> dict[str, Outcome] | None:
        """None while the ticket's batch is running, or cannot be looked at."""
        batches = ticket.batches or await self._find(ticket)
        if batches is None:
            return None
        running = False
        outcomes: dict[str, Outcome] = {}
        for batch in batches:
            found = await self._retrying(partial(self._api.collect, batch))
            if isinstance(found, Failure):
                running |= self._wait_on(f"The batch {batch} could not be fetched", found)
            elif found is None:
                running = True
            elif WHOLE_BATCH in found or not found.keys().isdisjoint(ticket.keys):
                outcomes |= {
                    k: o for k, o in found.items() if not isinstance(outcomes.get(k), Reply)
                }
        return None if running else outcomes

    async def _find(self, ticket: Ticket) -> tuple[str, ...] | None:
        found = await self._retrying(partial(self._api.find, ticket))
        if not found and (wait := ticket.time + _SECONDS_TO_APPEAR - time.time()) > 0:
            await asyncio.sleep(min(wait, _SECONDS_TO_APPEAR))
            found = await self._retrying(partial(self._api.find, ticket))
        if isinstance(found, Failure):
            return None if self._wait_on("The batches could not be listed", found) else ()
        self._job.store.save_ticket(replace(ticket, batches=tuple(found)))
        return tuple(found)

    def _wait_on(self, problem: str, failure: Failure) -> bool:
        """Stop for a batch that cannot be fetched, and return whether it is still awaited.

        It may be paid for, so only the user may give it up.
        """
        if not self._job.abandon_batches:
            self._job.stop(
                f"{problem} ({failure.message}). Check that the key is of the project that "
                "submitted it. If it is gone for good, pass --abandon-batches to ask again."
            )
        return not self._job.abandon_batches

    def _take_in(
        self, ticket: Ticket, outcomes: dict[str, Outcome], needed: dict[str, Request]
    ) -> None:
        job = self._job
        for key in ticket.keys:
            outcome = outcomes.get(key) or outcomes.get(WHOLE_BATCH)
            if job.store.recall(key, needed.get(key)):
                continue
            if not self._resubmits:  # Asking live costs double, and has had no consent.
                self.withheld.add(key)
            if outcome is None:
                continue
            if isinstance(outcome, Failure):
                outcome = outcome.or_refusal()
            cost = job.spending.settle(outcome, reserved=0, share=BATCH_SHARE)
            if isinstance(outcome, Reply):
                job.store.keep(key, outcome, cost, needed.get(key))
                continue
            job.store.note(key, outcome)
            if outcome.kind == "fatal":
                job.stop(outcome.message)
            elif outcome.kind == "rejected":
                self.withheld.add(key)
        job.store.flush()
        if not job.store.trouble:  # Or else the results are fetched again once there is room.
            job.store.save_ticket(replace(ticket, closed=True))

    async def _retrying(self, call: Callable[[], Awaitable[T]]) -> T | Failure:
        async def attempt() -> T | Failure:
            try:
                return await call()
            except CallError as error:
                hopeless = self._job.is_stopped()
                if hopeless:
                    return replace(error.failure, kind="fatal")
                return _without_long_wait(error.failure)

        return await self._job.retrying(attempt)


def _without_long_wait(failure: Failure) -> Failure:
    return replace(failure, kind="fatal") if (failure.retry_after or 0) > LONGEST_WAIT else failure
