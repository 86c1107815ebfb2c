"""One or several vLLM servers, through the openai SDK."""

import asyncio
from collections.abc import Sequence
from functools import cached_property
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from ...core import Failure, Outcome, Reply, Warn, public_url
from ..backend import Call, Identity, Limits, Target, thinking_switch, thought_marker_change
from ..failures import CallError
from ..pool import Pool
from ..pricing.model_facts import ModelFacts, open_model_max_tokens
from .access import api_key, endpoint
from .bodies import Api, without_none
from .chat_completions import chat_api, chat_messages, logprob_fields, read_chat
from .openai import openai_client
from .sdk import SdkClient
from .tool_calls import chat_tools

_CALLS_PER_SERVER = 16
_HEALTH_CHECK_SECONDS, _MAX_WAIT_SECONDS = 5, 60


class _Options(Struct, forbid_unknown_fields=True):
    name: str | None = None
    """A name that replaces the address in cache keys, for servers that move from job to job."""


class _Server:
    def __init__(self, url: str, client: SdkClient, api: Api, warn: Warn) -> None:
        self.name, self.client, self._api, self._warn = public_url(url), client, api, warn
        self._outages = 0

    async def send(self, calls: Sequence[Call]) -> list[Outcome]:
        outcomes = [await self.client.ask(self._api, call) for call in calls]
        if any(isinstance(outcome, Reply) for outcome in outcomes):
            self._outages = 0
        return outcomes

    async def wait_until_up(self) -> Failure | None:
        """Wait until the server answers a health check.

        The waits grow until a reply arrives, since a server whose engine hangs may pass the check.
        """
        while True:
            await asyncio.sleep(min(2**self._outages, _MAX_WAIT_SECONDS))
            self._outages += 1
            try:
                with self.client.raising_call_errors():
                    await asyncio.wait_for(self.client.get("/models"), _HEALTH_CHECK_SECONDS)
            except CallError as error:
                if error.failure.kind == "transient":
                    self._warn(f"{self.name} is down. It is used again once it answers.")
                    continue
            return None


class VllmServerBackend:
    libraries: Sequence[str] = ("openai",)

    def __init__(self, target: Target) -> None:
        name = target.options_as(_Options).name
        self._target, self.facts = target, ModelFacts()
        self._urls = [endpoint(url, "", "") for url in dict.fromkeys(target.base_urls)]
        recipe = target.recipe(self.facts, "vllm")
        settings, change = thought_marker_change(target.model)
        # Only the first address is in the cache key, so adding a server keeps the cached replies.
        self.identity = Identity(
            "vllm", target.model, recipe, name or public_url(self._urls[0]), settings
        )
        self.limits = Limits(
            frozenset({"temperature", "reasoning_effort", "pattern", "extra_body"})
            | {"logprobs", "token_logprobs", "tools"},
            max_tokens=open_model_max_tokens(target.model),
            concurrency=_CALLS_PER_SERVER * len(self._urls),
            adapts=True,
            order="photo",
            thinking=frozenset({"off", "on"}),
            change=change,
            context_advice="Raise its --max-model-len.",
        )

    def open(self) -> None:
        # OPENAI_API_KEY must never be sent to this server.
        self._key = api_key("VLLM_API_KEY", required=False)

    async def send(self, calls: Sequence[Call]) -> list[Outcome]:
        return await self._pool.send(calls)

    async def close(self) -> None:
        if pool := vars(self).pop("_pool", None):
            await pool.close()
            for server in self._servers:
                await server.client.close()

    @cached_property
    def _pool(self) -> Pool:
        target = self._target
        api = chat_api(self._body, read=_read)
        self._servers = [
            _Server(url, openai_client(url, self._key, target), api, target.warn)
            for url in self._urls
        ]
        return Pool(self._servers, target.warn, wait_for_members=False)

    def _body(self, call: Call) -> dict[str, Any]:
        params = call.request.params
        return without_none(
            model=self._target.model,
            messages=chat_messages(call),
            max_tokens=params.max_tokens,
            temperature=params.temperature,
            reasoning_effort=params.reasoning_effort,
            chat_template_kwargs=thinking_switch(params) or None,
            structured_outputs=params.pattern and {"regex": params.pattern},
            tools=chat_tools(params),
            skip_special_tokens=False,  # Some models mark their thoughts with such tokens.
            **logprob_fields(params, self.facts),
        )


def _read(body: dict[str, Any]) -> Outcome:
    """Read a response, and strip the leading space that many open models' tokens have."""
    reply = read_chat(body)
    if isinstance(reply, Reply) and reply.logprobs:
        return replace(reply, logprobs=tuple((token.strip(), p) for token, p in reply.logprobs))
    return reply
