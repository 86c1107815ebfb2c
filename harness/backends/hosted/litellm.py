"""Gemini, Grok and every other provider that litellm reaches."""

import os
from collections.abc import Sequence
from copy import deepcopy
from typing import Any

from msgspec.structs import replace

from ...core import (
    Failure,
    InputError,
    Outcome,
    Params,
    missing_extra,
    public_url,
    stated_allowances,
)
from ..backend import Call, HostedOptions, Identity, Limits, Target
from ..failures import described, http_failure, no_answer
from ..pricing.model_facts import ANY_THINKING, EFFORTS, ModelFacts
from .access import endpoint
from .anthropic import CACHE_CONTROL, claude_thinking
from .bodies import Api, given
from .chat_completions import chat_messages, chat_usage, effort_of, read_chat, response_format
from .clouds import CLOUDS, Cloud
from .openai import at_detail, detail_for
from .tool_calls import chat_tools

# Without these, importing litellm downloads two tables and reads any .env file nearby.
_OFFLINE_IMPORT = {
    "LITELLM_LOCAL_MODEL_COST_MAP": "True",
    "LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS": "True",
    "LITELLM_MODE": "PRODUCTION",
}

_NOT_CREDENTIALS = ("AZURE_API_VERSION", "OLLAMA_API_BASE")  # litellm has defaults for these.


class LitellmBackend:
    """`litellm:PROVIDER/MODEL`, or a `cloud`'s own route, whose models' names lack the provider."""

    libraries: Sequence[str] = ("litellm",)

    def __init__(self, target: Target, cloud: Cloud | None = None) -> None:
        provider, model = (cloud.provider, target.model) if cloud else _split(target.model)
        self._target, self._provider, self._cloud = target, provider, cloud
        self._url = _chosen_endpoint(target.base_url, provider, cloud.addresses if cloud else ())
        # litellm's plain ollama/ reports a reply that was cut off as whole.
        self._model = f"{'ollama_chat' if provider == 'ollama' else provider}/{model}"
        model = target.options_as(HostedOptions).model or model
        if cloud:
            facts = target.facts(provider, model, presume_thinking=True)
        else:
            facts = _with_litellms_efforts(target.facts(provider, model))
        is_openais = facts.maker == "openai" or provider == "openai"
        self._detail = detail_for(facts, target.originals) if is_openais else None
        self.facts = facts = at_detail(facts, self._detail or "")
        settings = given(
            api="chat" if provider == "ollama" else None,
            detail="original" if self._detail == "original" else None,
        )
        url, recipe = self._url and public_url(self._url), target.recipe(facts, provider)
        self.identity = Identity(
            cloud.route if cloud else "litellm", target.model, recipe, url, settings
        )
        # Without `detail`, OpenAI's reasoning models saw photos at their full size.
        saw_more = facts.original and provider != "openai"
        self.limits = Limits(
            frozenset({"temperature", "reasoning_effort", "schema", "extra_body", "tools"}),
            facts.max_tokens,
            thinking=ANY_THINKING,
            billed=not provider.startswith("ollama") and bool(facts.maker or not target.base_url),
            marks_cache=not facts.caches_unasked,
            former_images=None if saw_more else target.recipe(ModelFacts(), provider),
        )
        self._api = Api("", self._arguments, read_chat, chat_usage)

    def open(self) -> None:
        for name, value in _OFFLINE_IMPORT.items():
            os.environ.setdefault(name, value)
        try:
            import litellm
        except ImportError as error:
            raise missing_extra("litellm", f"--backend {self._target.model}", error) from None
        litellm.suppress_debug_info = True
        litellm.telemetry = False
        self._litellm = litellm
        if self._provider not in litellm.provider_list:
            raise InputError(
                f"--backend: litellm has no provider {self._provider!r}. Check its spelling."
            )
        self._account = dict(self._cloud.defaults) if self._cloud else {}
        if cloud := CLOUDS.get(self._provider):
            self._account |= cloud.account()
            return
        found = litellm.validate_environment(self._model, api_base=self._url)
        missing = [name for name in found["missing_keys"] if name not in _NOT_CREDENTIALS]
        if self._provider == "azure":
            missing = [name for name in missing if not os.environ.get(name)]
        if not found["keys_in_environment"] and missing:
            raise InputError(f"{self._target.model} needs credentials. Set {' or '.join(missing)}.")

    async def send(self, calls: Sequence[Call]) -> list[Outcome]:
        return [await self._complete(call) for call in calls]

    async def close(self) -> None:
        await self._litellm.close_litellm_async_clients()
        self._litellm.in_memory_llm_clients_cache.flush_cache()

    async def _complete(self, call: Call) -> Outcome:
        try:
            response = await self._litellm.acompletion(**self._api.body(call))
        except self._litellm.UnsupportedParamsError as error:
            return Failure("fatal", described(f"{error}"))
        except Exception as error:  # noqa: BLE001 (litellm lets its providers' own errors through)
            return _failure(error)
        outcome = self._api.outcome(response.model_dump(warnings=False))
        return replace(outcome, allowances=stated_allowances(_headers_of(response)))

    def _arguments(self, call: Call) -> dict[str, Any]:
        params = call.request.params
        cache_mark = CACHE_CONTROL if self.limits.marks_cache else {}
        return given(
            model=self._model,
            messages=chat_messages(call, self._detail, cache_mark),
            max_tokens=params.max_tokens,
            temperature=params.temperature,
            **self._thinking(params),
            response_format=response_format(params),
            tools=deepcopy(chat_tools(params)),
            extra_body=deepcopy(params.extra_body),  # litellm takes it apart.
            api_base=self._url,
            timeout=self._target.timeout_for(params),
            num_retries=0,
            max_retries=0,
            **self._account,
        )

    def _thinking(self, params: Params) -> dict[str, Any]:
        effort, maker = params.reasoning_effort, self.facts.maker
        if maker == "anthropic":
            return {"reasoning_effort": effort, "thinking": claude_thinking(params, self.facts)}
        if params.thinking_budget:
            return {"thinking": {"type": "enabled", "budget_tokens": params.thinking_budget}}
        if params.thinking == "on" and not effort and maker == "gemini":
            return {"thinking": {"type": "enabled"}}
        if params.thinking == "on" and maker == "xai":  # It always thinks, and some take no effort.
            return {"reasoning_effort": effort}
        return {"reasoning_effort": effort_of(params)}


