"""Anthropic's Message Batches API."""

import json
from collections.abc import Sequence
from typing import Any

import msgspec

from ...core import Failure, Outcome, Ticket
from ..backend import Call
from ..failures import http_failure
from .batching import CLOCK_SKEW, Results, list_batches, read_results
from .bodies import Api
from .sdk import SdkClient

_PATH = "/v1/messages/batches"
_STATUS_OF_ERROR = {
    "invalid_request_error": 400,
    "authentication_error": 401,
    "billing_error": 402,
    "permission_error": 403,
    "not_found_error": 404,
    "request_too_large": 413,
    "rate_limit_error": 429,
}


class AnthropicBatches:
    max_bytes = 100_000_000  # Under half of what is allowed: a batch is held in memory.
    max_requests = 100_000

    def __init__(self, client: SdkClient, api: Api) -> None:
        self._client, self._api = client, api

    def encode(self, key: str, call: Call) -> bytes:
        return msgspec.json.encode({"custom_id": key, "params": self._api.write(call)})

    async def stage(self, entries: Sequence[bytes]) -> bytes:
        return msgspec.json.encode({"requests": [msgspec.Raw(entry) for entry in entries]})

    async def submit(self, ticket: Ticket, staged: bytes) -> str:
        with self._client.raising_call_errors():
            return str((await self._client.post(_PATH, staged)).json()["id"])

    async def find(self, ticket: Ticket) -> list[str]:
        """Find candidates by time and size, since Anthropic's batches carry no label.

        Only the keys in a batch's results can confirm that it is the ticket's.
        """
        found = []
        with self._client.raising_call_errors():
            async for batch in list_batches(self._client.library.messages.batches):
                age = batch.created_at.timestamp() - ticket.time
                if age < -CLOCK_SKEW:
                    break
                size = sum(batch.request_counts.to_dict().values())
                if size == len(ticket.keys) and age < 4 * CLOCK_SKEW:
                    found.append(batch.id)
        return found

    async def collect(self, batch: str, size: int) -> Results | None:
        with self._client.raising_call_errors():
            state = (await self._client.get(f"{_PATH}/{batch}")).json()
            if state["processing_status"] != "ended":
                return None
            content = (await self._client.get(state["results_url"])).content
            outcomes, lines = read_results(content, lambda line: self._read(line["result"]))
            return Results(outcomes, is_complete=lines >= size)

    def _read(self, result: dict[str, Any]) -> Outcome:
        if result["type"] == "succeeded":
            return self._api.outcome(result["message"])
        if result["type"] != "errored":
            return Failure("transient", f"the request was {result['type']} in its batch")
        kind = result["error"].get("error", {}).get("type")
        return http_failure(_STATUS_OF_ERROR.get(kind, 500), {}, json.dumps(result["error"]))
