"""OpenAI, and any server that imitates it."""

import re
from collections.abc import Sequence
from typing import Any, Literal

from msgspec.structs import replace

from ...core import ImageRecipe, public_url
from ..backend import Call, HostedOptions, Identity, Limits, Target
from ..pricing.model_facts import ModelFacts
from .batching import BatchApi
from .chat_completions import chat_messages, effort_of, logprob_fields, read_chat, response_format
from .openai_batches import OpenAIBatches
from .openai_responses import read_response, response_input, text_format
from .sdk import Api, SdkBackend, SdkClient, api_key, endpoint, given, split_query

_OPENAI = "https://api.openai.com/v1"
_RESPONSES_ONLY = re.compile(
    r"(gpt-|o\d).*(-pro|codex|deep-research|cyber|rosalind|-law|-healthcare)"
)
_LOGPROBS = frozenset({"logprobs", "token_logprobs"})
_BREAKPOINT = {"prompt_cache_breakpoint": {"mode": "explicit"}}


class _Options(HostedOptions):
    api: Literal["chat", "responses"] | None = None
    # Always sent: left out, it means "high" to some models and "original" to others.
    detail: Literal["high", "low", "original"] | None = None
    cap: Literal["max_tokens", "max_completion_tokens"] | None = None
    """The one name under which a server takes the cap on a reply."""


class OpenAILike(SdkBackend):
    """A route that speaks OpenAI's formats. Each says where it is, and how it takes a key."""

    libraries: Sequence[str] = ("openai",)
    route: str

    def __init__(self, target: Target, url: str) -> None:
        self._target, self._url = target, url
        self._options = options = target.options_as(_Options)
        facts = self._facts(options.model or target.model)
        self._detail = options.detail or detail_for(facts, target.originals)
        self.facts = facts = at_detail(facts, self._detail)
        api = options.api or ("responses" if _RESPONSES_ONLY.match(facts.name) else "chat")
        self._api = {
            "chat": Api("/chat/completions", self._chat_body, read_chat),
            "responses": Api("/responses", self._responses_body, read_response),
        }[api]
        recipe, settings = target.recipe(facts, "openai"), {"api": api, "detail": self._detail}
        self.identity = Identity(self.route, target.model, recipe, public_url(url), settings)
        logprobs = _LOGPROBS if api == "chat" else frozenset()
        thinks = facts.reasons and bool(facts.maker)
        self.limits = Limits(
            frozenset({"temperature", "reasoning_effort", "schema", "extra_body"})
            | (frozenset() if thinks else logprobs),
            facts.max_tokens,
            without_thinking=logprobs,
            thinking=frozenset({"off", "on"}),
            billed=True,
        )

    def _facts(self, model: str) -> ModelFacts:
        return self._target.facts(self.route, model)

    def _connect(self) -> SdkClient:
        return openai_client(self._url, self._key, self._target.timeout)

    def _messages(self, call: Call) -> list[dict[str, Any]]:
        return chat_messages(call, self._detail)

    def _cap_names(self) -> list[str]:
        """OpenAI's models take only the new name, and many other servers know only the old."""
        if self.facts.maker == "openai" or public_url(self._url) == _OPENAI:
            return ["max_completion_tokens"]
        return ["max_completion_tokens", "max_tokens"]

    def _own_fields(self, call: Call) -> dict[str, Any]:
        """Those of a Chat Completions body that differ from route to route."""
        return given(reasoning_effort=effort_of(call.request.params))

    def _chat_body(self, call: Call) -> dict[str, Any]:
        params = call.request.params
        caps = [self._options.cap] if self._options.cap else self._cap_names()
        return given(
            model=self._target.model,
            messages=self._messages(call),
            **dict.fromkeys(caps, params.max_tokens),
            temperature=params.temperature,
            response_format=response_format(params),
            **logprob_fields(params),
            **self._own_fields(call),
        )

    def _responses_body(self, call: Call) -> dict[str, Any]:
        params = call.request.params
        # Unasked, a summary would shut out the accounts that OpenAI has not verified.
        summary = "auto" if params.thinking == "on" else None
        return given(
            model=self._target.model,
            input=response_input(call, self._detail),
            max_output_tokens=params.max_tokens,
            temperature=params.temperature,
            reasoning=given(effort=effort_of(params), summary=summary) or None,
            text=text_format(params),
            store=False,
        )


class OpenAIBackend(OpenAILike):
    route = "openai"

    def __init__(self, target: Target) -> None:
        super().__init__(target, endpoint(target.base_url, "OPENAI_BASE_URL", _OPENAI))
        is_openais = self.facts.maker == "openai"
        self._marks_cache = is_openais and self.facts.listed and self.facts.charges_for_caching
        self.limits = replace(
            self.limits,
            billed=bool(self.facts.maker) or public_url(self._url) == _OPENAI,
            marks_cache=self._marks_cache,
            former_images=target.recipe(ModelFacts(), "openai"),
        )

    def open(self) -> None:
        self._key = api_key("OPENAI_API_KEY", required=self._target.base_url is None)

    def batches(self) -> BatchApi:
        return OpenAIBatches(self._client, self._api)

    def _messages(self, call: Call) -> list[dict[str, Any]]:
        return chat_messages(call, self._detail, _BREAKPOINT if self._marks_cache else {})

    def _own_fields(self, call: Call) -> dict[str, Any]:
        return super()._own_fields(call) | self._cache_options()

    def _responses_body(self, call: Call) -> dict[str, Any]:
        marked = response_input(call, self._detail, _BREAKPOINT if self._marks_cache else {})
        return super()._responses_body(call) | {"input": marked} | self._cache_options()

    def _cache_options(self) -> dict[str, Any]:
        """Left to itself, the model would write every photo to its cache, at a surcharge."""
        return {"prompt_cache_options": {"mode": "explicit"}} if self._marks_cache else {}


def detail_for(facts: ModelFacts, originals: bool) -> str:
    """OpenAI's `detail`. At "high" it would shrink an original itself."""
    return "original" if originals and facts.original else "high"


def at_detail(facts: ModelFacts, detail: str) -> ModelFacts:
    """The facts of a model, with the photo rule that holds at this detail."""
    if detail == "original" and facts.original:
        return replace(facts, images=facts.original)
    if detail != "low":
        return facts
    tokens = facts.tokens and replace(facts.tokens, per_tile=0)
    return replace(facts, images=ImageRecipe(long_side=512), tokens=tokens)


def openai_client(url: str, key: Any, timeout: float, **options: Any) -> SdkClient:
    import openai

    address, query = split_query(url)
    client = openai.AsyncOpenAI(
        base_url=address,
        default_query=query,
        api_key=key,
        max_retries=0,
        timeout=timeout,
        **options,
    )
    return SdkClient(openai, client, timeout)
