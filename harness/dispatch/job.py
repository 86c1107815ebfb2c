"""One run's part in a command's asking, which live calls and batches both work with."""

import asyncio
import re
from collections.abc import Awaitable, Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import NamedTuple

from msgspec.structs import replace

from ..backends.backend import Backend, Call
from ..core import (
    TOOL_FAILED,
    Failure,
    Reply,
    Request,
    Sample,
    dollars,
    in_daemon_thread,
)
from ..images.library import PhotoLibrary
from ..images.sources import PhotoError
from ..tools.tool import Tool, bad_call
from .encoding import PhotoEncoder
from .prefixes import SharedOpenings
from .retries import T, with_retries
from .spending import Spending
from .store import EarlierKey, Store, unsaved

_NAMES_THE_CAP = re.compile(r"max\w*tokens", re.IGNORECASE)

Needs = Callable[[Sample], dict[str, Request]]
"""The requests, by key, that a sample needs next and the store cannot answer."""


def distinct_needs(needs: Needs, samples: Iterable[Sample]) -> Iterator[tuple[str, Request]]:
    """Each request once, though several samples make it. Only a part of each key is kept."""
    seen: set[int] = set()
    for sample in samples:
        for key, request in needs(sample).items():
            if (mark := int(key[:22], 16)) not in seen:
                seen.add(mark)
                yield key, request


class Progress(NamedTuple):
    """Samples finished, of those that had to be asked, and US dollars spent if that is known."""

    done: int
    total: int
    cost_usd: float | None


OnProgress = Callable[[Progress], None]


@dataclass(eq=False)
class Job:
    """The samples that one run has to ask about, with its backend, store and spending."""

    samples: Sequence[Sample]
    backend: Backend
    photos: PhotoLibrary
    store: Store
    spending: Spending
    needs: Needs
    earlier_keys: Callable[[Request], Iterable[EarlierKey]]
    openings: SharedOpenings
    concurrency: int
    retries: int
    stated_limits: dict[str, int]
    """The user's limits a minute, by unit."""
    tool_timeout: float
    batch: bool
    """Its requests go through the provider's batch API."""
    specimen_of: Callable[[Sample], str] = lambda sample: sample.id
    """What a sample shows. Jobs that are asked together advance over the same specimens."""
    request_family: str = ""
    """Jobs that share this make the same requests, except perhaps for their `max_tokens`."""
    max_tokens: int = 0
    most_turns: int = 1
    higher_cap: int | None = None
    """The `max_tokens` of the requests that are second tries of a reply that was cut off."""
    tools: Mapping[str, Tool] = field(default_factory=dict)
    abandon_batches: bool = False
    thinks: bool = False
    stop_reason: str | None = None
    error: Exception | None = None
    in_flight: int = 0
    encoder: PhotoEncoder = field(default_factory=PhotoEncoder)
    """Jobs that are asked together share one."""
    tool_turn: asyncio.Lock = field(default_factory=asyncio.Lock)
    """Held while a tool runs. Jobs that are asked together share one."""
    stopping: asyncio.Event = field(default_factory=asyncio.Event)

    def stop(self, reason: str) -> None:
        """Send nothing more. Calls in flight are paid for, so they may land."""
        self.stop_reason = self.stop_reason or reason
        self.stopping.set()

    @cached_property
    def stopping_on_error(self) -> AbstractContextManager[None]:
        """Makes an unexpected error a stop, to be raised once the calls in flight are saved."""
        return _StoppingOnError(self)

    def stop_at_cap(self) -> None:
        reason = f"One more request could pass --max-cost ${self.spending.cap:g}"
        if self.spending.unconfirmed_calls:
            reason += ", counting the worst case of calls that went unanswered"
        if dearest := self.spending.dearest_overrun:
            reason += f", since this model's replies have cost up to {dollars(dearest)}"
        self.stop(f"{reason}.")

    def is_stopped(self) -> bool:
        if trouble := self.store.trouble:
            self.stop(unsaved(trouble))
        return self.stop_reason is not None

    async def prepare(self, request: Request) -> Call | Failure:
        """The request with its photos encoded, or the failure of a photo that cannot be."""
        try:
            encode = partial(self.encoder.encoded, self.photos, self.backend.identity.images)
            return Call(request, {image: await encode(image) for image in request.images})
        except PhotoError as error:
            return Failure("rejected", str(error))

    async def worst_cost(self, sample: Sample, but_for: Collection[str] = ()) -> float:
        """The most that a sample's next requests can cost, leaving out those with these keys."""
        needed = (request for key, request in self.needs(sample).items() if key not in but_for)
        calls = [await self.prepare(request) for request in needed]
        return sum(self.spending.worst(call) for call in calls if not isinstance(call, Failure))

    def weigh_failure(self, request: Request | None, failure: Failure) -> Failure:
        """Treat a second try's rejected token cap as one sample's failure, not as a fatal one."""
        is_for_the_cap = failure.is_bad_request and _NAMES_THE_CAP.search(failure.message)
        if is_for_the_cap and request and request.is_second_try(self.higher_cap):
            return replace(failure, kind="rejected")
        return failure

    async def run_tool(self, key: str, request: Request) -> Reply:
        """One at a time, in a thread: a user's function may be slow or not thread-safe."""
        tool = self.tools[str(request.to).partition("@")[0]]
        async with self.tool_turn:
            running = asyncio.wrap_future(in_daemon_thread(tool.run, request.messages[0].text))
            try:
                result = await asyncio.wait_for(running, self.tool_timeout)
            except TimeoutError:
                late = f"{tool.spec.name} gave no result in {self.tool_timeout:g} s (--timeout)."
                result = bad_call(late, TOOL_FAILED)
        self.store.keep(key, result, 0.0, request)
        return result

    async def retrying(self, attempt: Callable[[], Awaitable[T | Failure]]) -> T | Failure:
        return await with_retries(attempt, self.retries, self.sleep)

    async def sleep(self, seconds: float) -> None:
        """Wait so long, or until the job stops."""
        with suppress(TimeoutError):
            await asyncio.wait_for(self.stopping.wait(), seconds)


class _StoppingOnError(AbstractContextManager[None]):
    def __init__(self, job: Job) -> None:
        self._job = job

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: object, error: BaseException | None, trace: object) -> bool:
        if not isinstance(error, Exception):
            return False
        self._job.error = self._job.error or error
        self._job.stop(f"{type(error).__name__}: {error}")
        return True
