"""The one layer of retries. A reply is never retried for what it says: that would bias scores."""

from collections.abc import Awaitable, Callable
from typing import TypeVar

import tenacity

from ..core import Failure

T = TypeVar("T")

LONGEST_WAIT = 900
"""Seconds. A provider that asks for more is better come back to than waited for."""

_RETRIES_WHEN_BILLED = 2
_backoff = tenacity.wait_random_exponential(multiplier=0.25, max=8)


async def with_retries(
    attempt: Callable[[], Awaitable[T | Failure]],
    retries: int,
    sleep: Callable[[float], Awaitable[None]],
) -> T | Failure:
    first = [await attempt()]
    if not _is_transient(first[0]):  # Most calls, which need not wait for tenacity to set up.
        return first[0]

    async def next_attempt() -> T | Failure:
        return first.pop() if first else await attempt()

    retrying = tenacity.AsyncRetrying(
        retry=tenacity.retry_if_result(_is_transient),
        stop=lambda state: state.attempt_number > _allowed(_last_outcome(state), retries),
        wait=lambda state: (_last_outcome(state).retry_after or 0) + _backoff(state),
        sleep=sleep,
        retry_error_callback=_last_outcome,
    )
    outcome: T | Failure = await retrying(next_attempt)
    return outcome


def _is_transient(outcome: object) -> bool:
    return isinstance(outcome, Failure) and outcome.kind == "transient"


def _allowed(failure: Failure, retries: int) -> int:
    return min(retries, _RETRIES_WHEN_BILLED) if failure.usage else retries


def _last_outcome(state: tenacity.RetryCallState) -> Failure:
    assert state.outcome is not None
    failure: Failure = state.outcome.result()
    return failure
