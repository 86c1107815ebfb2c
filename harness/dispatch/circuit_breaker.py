"""Stop a run when the outcomes of its calls show that going on would waste money or time."""

import re
from collections import Counter
from collections.abc import Callable
from typing import NamedTuple

from ..core import Failure, Reply
from .retries import MAX_WAIT_SECONDS

_MAX_EQUAL_REJECTIONS = 4
"""This many equal rejections, before any reply, mean that every request would be rejected."""
_MAX_EQUAL_PHOTO_REJECTIONS = 24
"""More are needed if they blame a photo: it may be one bad photo, or a model that takes none."""
_BAD_REQUEST = re.compile(r"HTTP 4(?:00|22): ")
_BLAMES_PHOTO = re.compile(r"image(?!_url)|photo|too l(?:arge|ong)", re.I)
_MAX_TIMEOUTS, _TIMEOUT_WINDOW = 12, 16
"""A run stops once 12 of 16 consecutive calls have timed out.

Calls are numbered in the order that they were sent, since those that time out end last.
"""


class _PendingStop(NamedTuple):
    """A stop for repeated rejections, which is called off if a call in flight is answered.

    A rejection comes back sooner than a reply, so the first outcomes are no fair sample.
    """

    cause: str
    calls_in_flight: frozenset[int]


class CircuitBreaker:
    """Watches one queue's outcomes. `on_reply` and `on_failure` may give a reason to stop."""

    def __init__(self, model: str, was_rejected: Callable[[str], bool]) -> None:
        self._model, self._was_rejected = model, was_rejected
        self._rejections: Counter[str] = Counter()
        self._in_flight: set[int] = set()
        self._pending_stop: _PendingStop | None = None
        self._timed_out: set[int] = set()
        self._calls = self.replies = 0
        self.silent_failures = 0
        """How many requests in a row have used up their retries while no reply arrived."""

    def next_call_number(self) -> int:
        """Number a call as it is sent."""
        self._in_flight.add(self._calls)
        self._calls += 1
        return self._calls - 1

    def on_call_ended(self, number: int) -> None:
        self._in_flight.remove(number)

    def on_reply(self, reply: Reply, max_tokens: int) -> str | None:
        """Count a reply, and give a reason to stop if the server ignored the token limit.

        Thinking and a small excess are allowed for, since servers count tokens differently.
        """
        self.replies += 1
        written = reply.usage.output - reply.usage.reasoning if reply.usage else 0
        if written <= 1.1 * max_tokens + 8:
            return None
        return (
            f"The server wrote {written:,} tokens under a limit of {max_tokens:,}, so it "
            "ignores the limit, and no cost could be bounded. Pass --max-cost or, with openai:, "
            "--option cap=max_tokens."
        )

    def on_failure(
        self, key: str, failure: Failure, number: int, is_second_try: bool
    ) -> str | None:
        """Give a reason to stop if the failure is fatal, or part of a pattern that will go on.

        `number` counts the queue's calls in the order that they were sent.
        """
        wait = failure.retry_after or 0
        if failure.kind == "fatal":
            return failure.message
        if failure.kind == "transient" and wait > MAX_WAIT_SECONDS:
            return f"The provider asks for a wait of {wait:,.0f} s. {failure.message}"
        if failure.kind == "rejected" and not is_second_try:
            self._count_rejection(key, failure)
        if cause := self._cause_of_every_rejection():
            advice = "Check the model and the flags."
            return f"Every request to {self._model} is rejected alike. {cause}. {advice}"
        if failure.cause == "timeout" and self._most_calls_time_out(number):
            return f"Most calls time out, and each may be billed. {failure.message}"
        return None

    def _count_rejection(self, key: str, failure: Failure) -> None:
        """Count a rejection, and make a stop pending once enough of them have the same cause."""
        if self.replies or self._pending_stop or not _BAD_REQUEST.match(failure.message):
            return
        if self._was_rejected(key):  # Known rejections must not stop every later command.
            return
        without_numbers = re.sub(r"\S*\d\S*", "", failure.message)
        self._rejections[without_numbers] += 1
        most = _MAX_EQUAL_REJECTIONS
        if _BLAMES_PHOTO.search(failure.message):
            most = _MAX_EQUAL_PHOTO_REJECTIONS
        if self._rejections[without_numbers] >= most:
            self._pending_stop = _PendingStop(
                failure.message.rstrip("."), frozenset(self._in_flight)
            )

    def _cause_of_every_rejection(self) -> str | None:
        """The pending stop's cause, once its calls in flight have all ended with no reply."""
        if self.replies or not self._pending_stop:
            return None
        if self._pending_stop.calls_in_flight & self._in_flight:
            return None
        return self._pending_stop.cause

    def _most_calls_time_out(self, number: int) -> bool:
        """Record that a call timed out, and return whether most calls just before it did too."""
        self._timed_out.add(number)
        return (
            sum(number - back in self._timed_out for back in range(_TIMEOUT_WINDOW))
            >= _MAX_TIMEOUTS
        )
