"""What one run has to ask one backend. Live calls and batches both work from this."""

import asyncio
import re
from collections.abc import Awaitable, Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass, field
from functools import cached_property, partial

from msgspec.structs import replace

from ..backends.backend import DEFAULT_TIMEOUT, Backend, Call
from ..backends.pricing.model_facts import ModelFacts
from ..core import TOOL_FAILED, Failure, Params, Reply, Request, Sample, dollars, in_daemon_thread
from ..images.library import PhotoLibrary
from ..images.sources import PhotoError
from ..tools.tool import Tool, bad_call
from .circuit_breaker import CircuitBreaker
from .encoding import PhotoEncoder
from .prefixes import SharedPrefixes
from .retries import T, with_retries
from .spending import Spending
from .store import Store, disk_error_message

_MENTIONS_MAX_TOKENS = re.compile(r"max\w*tokens", re.IGNORECASE)

Needs = Callable[[Sample], dict[str, Request]]
"""Gives the requests, by key, that a sample needs next and that have no stored reply."""


def distinct_needs(needs: Needs, samples: Iterable[Sample]) -> Iterator[tuple[str, Request]]:
    """Yield each request that the samples need once, even if several samples make it."""
    seen: set[int] = set()
    for sample in samples:
        for key, request in needs(sample).items():
            short_key = int(key[:22], 16)  # Whole keys would take far more memory.
            if short_key not in seen:
                seen.add(short_key)
                yield key, request


