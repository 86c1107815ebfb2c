"""The one extension of Backend: a provider's Batch API."""

from collections.abc import AsyncIterator, Callable, Sequence
from typing import Any, NamedTuple, Protocol, runtime_checkable

from ...core import Failure, Outcome, Ticket
from ..backend import Call
from ..failures import CallError, no_answer
from .bodies import decoded

CLOCK_SKEW = 900
"""Seconds by which this machine's clock may differ from the provider's."""

WHOLE_BATCH = ""
"""The key under which `collect` gives the Failure of each request that has no outcome."""
_GARBLED = Failure("transient", "its result was garbled", maybe_billed=True, cause="no answer")


class Results(NamedTuple):
    """A batch's outcomes by key, as far as they could be downloaded."""

    outcomes: dict[str, Outcome]
    is_whole: bool = True


class BatchApi(Protocol):
    """A provider's Batch API. Every method makes one attempt, and raises CallError if it fails."""

    most_bytes: int
    most_requests: int

    def encode(self, key: str, call: Call) -> bytes: ...

    async def stage(self, entries: Sequence[bytes]) -> bytes:
        """Do what is safe to repeat, such as an upload. Returns what `submit` takes."""

    async def submit(self, ticket: Ticket, staged: bytes) -> str:
        """Start the paid work, and return the provider's id for it."""

    async def find(self, ticket: Ticket) -> list[str]:
        """The batches that might be this ticket's, when no answer to `submit` was heard."""

    async def collect(self, batch: str, size: int) -> Results | None:
        """What came of a batch of so many requests, or None while it is still running."""


@runtime_checkable
class Batching(Protocol):
    """A Backend that also offers a Batch API."""

    def batches(self) -> BatchApi: ...


def read_results(
    content: bytes, read: Callable[[dict[str, Any]], Outcome]
) -> tuple[dict[str, Outcome], int]:
    """A download's outcomes by key, and its number of lines, without one that it ends inside.

    A garbled line costs no reply around it, and stands for each request that has no other.
    """
    lines = [decoded(line) for line in content.split(b"\n") if line.strip()]
    if lines and isinstance(lines[-1], str) and not content.endswith(b"\n"):
        lines.pop()
    good = [line for line in lines if isinstance(line, dict) and "custom_id" in line]
    if lines and not good:
        opening = content[:200].decode("latin-1")
        raise CallError(no_answer("These are not a batch's results", opening))
    outcomes = {line["custom_id"]: read(line) for line in good}
    return outcomes | ({WHOLE_BATCH: _GARBLED} if len(good) < len(lines) else {}), len(lines)


async def listed(batches: Any) -> AsyncIterator[Any]:
    """An SDK reads an error body as an empty page, which would mean "never submitted"."""
    page = await batches.list(limit=100)
    if not isinstance(page.data, list):
        raise CallError(no_answer("The list of batches cannot be read"))
    async for batch in page:
        yield batch
