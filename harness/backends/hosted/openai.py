"""OpenAI, and any server that imitates it."""

import re
from collections.abc import Sequence
from typing import Any, Literal
from urllib.parse import urlsplit

from msgspec.structs import replace

from ...core import Failure, ImageRecipe, InputError, Outcome, public_url
from ..backend import Call, HostedOptions, Identity, Limits, Part, Target
from ..pricing.model_facts import ModelFacts, open_model_cap
from .access import api_key, endpoint
from .batching import BatchApi
from .bodies import Api, given
from .chat_completions import (
    chat_api,
    chat_messages,
    effort_of,
    logprob_fields,
    response_format,
)
from .openai_batches import OpenAIBatches
from .openai_responses import (
    RESPONSES_STREAM,
    read_response,
    response_input,
    response_usage,
    text_format,
    unfinished_at,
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
    """The one name under which a server takes the cap on a reply."""
    mark_cache: bool | None = None
    """The server takes OpenAI's marks for prompt caching. By default, only OpenAI's own does."""
    background: bool | None = None
    """Have a response written in the background, and poll for it. By default, a pro model's."""


class OpenAILike(SdkBackend):
    """A route that speaks OpenAI's formats. Each says where it is, and how it takes a key."""

    libraries: Sequence[str] = ("openai",)
    route: str
    _cap_name: str | None
    """The name under which it takes the cap on a reply. None for both the old and the new."""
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
        api = options.api or (
            "responses" if for_tools or _RESPONSES_ONLY.match(facts.name) else "chat"
        )
        self._api = {
            "chat": chat_api(self._chat_body, live_fields=lambda call: self._tier()),
            "responses": Api(
                "/responses",
                self._responses_body,
                read_response,
                response_usage,
                live_fields=lambda call: (
                    self._tier() | given(background=self._in_background or None)
                ),
                stream=RESPONSES_STREAM,
                optional_fields=("service_tier",),
                unfinished=unfinished_at,
            ),
        }[api]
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
            billed=True,
            may_ignore_cap=bool(target.base_urls),
        )

    def _connect(self) -> SdkClient:
        return openai_client(self._url, self._key, self._target)

    def _tier(self) -> dict[str, Any]:
        """The tier that the list price is for. Unasked, a project's own setting would apply."""
        return STANDARD_TIER if self.facts.maker == "openai" else {}

    def _own_fields(self, call: Call) -> dict[str, Any]:
        """Those of a Chat Completions body that differ from route to route."""
        return given(reasoning_effort=effort_of(call.request.params))

    def _chat_body(self, call: Call) -> dict[str, Any]:
        params = call.request.params
        cap = self._options.cap or self._cap_name
        return given(
            model=self._target.model,
            messages=chat_messages(call, self._detail, self._cache_mark),
            **dict.fromkeys(
                [cap] if cap else ["max_completion_tokens", "max_tokens"],
                self.facts.cap_to_send(params),
            ),
            temperature=params.temperature,
            response_format=response_format(params),
            tools=chat_tools(params),
            **logprob_fields(params, self.facts),
            **self._own_fields(call),
        )

    def _responses_body(self, call: Call) -> dict[str, Any]:
        params = call.request.params
        # Unasked, a summary would shut out the accounts that OpenAI has not verified.
        summary = "auto" if params.thinking == "on" else None
        return given(
            model=self._target.model,
            input=response_input(call, self._detail, self._cache_mark),
            max_output_tokens=params.max_tokens,
            temperature=params.temperature,
            reasoning=given(effort=effort_of(params), summary=summary) or None,
            text=text_format(params),
            tools=responses_tools(params),
            # Nothing is stored, so this is how the reasoning reaches the next turn.
            include=["reasoning.encrypted_content"]
            if params.tools and self.facts.reasons
            else None,
            store=False,
        )


class OpenAIBackend(OpenAILike):
    route, _presumes_thinking = "openai", False

    def __init__(self, target: Target) -> None:
        super().__init__(target, endpoint(target.base_url, "OPENAI_BASE_URL", _OPENAI))
        facts, is_openai = self.facts, public_url(self._url) == _OPENAI
        self._speaks_for_openai = is_openai or facts.maker == "openai"
        # OpenAI's models take only the new name, and many other servers know only the old.
        self._cap_name = "max_completion_tokens" if self._speaks_for_openai else None
        if self._in_background is None:
            self._in_background = is_openai and bool(_TAKES_MINUTES.search(facts.name))
        takes_marks = is_openai if self._options.mark_cache is None else self._options.mark_cache
        if takes_marks and facts.maker == "openai" and facts.listed and facts.charges_for_caching:
            self._cache_mark = _BREAKPOINT
        is_own_server = not facts.maker and self._url.startswith("http://")
        self.limits = replace(
            self.limits,
            max_tokens=facts.max_tokens if facts.maker else open_model_cap(facts.name),
            billed=bool(facts.maker) or is_openai,
            marks_cache=bool(self._cache_mark),
            context_advice=_CONTEXT_ADVICE if is_own_server else None,
            former_images=target.recipe(ModelFacts(), "openai"),
        )

    def open(self) -> None:
        self._key = api_key("OPENAI_API_KEY", required=self._target.base_url is None)

    async def send(self, calls: Sequence[Call]) -> list[Outcome]:
        """An alias may hide one of OpenAI's models, which shows by rejecting the cap's old name."""
        sends_both = not (self._options.cap or self._cap_name)
        outcomes = await super().send(calls)
        if sends_both and all(map(_asks_for_the_new_name, outcomes)):
            self._cap_name = "max_completion_tokens"
            return await super().send(calls)
        return outcomes

    def batches(self) -> BatchApi:
        return OpenAIBatches(self._client, self._api)

    def _tier(self) -> dict[str, Any]:
        return STANDARD_TIER if self._speaks_for_openai else {}

    def _own_fields(self, call: Call) -> dict[str, Any]:
        return super()._own_fields(call) | self._cache_options() | self._privacy()

    def _responses_body(self, call: Call) -> dict[str, Any]:
        return super()._responses_body(call) | self._cache_options() | self._privacy()

    def _privacy(self) -> dict[str, Any]:
        """Unasked, an OpenAI project's logging may keep the photos."""
        if urlsplit(self._url).hostname == "openrouter.ai":
            return NO_TRAINING
        return {"store": False} if self._speaks_for_openai else {}

    def _cache_options(self) -> dict[str, Any]:
        """Left to itself, the model would write every photo to its cache, at a surcharge."""
        return {"prompt_cache_options": {"mode": "explicit"}} if self._cache_mark else {}


def _asks_for_the_new_name(outcome: Outcome) -> bool:
    if not isinstance(outcome, Failure) or outcome.kind == "transient":
        return False
    return "max_tokens" in outcome.message and "max_completion_tokens" in outcome.message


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


def openai_client(url: str, key: Any, target: Target, **options: Any) -> SdkClient:
    import openai

    return SdkClient(openai, openai.AsyncOpenAI, url, target, api_key=key, **options)
