"""A loopback stand-in for the hosted APIs and a vLLM server. The real SDKs talk to it."""

import asyncio
import time

from aiohttp import web

from . import provider_replies as replies
from . import provider_rules as rules
from .provider_batches import BatchService
from .provider_replies import Cut, Http, Says
from .waiting import until

KEY = "sk-dummy-0123456789abcdef"

_ENDPOINTS = {
    "/openai/v1/chat/completions": (rules.read_chat, replies.chat_body),
    "/openai/v1/responses": (rules.read_responses, replies.responses_body),
    "/anthropic/v1/messages": (rules.read_messages, replies.messages_body),
    "/gemini/models/{model}:generateContent": (rules.read_gemini, replies.gemini_body),
    "/xai/v1/chat/completions": (rules.read_chat, replies.chat_body),
    "/vllm/v1/chat/completions": (rules.read_chat, replies.chat_body),
}


class Provider:
    """Set `script` to a function from an Asked to text, Says, Http or Cut."""

    def __init__(self):
        self.url = None
        self.script = lambda asked: "Unknown"
        self.asked = []
        self.answered = []
        """(Asked, Says) for every call that would be billed."""
        self.arrivals = []
        """(time, calls then in flight) for every call."""
        self.credentials = set()
        self.broken_rules = []
        self.in_flight = 0
        self.batches = BatchService(self)

    def environment(self):
        return {
            "OPENAI_BASE_URL": f"{self.url}/openai/v1",
            "ANTHROPIC_BASE_URL": f"{self.url}/anthropic",
            "GEMINI_API_BASE": f"{self.url}/gemini",
            "XAI_API_BASE": f"{self.url}/xai/v1",
        } | {f"{name}_API_KEY": KEY for name in ("OPENAI", "ANTHROPIC", "GEMINI", "XAI")}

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
        return [web.post(path, self._handle) for path in _ENDPOINTS] + self.batches.routes()

    async def _handle(self, request):
        self.in_flight += 1
        self.arrivals.append((time.monotonic(), self.in_flight))
        try:
            body = await request.json() | dict(request.match_info)
            read, write = _ENDPOINTS[request.match_info.route.resource.canonical]
            provider = request.path.split("/")[1]
            self.authenticate(provider, request)
            asked, action = self.act(provider, read, body)
            if isinstance(action, Says):
                self.answered.append((asked, action))
                await until(action.until)
                await asyncio.sleep(action.delay)
                return web.json_response(write(asked, action))
            if action is Cut:
                request.transport.abort()
                return web.Response()
            return _response(action)
        except rules.RejectedError as rejection:
            return _response(Http(rejection.status, {"error": rejection.error}))
        except (AssertionError, LookupError, AttributeError) as error:
            self.broken_rules.append(repr(error))
            return _response(Http(404, repr(error)))
        finally:
            self.in_flight -= 1

    def act(self, provider, read, body):
        asked = read(provider, body)
        self.asked.append(asked)
        action = self.script(asked)
        return asked, Says(action) if isinstance(action, str) else action

    def authenticate(self, provider, request):
        headers = request.headers
        key = headers.get("x-goog-api-key") or headers.get("authorization", "").split(" ")[-1]
        self.credentials.add((provider, key))
        if provider != "vllm" and key != KEY:
            raise rules.RejectedError(401, f"Incorrect API key provided: {key}")
        assert provider != "anthropic" or "anthropic-version" in headers


def _response(action):
    if isinstance(action.body, str):
        return web.Response(status=action.status, text=action.body, headers=action.headers)
    return web.json_response(action.body, status=action.status, headers=action.headers)
