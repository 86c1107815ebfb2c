"""OpenAI's Batch API."""

import json
from collections.abc import Sequence
from typing import Any

import msgspec

from ...core import Failure, Outcome, Ticket, some_of
from ..backend import Call
from ..failures import CallError, clean_message, http_failure, queue_limit_in
from .batching import CLOCK_SKEW, WHOLE_BATCH, Results, list_batches, read_results
from .bodies import Api
from .sdk import SdkClient

_ENDED = ("completed", "failed", "expired", "cancelled")
_LABEL = "vlm_harness_ticket"
_EXPIRY = {"anchor": "created_at", "seconds": 2 * 24 * 3600}
"""A batch ends within a day. By default, OpenAI would keep the uploaded photos for 30 days."""


class OpenAIBatches:
    max_bytes = 100_000_000  # Half of what is allowed: a batch is held in memory.
    max_requests = 50_000

    def __init__(self, client: SdkClient, api: Api) -> None:
        self._client, self._api = client, api
        self._endpoint = f"/v1{api.path}"

    def encode(self, key: str, call: Call) -> bytes:
        body = self._api.write(call)
        entry = {"custom_id": key, "method": "POST", "url": self._endpoint, "body": body}
        return msgspec.json.encode(entry)

    async def stage(self, entries: Sequence[bytes]) -> bytes:
        file = ("requests.jsonl", b"\n".join([*entries, b""]), "application/jsonl")
        with self._client.raising_call_errors():
            uploaded = await self._client.library.files.create(
                file=file, purpose="batch", expires_after=_EXPIRY
            )
            return str(uploaded.id).encode()

    async def submit(self, ticket: Ticket, staged: bytes) -> str:
        order = {
            "input_file_id": staged.decode(),
            "endpoint": self._endpoint,
            "completion_window": "24h",
            "metadata": {_LABEL: ticket.id},
        }
        with self._client.raising_call_errors():
            response = await self._client.post("/batches", msgspec.json.encode(order))
            return str(response.json()["id"])

    async def find(self, ticket: Ticket) -> list[str]:
        with self._client.raising_call_errors():
            async for batch in list_batches(self._client.library.batches):
                if (batch.metadata or {}).get(_LABEL) == ticket.id:
                    return [batch.id]
                if batch.created_at < ticket.time - CLOCK_SKEW:
                    break
        return []

    async def collect(self, batch: str, size: int) -> Results | None:
        with self._client.raising_call_errors():
            state = (await self._client.get(f"/batches/{batch}")).json()
            if state["status"] not in _ENDED:
                return None
            if state["status"] == "failed":
                return Results({WHOLE_BATCH: _why_failed(batch, state.get("errors") or {})})
            answered = (state.get("request_counts") or {}).get("completed")
            outcomes, lines = await self._read_file(state.get("output_file_id"))
        try:
            with self._client.raising_call_errors():
                failures, error_lines = await self._read_file(state.get("error_file_id"))
        except CallError:
            if not outcomes:
                raise
            failures, error_lines = {}, 0  # This loses no reply, only why some requests failed.
        if not answered:
            answered = size - error_lines if state["status"] == "completed" else 0
        return Results(failures | outcomes, is_complete=lines >= answered)

    async def _read_file(self, name: str | None) -> tuple[dict[str, Outcome], int]:
        content = (await self._client.get(f"/files/{name}/content")).content if name else b""
        return read_results(content, self._read)

    def _read(self, line: dict[str, Any]) -> Outcome:
        if not (response := line.get("response")):
            error = line.get("error") or {}
            if error.get("code") in ("batch_expired", "batch_cancelled"):
                return Failure("transient", f"the request did not run ({error['code']})")
            return http_failure(400, {}, json.dumps(error))
        if response.get("status_code") != 200:
            return http_failure(response["status_code"], {}, json.dumps(response.get("body")))
        return self._api.outcome(response.get("body"))


def _why_failed(batch: str, errors: dict[str, Any]) -> Failure:
    causes = [error.get("message") for error in errors.get("data", [])]
    message = clean_message(f"The batch {batch} failed: {some_of(causes)}")
    body = json.dumps(errors)
    status = 404 if "model_not_found" in body else None
    return Failure("fatal", message, queue_limit=queue_limit_in(body), status=status)
