"""The signs, in how calls end, that going on would only waste money or time."""

import re
from collections import Counter
from collections.abc import Callable

from ..core import Failure, Reply
from .retries import LONGEST_WAIT

_EQUAL_REJECTIONS = 4
_OF_THE_SETUP = re.compile(
    r"HTTP 4(?:00|22): (?!.*(?:image(?!_url)|photo|too l(?:arge|ong)))", re.I
)
_TIMEOUTS, _AMONG_CALLS = 12, 16
"""Calls are taken in the order that they left, since those that time out end last."""


class Alarms:
    """Its methods return the reason to stop the run, or None."""

    def __init__(self, was_rejected: Callable[[str], bool]) -> None:
        self._was_rejected = was_rejected
        self._rejections: Counter[str] = Counter()
        self._timed_out: set[int] = set()
        self.replies = 0

    def on_reply(self, reply: Reply, cap: int) -> str | None:
        """A server may ignore the cap. Some leave thinking out of it, or count loosely."""
        self.replies += 1
        written = reply.usage.output - reply.usage.reasoning if reply.usage else 0
        if written <= 1.1 * cap + 8:
            return None
        return (
            f"The server wrote {written:,} tokens under a cap of {cap:,}, so it ignores the "
            "cap, and no cost could be bounded. Pass --max-cost or, with openai:, --option "
            "cap=max_tokens."
        )

    def on_failure(
        self, key: str, failure: Failure, number: int, is_second_try: bool
    ) -> str | None:
        """`number` is the call's place among those that have left."""
        wait = failure.retry_after or 0
        if failure.kind == "fatal":
            return failure.message
        if failure.kind == "transient" and wait > LONGEST_WAIT:
            return f"The provider asks for a wait of {wait:,.0f} s. {failure.message}"
        if (
            failure.kind == "rejected"
            and not is_second_try
            and self._rejects_everything(key, failure)
        ):
            cause = failure.message.rstrip(".")
            return f"Every request is rejected alike. {cause}. Check the model and the flags."
        if failure.cause == "timeout" and self._timeouts_are_the_rule(number):
            return f"Most calls time out, and each may be billed. {failure.message}"
        return None

    def _rejects_everything(self, key: str, failure: Failure) -> bool:
        """Whether several new requests have met one rejection, and none has been answered."""
        if self.replies or not _OF_THE_SETUP.match(failure.message):
            return False
        if self._was_rejected(key):  # Or else these would stop every later command.
            return False
        cause = re.sub(r"\S*\d\S*", "", failure.message)
        self._rejections[cause] += 1
        return self._rejections[cause] >= _EQUAL_REJECTIONS

    def _timeouts_are_the_rule(self, number: int) -> bool:
        self._timed_out.add(number)
        return sum(number - back in self._timed_out for back in range(_AMONG_CALLS)) >= _TIMEOUTS
