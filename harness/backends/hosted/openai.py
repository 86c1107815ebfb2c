"""OpenAI, and any server that imitates it."""

import re
from collections.abc import Sequence
from typing import Any, Literal

from msgspec import Struct
from msgspec.structs import replace

from ...core import ImageRecipe, public_url
from ..backend import Call, Identity, Limits, Target
from ..pricing.model_facts import ModelFacts, model_facts
from .batching import BatchApi
from .chat_completions import chat_messages, logprob_fields, read_chat
from .openai_batches import OpenAIBatches
from .openai_responses import read_response, response_input
from .sdk import Api, SdkBackend, SdkClient, api_key, endpoint, given

_RESPONSES_ONLY = re.compile(
    r"(gpt-|o\d).*(-pro|codex|deep-research|cyber|rosalind|-law|-healthcare)"
)


class _Options(Struct, forbid_unknown_fields=True):
    api: Literal["chat", "responses"] | None = None
    # Always sent: left out, it means "high" to some models and "original" to others.
    detail: Literal["high", "low"] = "high"


class OpenAIBackend(SdkBackend):
    libraries: Sequence[str] = ("openai",)

    def __init__(self, target: Target) -> None:
        self._target = target
        options = target.options_as(_Options)
        self._detail = options.detail
        self._url = endpoint(target.base_url, "OPENAI_BASE_URL", "https://api.openai.com/v1")
        self.facts = facts = model_facts("openai", target.model, target.warn)
        if options.detail == "low":
            self.facts = facts = _at_low_detail(facts)
        api = options.api or ("responses" if _RESPONSES_ONLY.match(target.model) else "chat")
        self._api = {
            "chat": Api("/chat/completions", self._chat_body, read_chat),
            "responses": Api("/responses", self._responses_body, read_response),
        }[api]
        settings = {"api": api, "detail": options.detail}
        self.identity = Identity(
            "openai", target.model, target.recipe(facts, "openai"), public_url(self._url), settings
        )
        supports = {"temperature", "reasoning_effort"}
        if api == "chat" and not facts.reasons:
            supports |= {"logprobs", "token_logprobs"}
        self.limits = Limits(frozenset(supports), facts.max_tokens)

    def open(self) -> None:
        self._key = api_key("OPENAI_API_KEY", required=self._target.base_url is None)

    def _connect(self) -> SdkClient:
        return openai_client(self._url, self._key, self._target.timeout)

    def batches(self) -> BatchApi:
        return OpenAIBatches(self._client, self._api)

    def _chat_body(self, call: Call) -> dict[str, Any]:
        params = call.request.params
        return given(
            model=self._target.model,
            messages=chat_messages(call, self._detail),
            max_completion_tokens=params.max_tokens,
            temperature=params.temperature,
            reasoning_effort=params.reasoning_effort,
            **logprob_fields(params),
        )

    def _responses_body(self, call: Call) -> dict[str, Any]:
        params = call.request.params
        return given(
            model=self._target.model,
            input=response_input(call, self._detail),
            max_output_tokens=params.max_tokens,
            temperature=params.temperature,
            reasoning=params.reasoning_effort and {"effort": params.reasoning_effort},
            store=False,
        )


def _at_low_detail(facts: ModelFacts) -> ModelFacts:
    tokens = facts.tokens and replace(facts.tokens, per_tile=0)
    return replace(facts, images=ImageRecipe(long_side=512), tokens=tokens)


def openai_client(url: str, key: str, timeout: float) -> SdkClient:
    import openai

    client = openai.AsyncOpenAI(base_url=url, api_key=key, max_retries=0, timeout=timeout)
    return SdkClient(openai, client, timeout)
