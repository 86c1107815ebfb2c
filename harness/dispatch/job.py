"""What live calls and batches both work with."""

import asyncio
import math
import os
import re
import time
from collections.abc import Awaitable, Callable, Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from typing import NamedTuple

from msgspec.structs import replace

from ..backends.backend import Backend, Call
from ..core import (
    TOOL_FAILED,
    EncodedPhoto,
    Failure,
    PhotoRef,
    Reply,
    Request,
    Sample,
    dollars,
    in_daemon_thread,
)
from ..images.library import PhotoLibrary
from ..images.sources import PhotoError
from ..tools.tool import Tool, bad_call
from .prefixes import SharedOpenings
from .retries import T, with_retries
from .spending import Spending
from .store import EarlierKey, Store, unsaved

_RECENT_PHOTOS = 16
_QUICK_SECONDS = 0.0005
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


def _photo_threads() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(min(8, os.cpu_count() or 1))


@dataclass
class Job:
    """One command's asking: its backend, store and spending, and why it stopped if it has."""

    backend: Backend
    photos: PhotoLibrary
    store: Store
    spending: Spending
    needs: Needs
    earlier_keys: Callable[[Request], Iterable[EarlierKey]]
    openings: SharedOpenings
    concurrency: int
    retries: int
    on_progress: Callable[[Progress], None]
    stated_limits: dict[str, int]
    """The user's limits a minute, by unit."""
    tool_timeout: float
    most_turns: int = 1
    higher_cap: int | None = None
    """The `max_tokens` of the requests that are second tries of a reply that was cut off."""
    tools: Mapping[str, Tool] = field(default_factory=dict)
    abandon_batches: bool = False
    thinks: bool = False
    stop_reason: str | None = None
    error: Exception | None = None
    in_flight: int = 0
    photo_threads: ThreadPoolExecutor = field(default_factory=_photo_threads)
    stopping: asyncio.Event = field(default_factory=asyncio.Event)
    _seconds_a_photo: float = math.inf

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
        """Ready the photos."""
        try:
            return Call(request, {image: await self._prepared(image) for image in request.images})
        except PhotoError as error:
            return Failure("rejected", str(error))

    def weigh_failure(self, request: Request | None, failure: Failure) -> Failure:
        """Treat a second try's rejected token cap as one sample's failure, not as a fatal one."""
        is_for_the_cap = failure.is_bad_request and _NAMES_THE_CAP.search(failure.message)
        if is_for_the_cap and request and request.is_second_try(self.higher_cap):
            return replace(failure, kind="rejected")
        return failure

    async def run_tool(self, key: str, request: Request) -> Reply:
        """One at a time, in a thread: a user's function may be slow or not thread-safe."""
        tool = self.tools[str(request.to).partition("@")[0]]
        async with self._tool_turn:
            running = asyncio.wrap_future(in_daemon_thread(tool.run, request.messages[0].text))
            try:
                result = await asyncio.wait_for(running, self.tool_timeout)
            except TimeoutError:
                late = f"{tool.spec.name} gave no result in {self.tool_timeout:g} s (--timeout)."
                result = bad_call(late, TOOL_FAILED)
        self.store.keep(key, result, 0.0, request)
        return result

    @cached_property
    def _tool_turn(self) -> asyncio.Lock:
        return asyncio.Lock()

    async def retrying(self, attempt: Callable[[], Awaitable[T | Failure]]) -> T | Failure:
        return await with_retries(attempt, self.retries, self.sleep)

    @cached_property
    def _prepared(self) -> Callable[[PhotoRef], asyncio.Future[EncodedPhoto]]:
        """Neighbouring questions about one photo share its preparation."""
        return lru_cache(_RECENT_PHOTOS)(self._begin_preparing)

    def _begin_preparing(self, image: PhotoRef) -> asyncio.Future[EncodedPhoto]:
        """In a thread, unless the photos are so small that handing them over would take longer."""
        loop = asyncio.get_running_loop()
        if self._seconds_a_photo > _QUICK_SECONDS:
            return loop.run_in_executor(self.photo_threads, self._timed_preparing, image)
        prepared = loop.create_future()
        prepared.set_result(self._timed_preparing(image))
        return prepared

    def _timed_preparing(self, image: PhotoRef) -> EncodedPhoto:
        started = time.thread_time()
        photo = self.photos.prepare(image, self.backend.identity.images)
        self._seconds_a_photo = time.thread_time() - started
        return photo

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
