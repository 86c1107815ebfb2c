"""OpenAI, and any server that imitates it."""

import re
from collections.abc import Sequence
from typing import Any, Literal
from urllib.parse import urlsplit

from msgspec.structs import replace

from ...core import Failure, ImageRecipe, InputError, Outcome, public_url
from ..backend import FEW_CALLS, USUAL_CALLS, Call, HostedOptions, Identity, Limits, Part, Target
from ..pricing.model_facts import ModelFacts, Retirement, open_model_max_tokens
from .access import api_key, endpoint
from .batching import BatchApi
from .bodies import Api, without_none
from .chat_completions import (
    chat_api,
    chat_messages,
    effort_of,
    logprob_fields,
    response_format,
)
from .model_list import retirement_in_list
from .openai_batches import OpenAIBatches
from .openai_responses import (
    RESPONSES_STREAM,
    poll_path,
    read_response,
    response_input,
    response_usage,
    text_format,
)
from .sdk import SdkBackend, SdkClient
from .tool_calls import chat_tools, responses_tools

_OPENAI = "https://api.openai.com/v1"
_RESPONSES_ONLY = re.compile(
    r"(gpt-|o\d).*(-pro|codex|deep-research|cyber|rosalind|-law|-healthcare)"
)
_TAKES_MINUTES = re.compile(r"-pro|deep-research")
_LOGPROBS = frozenset({"logprobs", "token_logprobs"})
STANDARD_TIER = {"service_tier": "default"}
NO_TRAINING = {"provider": {"data_collection": "deny"}}
"""Tells OpenRouter to use only hosts that neither keep the photos nor train on them."""
_CONTEXT_ADVICE = "Start the server with a larger one, or pass a --resolution."
_BREAKPOINT = {"prompt_cache_breakpoint": {"mode": "explicit"}}


class _Options(HostedOptions):
    api: Literal["chat", "responses"] | None = None
    # Always sent: left out, it means "high" to some models and "original" to others.
    detail: Literal["high", "low", "original"] | None = None
    cap: Literal["max_tokens", "max_completion_tokens"] | None = None
    """The name of the request field in which the server takes the token limit."""
    mark_cache: bool | None = None
    """Whether to send OpenAI's cache breakpoints. By default only OpenAI's own API gets them."""
    background: bool | None = None
    """Whether to run a response in the background and poll for it. The default for pro models."""


class OpenAILike(SdkBackend):
    """The base of the routes that use OpenAI's formats. A subclass supplies address and key."""

    libraries: Sequence[str] = ("openai",)
    route: str
    _max_tokens_field: str | None
    """The name of the request field for the token limit. If None, both names are sent."""
    _presumes_thinking = True
    _has_responses = True

    def __init__(self, target: Target, url: str) -> None:
        self._target, self._url = target, url
        self._options = options = target.options_as(_Options)
        self._cache_mark: Part = {}
        self._in_background = options.background
        model = options.model or target.model
        facts = target.facts(self.route, model, presume_thinking=self._presumes_thinking)
        self._detail = options.detail or detail_for(facts, target.originals)
        self.facts = facts = at_detail(facts, self._detail)
        for_tools = target.uses_tools and facts.tools_need_responses and self._has_responses
        needs_responses = for_tools or _RESPONSES_ONLY.match(facts.name)
        api = options.api or ("responses" if needs_responses else "chat")
        self._api = self._chat_api() if api == "chat" else self._responses_api()
        if options.background and api == "chat":
            raise InputError("--option background: needs --option api=responses too.")
        recipe, settings = target.recipe(facts, "openai"), {"api": api, "detail": self._detail}
        self.identity = Identity(self.route, target.model, recipe, public_url(url), settings)
        logprobs = _LOGPROBS if api == "chat" else frozenset()
        thinks = facts.reasons and bool(facts.maker)
        self.limits = Limits(
            frozenset({"temperature", "reasoning_effort", "schema", "extra_body", "tools"})
            | (frozenset() if thinks else logprobs),
            facts.max_tokens,
            without_thinking=logprobs,
            thinking=frozenset({"off", "on"}),
            adapts=True,
            billed=True,
            may_ignore_max_tokens=bool(target.base_urls),
        )

    def _connect(self) -> SdkClient:
        return openai_client(self._url, self._key, self._target)

    def _chat_api(self) -> Api:
        return chat_api(self._chat_body, live_fields=lambda call: self._service_tier())

    def _responses_api(self) -> Api:
        return Api(
            "/responses",
            self._responses_body,
            read_response,
            response_usage,
            live_fields=lambda call: (
                self._service_tier() | without_none(background=self._in_background or None)
            ),
            stream=RESPONSES_STREAM,
            optional_fields=("service_tier",),
            poll_path=poll_path,
        )

    def _service_tier(self) -> dict[str, Any]:
        """Ask for the service tier that has the list price, whatever the project's default is."""
        return STANDARD_TIER if self.facts.maker == "openai" else {}

    def _route_fields(self, call: Call) -> dict[str, Any]:
        """The fields of a Chat Completions body that differ from route to route."""
        return without_none(reasoning_effort=effort_of(call.request.params))

    def _chat_body(self, call: Call) -> dict[str, Any]:
        params = call.request.params
        name = self._options.cap or self._max_tokens_field
        limit_fields = [name] if name else ["max_completion_tokens", "max_tokens"]
        return without_none(
            model=self._target.model,
            messages=chat_messages(call, self._detail, self._cache_mark),
            **dict.fromkeys(limit_fields, self.facts.max_tokens_to_send(params)),
            temperature=params.temperature,
            response_format=response_format(params),
            tools=chat_tools(params),
            **logprob_fields(params, self.facts),
            **self._route_fields(call),
        )

    def _responses_body(self, call: Call) -> dict[str, Any]:
        params = call.request.params
        # OpenAI refuses summaries to unverified accounts, so only --thinking on asks for one.
        summary = "auto" if params.thinking == "on" else None
        # OpenAI is told to store nothing, so the reasoning must be sent back with the next turn.
        resends_reasoning = params.tools and self.facts.reasons
        return without_none(
            model=self._target.model,
            input=response_input(call, self._detail, self._cache_mark),
            max_output_tokens=params.max_tokens,
            temperature=params.temperature,
            reasoning=without_none(effort=effort_of(params), summary=summary) or None,
            text=text_format(params),
            tools=responses_tools(params),
            include=["reasoning.encrypted_content"] if resends_reasoning else None,
            store=False,
        )


