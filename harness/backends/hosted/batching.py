"""The one extension of Backend: a provider's Batch API."""

import json
from collections.abc import AsyncIterator, Sequence
from contextlib import suppress
from typing import Any, NamedTuple, Protocol, runtime_checkable

from ...core import Outcome, Ticket
from ..backend import Call
from ..failures import CallError, no_answer

CLOCK_SKEW = 900
"""Seconds by which this machine's clock may differ from the provider's."""

WHOLE_BATCH = ""
"""The key under which `collect` gives the Failure of a batch that never ran."""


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


def result_lines(content: bytes) -> list[dict[str, Any]]:
    """One garbled line must not cost the replies around it. With no good line, it is no result."""
    lines = []
    for line in content.split(b"\n"):
        with suppress(ValueError):
            if (
                isinstance(entry := json.loads(line.decode(errors="replace")), dict)
                and "custom_id" in entry
            ):
                lines.append(entry)
    if not lines and line_count(content):
        raise CallError(
            no_answer("These are not a batch's results", content[:200].decode("latin-1"))
        )
    return lines


def line_count(content: bytes) -> int:
    """How many results a download holds, garbled or not, without one that it ends inside."""
    *ended, last = content.split(b"\n")
    try:
        json.loads(last.decode(errors="replace"))
    except ValueError:
        last = b""
    return sum(bool(line.strip()) for line in [*ended, last])


async def listed(batches: Any) -> AsyncIterator[Any]:
    """An SDK reads an error body as an empty page, which would mean "never submitted"."""
    page = await batches.list(limit=100)
    if not isinstance(page.data, list):
        raise CallError(no_answer("The list of batches cannot be read"))
    async for batch in page:
        yield batch
