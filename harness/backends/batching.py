"""The one extension of Backend: a provider's Batch API."""

import json
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any, Protocol, runtime_checkable

from ..core import Outcome, Ticket
from .backend import Call

CLOCK_SKEW = 900
"""Seconds by which this machine's clock may differ from the provider's."""

WHOLE_BATCH = ""
"""The key under which `collect` gives the Failure of a batch that never ran."""


class BatchApi(Protocol):
    """Every method makes one attempt, and raises CallError if it fails."""

    most_bytes: int
    most_requests: int

    def encode(self, key: str, call: Call) -> bytes: ...

    async def stage(self, entries: Sequence[bytes]) -> bytes:
        """Do what is safe to repeat, such as an upload. Returns what `submit` takes."""

    async def submit(self, ticket: Ticket, staged: bytes) -> str:
        """Start the paid work, and return the provider's id for it."""

    async def find(self, ticket: Ticket) -> list[str]:
        """The batches that might be this ticket's, when no answer to `submit` was heard."""

    async def collect(self, batch: str) -> dict[str, Outcome] | None:
        """The outcomes by key, or None while the batch is still running."""


@runtime_checkable
class Batching(Protocol):
    def batches(self) -> BatchApi: ...


def result_lines(content: bytes) -> Iterator[dict[str, Any]]:
    """One garbled line must not cost the replies around it."""
    for line in content.split(b"\n"):
        with suppress(ValueError):
            if isinstance(entry := json.loads(line), dict) and "custom_id" in entry:
                yield entry
