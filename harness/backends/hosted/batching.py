"""A provider's Batch API, which is an optional extension of Backend."""

from collections.abc import AsyncIterator, Callable, Sequence
from typing import Any, NamedTuple, Protocol, runtime_checkable

from ...core import Failure, Outcome, Ticket
from ..backend import Call
from ..failures import CallError, no_answer
from .bodies import json_or_text

CLOCK_SKEW = 900
"""Seconds by which this machine's clock may differ from the provider's."""

WHOLE_BATCH = ""
"""The key, in a batch's outcomes, of the Failure for every request that has no outcome."""
_GARBLED = Failure("transient", "its result was garbled", maybe_billed=True, cause="no answer")


class Results(NamedTuple):
    """A batch's outcomes by key, as far as they could be downloaded."""

    outcomes: dict[str, Outcome]
    is_complete: bool = True
    """False if the download holds fewer results than the batch should have."""


class BatchApi(Protocol):
    """A provider's Batch API. Every method makes one attempt, and raises CallError if it fails."""

    max_bytes: int
    max_requests: int

    def encode(self, key: str, call: Call) -> bytes:
        """One request as an entry of a batch, under its cache key."""

    async def stage(self, entries: Sequence[bytes]) -> bytes:
        """Do the steps that are safe to repeat, such as an upload. Returns what `submit` takes."""

    async def submit(self, ticket: Ticket, staged: bytes) -> str:
        """Start the paid work, and return the provider's id for the batch."""

    async def find(self, ticket: Ticket) -> list[str]:
        """The ids of the batches that may be this ticket's, if `submit` got no response."""

    async def collect(self, batch: str, size: int) -> Results | None:
        """The results of a batch of `size` requests, or None while the batch is still running."""


@runtime_checkable
class Batching(Protocol):
    """A Backend that also offers a Batch API."""

    def batches(self) -> BatchApi: ...


def read_results(
    content: bytes, read: Callable[[dict[str, Any]], Outcome]
) -> tuple[dict[str, Outcome], int]:
    """Parse a JSON Lines download into outcomes by key, and count its lines.

    A last line that was cut short is dropped. A garbled line does not affect the other lines, and
    adds a Failure under WHOLE_BATCH.
    """
    lines = [json_or_text(line) for line in content.split(b"\n") if line.strip()]
    if lines and isinstance(lines[-1], str) and not content.endswith(b"\n"):
        lines.pop()
    good = [line for line in lines if isinstance(line, dict) and "custom_id" in line]
    if lines and not good:
        excerpt = content[:200].decode("latin-1")
        raise CallError(no_answer("These are not a batch's results", excerpt))
    outcomes = {line["custom_id"]: read(line) for line in good}
    if len(good) < len(lines):
        outcomes[WHOLE_BATCH] = _GARBLED
    return outcomes, len(lines)


async def list_batches(batches: Any) -> AsyncIterator[Any]:
    """List an account's batches, and raise CallError if the list is unreadable.

    The SDKs read an error body as an empty page, which would suggest that nothing was submitted.
    """
    page = await batches.list(limit=100)
    if not isinstance(page.data, list):
        raise CallError(no_answer("The list of batches cannot be read"))
    async for batch in page:
        yield batch
