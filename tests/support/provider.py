"""A loopback stand-in for the hosted APIs and a vLLM server. The real SDKs talk to it."""

import asyncio
import json
import re
import time
from contextlib import contextmanager
from dataclasses import dataclass, replace

from aiohttp import web

from . import provider_clouds as clouds
from . import provider_replies as replies
from . import provider_rules as rules
from .provider_batches import BatchService
from .provider_replies import Cut, Http, Says
from .waiting import until

KEY = "sk-dummy-0123456789abcdef"
_KEYED = ("OPENAI", "ANTHROPIC", "GEMINI", "XAI", "AZURE_OPENAI", "OPENROUTER")

_VERTEX = "/v1/projects/field-station/locations/global/publishers"
MODEL_LISTS = ("/openai/v1/models", "/anthropic/v1/models")
_ENDPOINTS = {
    "/openai/v1/chat/completions": (rules.read_chat, replies.chat_body),
    "/openai/v1/responses": (rules.read_responses, replies.responses_body),
    "/anthropic/v1/messages": (rules.read_messages, replies.messages_body),
    "/gemini/models/{model}:generateContent": (rules.read_gemini, replies.gemini_body),
    "/xai/v1/chat/completions": (rules.read_chat, replies.chat_body),
    "/vllm/v1/chat/completions": (rules.read_chat, replies.chat_body),
    "/azure/openai/v1/chat/completions": (rules.read_chat, replies.chat_body),
    "/azure/openai/v1/responses": (rules.read_responses, replies.responses_body),
    "/azure/openai/deployments/{model}/chat/completions": (rules.read_chat, replies.chat_body),
    "/openrouter/api/v1/chat/completions": (rules.read_chat, replies.chat_body),
    "/ollama/v1/chat/completions": (rules.read_chat, replies.chat_body),
    "/ollama/api/chat": (clouds.read_ollama, clouds.ollama_body),
    "/bedrock/model/{model}/converse": (clouds.read_converse, clouds.converse_body),
    f"{_VERTEX}/google/models/{{model}}:generateContent": (rules.read_gemini, replies.gemini_body),
    f"{_VERTEX}/anthropic/models/{{model}}:rawPredict": (
        rules.read_messages,
        replies.messages_body,
    ),
}


def environment_for(url):
    """The variables that point every SDK at this address, with a dummy key."""
    return {
        "OPENAI_BASE_URL": f"{url}/openai/v1",
        "ANTHROPIC_BASE_URL": f"{url}/anthropic",
        "GEMINI_API_BASE": f"{url}/gemini",
        "XAI_API_BASE": f"{url}/xai/v1",
        "AZURE_OPENAI_ENDPOINT": f"{url}/azure",
        "OPENROUTER_BASE_URL": f"{url}/openrouter/api/v1",
        "OLLAMA_HOST": f"{url}/ollama",
        "AWS_BEDROCK_RUNTIME_ENDPOINT": f"{url}/bedrock",
        "AWS_BEARER_TOKEN_BEDROCK": KEY,
        "VERTEXAI_API_BASE": url,
        # Without credentials, these SDKs would ask their cloud's metadata service.
        "AWS_EC2_METADATA_DISABLED": "true",
        "NO_GCE_CHECK": "true",
    } | {f"{name}_API_KEY": KEY for name in _KEYED}


@dataclass
class Accepted:
    """A call that the model answers, and the body of its response."""

    asked: rules.Asked
    says: Says
    body: dict