class OpenAIBackend(OpenAILike):
    route, _presumes_thinking = "openai", False

    def __init__(self, target: Target) -> None:
        super().__init__(target, endpoint(target.base_url, "OPENAI_BASE_URL", _OPENAI))
        facts, is_openai = self.facts, public_url(self._url) == _OPENAI
        self._reaches_openai = is_openai or facts.maker == "openai"
        # OpenAI's models take only max_completion_tokens, and many other servers only max_tokens.
        self._max_tokens_field = "max_completion_tokens" if self._reaches_openai else None
        if self._in_background is None:
            self._in_background = is_openai and bool(_TAKES_MINUTES.search(facts.name))
        takes_marks = is_openai if self._options.mark_cache is None else self._options.mark_cache
        if takes_marks and facts.maker == "openai" and facts.listed and facts.charges_for_caching:
            self._cache_mark = _BREAKPOINT
        # Under a --timeout, even a server that answers to a hosted model's name is begun gently.
        is_local_and_timed = target.user_timeout and self._url.startswith("http://")
        may_queue = is_local_and_timed or not (facts.maker or is_openai)
        is_own_server = not facts.maker and self._url.startswith("http://")
        self.limits = replace(
            self.limits,
            max_tokens=facts.max_tokens if facts.maker else open_model_max_tokens(facts.name),
            concurrency=FEW_CALLS if may_queue else USUAL_CALLS,
            billed=bool(facts.maker) or is_openai,
            uses_cache_breakpoints=bool(self._cache_mark),
            context_advice=_CONTEXT_ADVICE if is_own_server else None,
            former_images=target.recipe(ModelFacts(), "openai"),
        )

    def open(self) -> None:
        self._key = api_key("OPENAI_API_KEY", required=self._target.base_url is None)

    async def send(self, calls: Sequence[Call]) -> list[Outcome]:
        """Send the calls, and send them again without `max_tokens` if the server rejects it.

        That happens when an alias on a proxy hides one of OpenAI's models.
        """
        sends_both = not (self._options.cap or self._max_tokens_field)
        outcomes = await super().send(calls)
        if sends_both and all(map(_rejects_max_tokens, outcomes)):
            self._max_tokens_field = "max_completion_tokens"
            return await super().send(calls)
        return outcomes

    def batches(self) -> BatchApi:
        return OpenAIBatches(self._client, self._api)

    async def listed_retirement(self) -> Retirement | None:
        return await retirement_in_list(self._client, "/models", self._target.model)

    def _service_tier(self) -> dict[str, Any]:
        return STANDARD_TIER if self._reaches_openai else {}

    def _route_fields(self, call: Call) -> dict[str, Any]:
        return super()._route_fields(call) | self._cache_options() | self._privacy()

    def _responses_body(self, call: Call) -> dict[str, Any]:
        return super()._responses_body(call) | self._cache_options() | self._privacy()

    def _privacy(self) -> dict[str, Any]:
        """The fields that stop the provider from keeping the photos, as it may by default."""
        if urlsplit(self._url).hostname == "openrouter.ai":
            return NO_TRAINING
        return {"store": False} if self._reaches_openai else {}

    def _cache_options(self) -> dict[str, Any]:
        """Turn off automatic caching, which would write every photo to the cache at a surcharge."""
        return {"prompt_cache_options": {"mode": "explicit"}} if self._cache_mark else {}


def _rejects_max_tokens(outcome: Outcome) -> bool:
    if not isinstance(outcome, Failure) or outcome.kind == "transient":
        return False
    return "max_tokens" in outcome.message and "max_completion_tokens" in outcome.message


def detail_for(facts: ModelFacts, originals: bool) -> str:
    """OpenAI's image `detail`. At "high", OpenAI would itself shrink a full-size photo."""
    return "original" if originals and facts.original else "high"


def at_detail(facts: ModelFacts, detail: str) -> ModelFacts:
    """The facts of a model, with the photo size and token rule that apply at this detail."""
    if detail == "original" and facts.original:
        return replace(facts, images=facts.original)
    if detail != "low":
        return facts
    tokens = facts.tokens and replace(facts.tokens, per_tile=0)
    return replace(facts, images=ImageRecipe(long_side=512), tokens=tokens)


def openai_client(url: str, key: Any, target: Target, **options: Any) -> SdkClient:
    import openai

    return SdkClient(openai, openai.AsyncOpenAI, url, target, api_key=key, **options)
