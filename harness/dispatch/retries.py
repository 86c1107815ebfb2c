"""Whether to buy a request again, live or in a batch.

A reply is never tried again for what it says: that would bias scores.
"""

from collections.abc import Awaitable, Callable, Sequence
from typing import TypeVar

from ..core import Failure

T = TypeVar("T")

MAX_WAIT_SECONDS = 900
"""If a provider asks for a wait of more seconds than this, the run stops and can be resumed."""

_MAX_BILLED, _MAX_TIMED_OUT, _MAX_MAYBE_BILLED = 3, 4, 8
"""The most tries of one request that were billed, timed out, or may have been billed.

Each limit also counts the tries of the kinds before it.
"""


def may_try_again(failures: Sequence[Failure], retries: int) -> bool:
    """Whether a request that has failed in these ways gets another try.

    The likelier it is that the tries were paid for, the fewer there are.
    """
    billed = timed_out = maybe_billed = 0
    for failure in failures:
        is_billed = bool(failure.usage) or failure.cause == "no answer"
        billed += is_billed
        timed_out += is_billed or failure.cause == "timeout"
        maybe_billed += is_billed or failure.maybe_billed
    return (
        failures[-1].kind == "transient"
        and len(failures) <= retries
        and billed < _MAX_BILLED
        and timed_out < _MAX_TIMED_OUT
        and maybe_billed < _MAX_MAYBE_BILLED
    )


async def with_retries(
    attempt: Callable[[], Awaitable[T | Failure]],
    retries: int,
    sleep: Callable[[float], Awaitable[None]],
) -> T | Failure:
    """Try until there is no failure or no try left, and give the last outcome.

    The waits between tries grow, and are jittered.
    """
    first = await attempt()
    if not isinstance(first, Failure):  # Setting tenacity up costs more than the rest of a call.
        return first
    import tenacity

    failures: list[Failure] = []
    backoff = tenacity.wait_random_exponential(multiplier=0.25, max=8)

    async def next_attempt() -> T | Failure:
        outcome = await attempt() if failures else first
        if isinstance(outcome, Failure):
            failures.append(outcome)
        return outcome

    retrying = tenacity.AsyncRetrying(
        retry=tenacity.retry_if_result(
            lambda outcome: isinstance(outcome, Failure) and may_try_again(failures, retries)
        ),
        wait=lambda state: (failures[-1].retry_after or 0) + backoff(state),
        sleep=sleep,
    )
    last: T | Failure = await retrying(next_attempt)
    return last