class Provider:
    """Set `script` to a function from an Asked to text, Says, Http or Cut."""

    def __init__(self):
        self.url = None
        self.script = lambda asked: "Unknown"
        self.listed = []
        """The entries of every provider's list of models."""
        self.asked = []
        self.answered = []
        """(Asked, Says) for every call that would be billed."""
        self.arrivals = []
        """(time, calls then in flight) for every call."""
        self.credentials = set()
        self.queries = []
        self._cached = set()
        self.in_background = {}
        self.polls = 0
        self.polls_fail = lambda: False
        self.broken_rules = []
        self.in_flight = 0
        self.batches = BatchService(self)

    def environment(self):
        return environment_for(self.url)

    @property
    def most_in_flight(self):
        return max(in_flight for _, in_flight in self.arrivals)

    def billed(self, read, written):
        """Dollars at these rates per million tokens."""
        tokens = ((asked.input_tokens, says.output_tokens(asked)) for asked, says in self.answered)
        return (
            sum(read * tokens_in + written * tokens_out for tokens_in, tokens_out in tokens) / 1e6
        )

    def routes(self):
        models = [web.post(path, self._handle) for path in _ENDPOINTS]
        return [
            *models,
            web.get("/openai/v1/responses/{id}", self._poll),
            *(web.get(path, self._list) for path in MODEL_LISTS),
            web.post("/google/token", _google_token),
            web.get("/aws/role", _aws_role),
            *self.batches.routes(),
        ]

    async def _list(self, request):
        return _response(self.list_models(request.path, request.headers, request.query_string))

    def list_models(self, path, headers, query):
        """Anthropic lists its retired models only when it is asked to."""
        try:
            self.authenticate(path.split("/")[1], headers)
        except rules.RejectedError as rejection:
            return Http(rejection.status, {"error": rejection.error})
        shown = [m for m in self.listed if m.get("lifecycle") != "retired" or "retired" in query]
        return Http(200, {"data": shown})

    async def _handle(self, request):
        with self.call_in_flight():
            body = await request.json() | dict(request.match_info)
            endpoint = request.match_info.route.resource.canonical
            call = self.receive(endpoint, request.headers, request.query, body)
            if call is Cut:
                request.transport.abort()
                return web.Response()
            if isinstance(call, Http):
                return _response(call)
            if body.get("stream") and endpoint.startswith("/anthropic"):
                return await _stream(request, call.says, call.body)
            if body.get("background"):
                return self._begin_in_background(call.says, call.body)
            return _response(await self.reply_when_ready(call))

    @contextmanager
    def call_in_flight(self):
        self.in_flight += 1
        self.arrivals.append((time.monotonic(), self.in_flight))
        try:
            yield
        finally:
            self.in_flight -= 1

    def receive(self, endpoint, headers, query, body):
        """Check a call and run the script on it. The result is an Accepted, an Http or Cut."""
        provider = "vertex" if endpoint.startswith(_VERTEX) else endpoint.split("/")[1]
        try:
            assert endpoint in _ENDPOINTS, f"only a test marked `server` can call {endpoint}"
            read, write = _ENDPOINTS[endpoint]
            self.authenticate(provider, headers)
            self.queries.append(dict(query))
            asked, action = self.act(provider, read, body)
            if not isinstance(action, Says):
                return action
            says = self._with_cache(asked, action)
            self.answered.append((asked, says))
            return Accepted(asked, says, write(asked, says))
        except rules.RejectedError as rejection:
            return Http(rejection.status, {"error": rejection.error})
        except (AssertionError, LookupError, AttributeError) as error:
            self.broken_rules.append(repr(error))
            return Http(404, repr(error))

    async def reply_when_ready(self, call):
        try:
            await until(call.says.until)
        except AssertionError as error:
            self.broken_rules.append(repr(error))
            return Http(404, repr(error))
        await asyncio.sleep(call.says.delay)
        self._cached.update(prefix for prefix, _ in call.asked.marked)
        return Http(200, call.body, call.says.headers)

    def _begin_in_background(self, says, response):
        name = f"resp_{len(self.asked)}"
        self.in_background[name] = (says, response)
        return web.json_response({"id": name, "status": "queued", "output": []})

    async def _poll(self, request):
        self.polls += 1
        name = request.match_info["id"]
        if name not in self.in_background:
            raise web.HTTPNotFound
        says, response = self.in_background[name]
        if self.polls == 1 or self.polls_fail():
            raise web.HTTPBadGateway
        return web.json_response(
            response if says.until() else {"id": name, "status": "in_progress"}
        )

    def _with_cache(self, asked, says):
        """An opening can be read only once the call that wrote it has ended."""
        if not (marked := [(text, size) for text, size in asked.marked if size >= 1024]):
            return says
        read = max((size for text, size in marked if text in self._cached), default=0)
        return replace(says, cached_tokens=read, written_to_cache=marked[-1][1] - read)

    def act(self, provider, read, body):
        asked = read(provider, body)
        self.asked.append(asked)
        action = self.script(asked)
        return asked, Says(action) if isinstance(action, str) else action

    def authenticate(self, provider, headers):
        key = headers.get("x-goog-api-key") or headers.get("api-key") or headers.get("x-api-key")
        key = key or headers.get("authorization", "").split(" ")[-1]
        if signed := re.match(
            r"AWS4-HMAC-SHA256 Credential=([\w-]+)", headers.get("authorization", "")
        ):
            key = signed[1]
        self.credentials.add((provider, key))
        if provider not in ("vllm", "ollama") and key != KEY:
            raise rules.RejectedError(401, f"Incorrect API key provided: {key}")
        assert provider != "anthropic" or "anthropic-version" in headers


async def _stream(request, says, message):
    """Pings are sent for as long as the model is held back."""
    response = web.StreamResponse(headers={"content-type": "text/event-stream"} | says.headers)
    await response.prepare(request)

    async def send(event):
        await response.write(f"event: {event['type']}\ndata: {json.dumps(event)}\n\n".encode())

    first, *others = replies.message_events(message)
    await send(first)
    while not says.until():
        await send({"type": "ping"})
        await asyncio.sleep(0.01)
    await asyncio.sleep(says.delay)
    for event in others[:-4] if says.breaks_off else others:
        await send(event)
    return response


async def _google_token(request):
    return web.json_response({"access_token": KEY, "expires_in": 3600})


async def _aws_role(request):
    keys = {"AccessKeyId": KEY, "SecretAccessKey": "x", "Token": "y"}
    return web.json_response(keys | {"Expiration": "2999-01-01T00:00:00Z"})


def _response(action):
    if isinstance(action.body, bytes):
        return web.Response(status=action.status, body=action.body, headers=action.headers)
    if isinstance(action.body, str):
        return web.Response(status=action.status, text=action.body, headers=action.headers)
    return web.json_response(action.body, status=action.status, headers=action.headers)