def _split(name: str) -> tuple[str, str]:
    provider, slash, model = name.partition("/")
    if not slash:
        raise InputError(
            f"--backend litellm:{provider} names no provider. Write litellm:PROVIDER/MODEL."
        )
    return provider, model


def _with_litellms_efforts(facts: ModelFacts) -> ModelFacts:
    """litellm turns any effort into Claude's thinking, and has a word of its own for none."""
    if facts.maker == "anthropic" and facts.thinking:
        return replace(facts, efforts=EFFORTS, effort_needs_thinking=False)
    return replace(facts, efforts=(*facts.efforts, "disable")) if facts.efforts else facts


def _chosen_endpoint(base_url: str | None, provider: str, others: Sequence[str]) -> str | None:
    """litellm would read these variables itself, but the cache key has to know of them."""
    variables = [f"{provider.upper()}_BASE_URL", f"{provider.upper()}_API_BASE", *others]
    variable = next((name for name in variables if os.environ.get(name)), "")
    return endpoint(base_url, variable, "") if base_url or variable else None


def _headers_of(response: Any) -> dict[str, str]:
    """The provider's headers, which litellm passes on under a prefix."""
    passed_on = getattr(response, "_hidden_params", {}).get("additional_headers") or {}
    return {name.lower().removeprefix("llm_provider-"): value for name, value in passed_on.items()}


def _failure(error: BaseException) -> Failure:
    """Prefer the provider's own response: litellm rewrites statuses and drops error codes."""
    original = None
    link: BaseException | None = error
    while link is not None:
        response = getattr(link, "response", None)
        if hasattr(response, "status_code") and not type(link).__module__.startswith("litellm"):
            original = response
        link = link.__cause__ or link.__context__
    if original is not None and original.status_code >= 400:
        return http_failure(original.status_code, original.headers, original.text)
    if type(error).__name__ == "ContentPolicyViolationError":
        return Failure("rejected", described(str(error)), blocked=True)
    status = getattr(error, "status_code", 500)
    # With no such response, these are litellm's words for a success that it could not read.
    if status in (200, 400, 422):
        return replace(no_answer("The response holds no answer", str(error)), cause="no answer")
    return replace(http_failure(status, {}, str(error)), maybe_billed=status != 429)
