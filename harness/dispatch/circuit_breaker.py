"""Stop a run when the outcomes of its calls show that going on would waste money or time."""

import re
from collections import Counter
from collections.abc import Callable

from ..core import Failure, Reply
from .retries import MAX_WAIT_SECONDS

_MAX_EQUAL_REJECTIONS = 4
"""This many equal rejections, before any reply, mean that every request would be rejected."""
_SETUP_ERROR = re.compile(r"HTTP 4(?:00|22): (?!.*(?:image(?!_url)|photo|too l(?:arge|ong)))", re.I)
"""Matches a rejection that blames the model or the flags, and not one photo or its size."""
_MAX_TIMEOUTS, _TIMEOUT_WINDOW = 12, 16
"""A run stops once 12 of 16 consecutive calls have timed out.

Calls are numbered in the order that they were sent, since those that time out end last.
"""


class CircuitBreaker:
    """Watches one queue's outcomes. `on_reply` and `on_failure` may give a reason to stop."""

    def __init__(self, was_rejected: Callable[[str], bool]) -> None:
        self._was_rejected = was_rejected
        self._rejections: Counter[str] = Counter()
        self._timed_out: set[int] = set()
        self._calls = self.replies = 0
        self.silent_failures = 0
        """How many requests in a row have used up their retries while no reply arrived."""
        self.reason_unless_answered: str | None = None
        """A reason to stop that holds only if none of the calls in flight brings a reply.

        Rejections come back sooner than replies, so the first outcomes are no fair sample.
        """

    def next_call_number(self) -> int:
        """Number a call as it is sent."""
        self._calls += 1
        return self._calls - 1

    def on_reply(self, reply: Reply, max_tokens: int) -> str | None:
        """Count a reply, and give a reason to stop if the server ignored the token limit.

        Thinking and a small excess are allowed for, since servers count tokens differently.
        """
        self.replies += 1
        self.reason_unless_answered = None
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
        if (
            failure.kind == "rejected"
            and not is_second_try
            and self._rejects_everything(key, failure)
        ):
            cause = failure.message.rstrip(".")
            self.reason_unless_answered = (
                f"Every request is rejected alike. {cause}. Check the model and the flags."
            )
        if failure.cause == "timeout" and self._most_calls_time_out(number):
            return f"Most calls time out, and each may be billed. {failure.message}"
        return None

    def _rejects_everything(self, key: str, failure: Failure) -> bool:
        """True if several new requests were rejected for one cause, and none was answered."""
        if self.replies or not _SETUP_ERROR.match(failure.message):
            return False
        if self._was_rejected(key):  # Known rejections must not stop every later command.
            return False
        cause = re.sub(r"\S*\d\S*", "", failure.message)
        self._rejections[cause] += 1
        return self._rejections[cause] >= _MAX_EQUAL_REJECTIONS

    def _most_calls_time_out(self, number: int) -> bool:
        """Record that a call timed out, and return whether most calls just before it did too."""
        self._timed_out.add(number)
        return (
            sum(number - back in self._timed_out for back in range(_TIMEOUT_WINDOW))
            >= _MAX_TIMEOUTS
        )
