"""The Batch APIs of the loopback provider. A batch runs when a test calls `finish`."""

import asyncio
import json
import re
import time
from dataclasses import dataclass
from datetime import UTC, datetime

import msgspec
from aiohttp import web

from . import provider_replies as replies
from . import provider_rules as rules
from .provider_replies import Says
from .waiting import FOREVER

_MOST_BYTES = {"openai": 200_000_000, "anthropic": 256_000_000}
_FORMATS = {
    "/v1/chat/completions": (rules.read_chat, replies.chat_body),
    "/v1/responses": (rules.read_responses, replies.responses_body),
    "/v1/messages": (rules.read_messages, replies.messages_body),
}


@dataclass
class Batch:
    id: str
    provider: str
    endpoint: str
    requests: dict
    metadata: dict | None = None
    status: str = "in_progress"
    results: list | None = None
    created: float = 0
    tokens: int = 0
    error: str = "Token limit."


class BatchService:
    def __init__(self, provider):
        self._provider = provider
        self._files = {}
        self.all = {}
        self.garbled = None
        """A pattern of paths at which a proxy answers instead."""
        self.mishaps = []
        """What befalls the next submissions: "refused", "lost", "unanswered" or "slow"."""
        self.downloads = []
        """What befalls the next downloads of results: "trickles", or the share that arrives."""
        self.in_transit = lambda content: content
        self.queue_limit = None
        """The most tokens that open batches may hold."""
        self.refuses_at_once = False
        """A batch that does not fit the queue is answered with an error, and not made."""

    @property
    def submitted(self):
        return [key for batch in self.all.values() for key in batch.requests]

    def add(self, provider, endpoint, requests, metadata=None):
        assert all(re.fullmatch(r"[\w-]{1,64}", key) for key in requests)
        batch = Batch(f"batch_{len(self.all)}", provider, endpoint, requests, metadata)
        batch.created = time.time()
        return self.all.setdefault(batch.id, batch)

    def finish(self, expire_after=None, status=None):
        """Run every open batch. Results come back in reverse order."""
        for batch in (batch for batch in self.all.values() if batch.results is None):
            batch.status = status or ("completed" if expire_after is None else "expired")
            batch.results = []
            read, write = _FORMATS[batch.endpoint]
            for number, (key, body) in enumerate({} if status else batch.requests.items()):
                if expire_after is not None and number >= expire_after:
                    batch.results.insert(0, (key, None, None))
                    continue
                asked, action = self._provider.act(batch.provider, read, body)
                if isinstance(action, Says):
                    self._provider.answered.append((asked, action))
                    batch.results.insert(0, (key, 200, write(asked, action)))
                else:
                    batch.results.insert(0, (key, action.status, action.body))

    def routes(self):
        return [
            web.post("/openai/v1/files", self._upload),
            web.get("/openai/v1/files/{id}.{kind}/content", self._openai_results),
            web.post("/openai/v1/batches", self._create),
            web.get("/openai/v1/batches", self._list),
            web.get("/openai/v1/batches/{id}", self._retrieve),
            web.post("/anthropic/v1/messages/batches", self._create),
            web.get("/anthropic/v1/messages/batches", self._list),
            web.get("/anthropic/v1/messages/batches/{id}", self._retrieve),
            web.get("/anthropic/v1/messages/batches/{id}/results", self._anthropic_results),
        ]

    def _caller(self, request):
        provider = request.path.split("/")[1]
        try:
            self._provider.authenticate(provider, request.headers)
        except rules.RejectedError:
            raise web.HTTPUnauthorized from None
        if self.garbled and request.method == "GET" and re.search(self.garbled, request.path):
            raise web.HTTPOk(text='{"error": "Sign in."}', content_type="application/json")
        if (request.content_length or 0) > _MOST_BYTES[provider]:
            raise web.HTTPRequestEntityTooLarge(_MOST_BYTES[provider], request.content_length)
        return provider

    def _batch(self, request):
        self._caller(request)
        if request.match_info["id"] not in self.all:
            raise web.HTTPNotFound
        return self.all[request.match_info["id"]]

    async def _upload(self, request):
        self._caller(request)
        form = await request.post()
        assert form["purpose"] == "batch"
        assert form["file"].filename[-6:] == ".jsonl"
        assert int(form["expires_after[seconds]"]) < 7 * 24 * 3600, "the photos would be kept"
        name = f"file-{len(self._files)}"
        self._files[name] = [msgspec.json.decode(line) for line in form["file"].file]
        return web.json_response({"id": name})

    async def _create(self, request):
        provider, body = self._caller(request), msgspec.json.decode(await request.read())
        mishap = self.mishaps.pop(0) if self.mishaps else None
        if mishap in ("refused", "lost"):
            raise web.HTTPTooManyRequests if mishap == "refused" else web.HTTPBadGateway
        if provider == "openai":
            lines = self._files[body["input_file_id"]]
            assert {line["url"] for line in lines} == {body["endpoint"]}
            assert body["completion_window"] == "24h"
            requests = {line["custom_id"]: line["body"] for line in lines}
            batch = self.add(provider, body["endpoint"], requests, body.get("metadata"))
        else:
            lines = body["requests"]
            batch = self.add(provider, "/v1/messages", {r["custom_id"]: r["params"] for r in lines})
        assert len(batch.requests) == len(lines), "custom_id must be unique"
        assert not any("stream" in r or "background" in r for r in batch.requests.values())
        if self.queue_limit and not self._fits(batch) and self.refuses_at_once:
            del self.all[batch.id]
            return web.json_response({"error": {"message": batch.error}}, status=400)
        if mishap == "slow":
            await asyncio.sleep(FOREVER)
        if mishap == "unanswered":
            request.transport.abort()
        return web.json_response(self._state(batch))

    def _fits(self, batch):
        read, _ = _FORMATS[batch.endpoint]
        batch.tokens = sum(read(batch.provider, b).input_tokens for b in batch.requests.values())
        if sum(b.tokens for b in self.all.values() if b.results is None) <= self.queue_limit:
            return True
        batch.status, batch.results = "failed", []
        batch.error = f"Enqueued token limit reached. Limit: {self.queue_limit:,} enqueued tokens."
        return False

    async def _list(self, request):
        provider = self._caller(request)
        states = [self._state(b) for b in reversed(self.all.values()) if b.provider == provider]
        return web.json_response({"data": states, "has_more": False})

    async def _retrieve(self, request):
        return web.json_response(self._state(self._batch(request)))

    def _state(self, batch):
        if batch.provider == "openai":
            return {
                "id": batch.id,
                "status": batch.status,
                "created_at": int(batch.created),
                "metadata": batch.metadata,
                "request_counts": {
                    "total": len(batch.requests),
                    "completed": sum(status == 200 for _, status, _ in batch.results or ()),
                },
                "output_file_id": f"{batch.id}.output" if batch.results else None,
                "error_file_id": f"{batch.id}.errors" if batch.results else None,
                "errors": {"data": [{"message": batch.error}]}
                if batch.status == "failed"
                else None,
            }
        url = f"{self._provider.url}/anthropic/v1/messages/batches/{batch.id}/results"
        return {
            "id": batch.id,
            "processing_status": "in_progress" if batch.results is None else "ended",
            "created_at": datetime.fromtimestamp(batch.created, UTC).isoformat(),
            "request_counts": dict.fromkeys(["succeeded", "errored", "expired", "canceled"], 0)
            | {"processing": len(batch.requests)},
            "results_url": None if batch.results is None else url,
        }

    async def _openai_results(self, request):
        wanted = request.match_info["kind"] == "output"
        lines = _json_lines(
            {
                "custom_id": key,
                "response": status and {"status_code": status, "body": body},
                "error": None if status else {"code": "batch_expired", "message": "Too late."},
            }
            for key, status, body in self._batch(request).results
            if (status == 200) == wanted
        )
        return await self._download(request, lines) if wanted else web.Response(body=lines)

    async def _anthropic_results(self, request):
        def result(status, body):
            if status == 200:
                return {"type": "succeeded", "message": body}
            return {"type": "errored", "error": body} if status else {"type": "expired"}

        results = self._batch(request).results
        lines = _json_lines({"custom_id": key, "result": result(*rest)} for key, *rest in results)
        return await self._download(request, lines)

    async def _download(self, request, lines):
        """A mishap has no Content-Length or chunks, so that only the content shows it."""
        lines = self.in_transit(lines)
        if not self.downloads:
            return web.Response(body=lines)
        mishap = self.downloads.pop(0)
        request.transport.write(b"HTTP/1.1 200 OK\r\nconnection: close\r\n\r\n")
        while mishap == "trickles":
            request.transport.write(b" ")
            await asyncio.sleep(0.01)
        request.transport.write(lines[: int(len(lines) * mishap)])
        request.transport.close()
        return web.Response()


def _json_lines(entries):
    return "".join(json.dumps(entry) + "\n" for entry in entries).encode()