@dataclass(eq=False, kw_only=True)
class BackendQueue:
    """The requests that one run has to send to one backend, with their store and their spending.

    An ordinary run has one queue. A user's strategy has one for each backend that it asks.
    """

    backend: Backend
    connection_key: str
    """Queues that have the same connection key share one open backend."""
    params: Params
    photos: PhotoLibrary
    store: Store
    spending: Spending
    concurrency: int
    """The most calls in flight."""
    adapts: bool
    """True if fewer calls are in flight until the server has shown that it keeps up."""
    retries: int
    rate_limits: dict[str, int]
    """The user's limits per minute, by unit."""
    user_timeout: float | None
    batch: bool
    """True if the requests go through the provider's batch API."""
    abandon_batches: bool
    only_collects: bool
    """True if earlier batches are collected, but nothing new may be bought."""
    questions_key: str
    """Queues that have the same key make the same requests, except perhaps for `max_tokens`."""
    specimen_of: Callable[[Sample], str]
    samples: Sequence[Sample] = ()
    """The samples that the next `Sender.send` asks about."""
    needs: Needs = lambda sample: {}
    prefixes: SharedPrefixes = field(default_factory=lambda: SharedPrefixes((), ModelFacts(), 1))
    most_turns: int = 1
    """The most turns that one sample's dialogue can take."""
    tools: Mapping[str, Tool] = field(default_factory=dict)
    is_used: bool = False
    """True once the queue has been passed to `Sender.send`."""
    done: int = 0
    """How many samples the live calls have finished, with an answer or a failure."""
    in_flight: int = 0
    stop_reason: str | None = None
    is_out_of_money: bool = False
    error: Exception | None = None
    """The first unexpected error. `Sender.send` raises it once the calls in flight are saved."""
    stopping: asyncio.Event = field(default_factory=asyncio.Event)
    encoder: PhotoEncoder = field(init=False)
    tool_lock: asyncio.Lock = field(init=False)
    """The Sender gives all its queues one encoder, and one lock to hold while a tool runs."""

    def __post_init__(self) -> None:
        self.breaker = CircuitBreaker(self.backend.identity.model, self.store.was_rejected)
        # The Sender may replace `backend` by an open one that was made for another photo size.
        self._recipe = self.backend.identity.images

    @property
    def first_concurrency(self) -> int:
        """How many calls are in flight before any reply."""
        return self.backend.limits.concurrency if self.adapts else self.concurrency

    def fill(
        self, samples: Sequence[Sample], requests: Mapping[str, Mapping[str, Request]]
    ) -> None:
        """Set the next samples and their requests, which are given by sample id and then by key."""

        def needs(sample: Sample) -> dict[str, Request]:
            wanted = requests[sample.id].items()
            return {key: request for key, request in wanted if not self.store.find(request, key)}

        self.samples, self.needs = samples, needs

    def stop(self, reason: str) -> None:
        """Send nothing more. Calls in flight are paid for, so their replies are still saved."""
        self.stop_reason = self.stop_reason or reason
        self.stopping.set()

    @cached_property
    def stopping_on_error(self) -> AbstractContextManager[None]:
        """A context in which an unexpected error stops the queue, and is kept in `error`."""
        return _StoppingOnError(self)

    def stop_for_budget(self) -> None:
        """Stop because the budget has no room for another request."""
        reason = f"One more request could pass --max-cost ${self.spending.max_cost:g}"
        if self.spending.unconfirmed_calls:
            reason += ", counting the worst case of calls that went unanswered"
        if highest_cost := self.spending.highest_overrun:
            reason += f", since this model's replies have cost up to {dollars(highest_cost)}"
        if self.spending.is_budget_untouched:
            reason += ", though nothing is spent yet. Raise --max-cost, or lower --max-tokens"
        self.is_out_of_money = True
        self.stop(f"{reason}.")

    def is_stopped(self) -> bool:
        """True if the queue has stopped. A failed disk stops it now."""
        if error := self.store.disk_error:
            self.stop(disk_error_message(error))
        return self.stop_reason is not None

    async def prepare(self, request: Request) -> Call | Failure:
        """Encode a request's photos. Gives a Failure if a photo cannot be encoded."""
        try:
            encode = partial(self.encoder.encoded, self.photos, self._recipe)
            return Call(request, {image: await encode(image) for image in request.images})
        except PhotoError as error:
            return Failure("rejected", str(error))

    async def worst_cost(self, sample: Sample, excluded_keys: Collection[str] = ()) -> float:
        """The most that a sample's next requests can cost, without those in `excluded_keys`."""
        needed = (
            request for key, request in self.needs(sample).items() if key not in excluded_keys
        )
        calls = [await self.prepare(request) for request in needed]
        return sum(
            self.spending.worst_cost(call) for call in calls if not isinstance(call, Failure)
        )

    def reclassify_failure(self, request: Request | None, failure: Failure) -> Failure:
        """Make a failure non-fatal if the provider only refused a second try's token limit.

        That fails one sample. The run's other requests have a lower limit, and can go on.
        """
        blames_limit = failure.is_bad_request and _MENTIONS_MAX_TOKENS.search(failure.message)
        if blames_limit and request and request.is_second_try(self.store.second_try_max_tokens):
            return replace(failure, kind="rejected")
        return failure

    async def run_tool(self, key: str, request: Request) -> Reply:
        """Run the tool that a request calls, and save the result.

        Tools run one at a time in a thread, since a user's function may be slow or not thread-safe.
        """
        tool = self.tools[str(request.to).partition("@")[0]]
        seconds = self.user_timeout or DEFAULT_TIMEOUT
        async with self.tool_lock:
            running = asyncio.wrap_future(in_daemon_thread(tool.run, request.messages[0].text))
            try:
                result = await asyncio.wait_for(running, seconds)
            except TimeoutError:
                problem = f"{tool.spec.name} gave no result in {seconds:g} s (--timeout)."
                result = bad_call(problem, TOOL_FAILED)
        self.store.save_reply(key, result, 0.0, request)
        return result

    async def retrying(self, attempt: Callable[[], Awaitable[T | Failure]]) -> T | Failure:
        return await with_retries(attempt, self.retries, self.sleep)

    async def sleep(self, seconds: float) -> None:
        """Wait for these seconds, or until the queue stops."""
        with suppress(TimeoutError):
            await asyncio.wait_for(self.stopping.wait(), seconds)


class _StoppingOnError(AbstractContextManager[None]):
    def __init__(self, queue: BackendQueue) -> None:
        self._queue = queue

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: object, error: BaseException | None, trace: object) -> bool:
        if not isinstance(error, Exception):
            return False
        self._queue.error = self._queue.error or error
        self._queue.stop(f"{type(error).__name__}: {error}")
        return True
