"""Gemini, Grok and every other provider that litellm reaches.

litellm gives Claude on Vertex a schema as a tool. Its routes have no limit on a response's size.
"""

import os
import re
from collections.abc import Sequence
from copy import deepcopy
from importlib.util import find_spec
from typing import Any

from msgspec.structs import replace

from ...core import (
    Failure,
    InputError,
    Outcome,
    Params,
    Request,
    is_secret_name,
    keep_key_secret,
    missing_extra,
    public_url,
    stated_rate_limits,
)
from ..backend import (
    FEW_CALLS,
    USUAL_CALLS,
    Call,
    HostedOptions,
    Identity,
    Limits,
    RequestChange,
    Target,
)
from ..failures import CallError, clean_message, http_failure, no_answer
from ..pricing.model_facts import ANY_THINKING, EFFORTS, ModelFacts, open_model_max_tokens
from .access import endpoint
from .anthropic import CACHE_CONTROL, claude_thinking
from .bodies import merged, without_none
from .chat_completions import CHAT_STREAM, chat_api, chat_messages, effort_of, response_format
from .clouds import CLOUDS, Cloud
from .gateways import OLLAMA_CONTEXT_ADVICE
from .openai import NO_TRAINING, STANDARD_TIER, at_detail, detail_for
from .quirks import Quirks
from .streams import complete_response
from .tool_calls import chat_tools

# Without these, importing litellm downloads two tables and reads any .env file nearby.
_OFFLINE_IMPORT = {
    "LITELLM_LOCAL_MODEL_COST_MAP": "True",
    "LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS": "True",
    "LITELLM_MODE": "PRODUCTION",
}

_NOT_CREDENTIALS = ("AZURE_API_VERSION", "OLLAMA_API_BASE")  # litellm has defaults for these.


class LitellmBackend:
    """The route `litellm:PROVIDER/MODEL`, or with `cloud`, `bedrock:MODEL` or `vertex:MODEL`."""

    libraries: Sequence[str] = ("litellm",)

    def __init__(self, target: Target, cloud: Cloud | None = None) -> None:
        provider, model = (cloud.provider, target.model) if cloud else _split(target.model)
        self._target, self._provider, self._cloud = target, provider, cloud
        self._url = _chosen_endpoint(target.base_url, provider, cloud.addresses if cloud else ())
        # litellm's plain ollama/ reports a reply that was cut off as complete.
        self._model = f"{'ollama_chat' if provider == 'ollama' else provider}/{model}"
        model = target.options_as(HostedOptions).model or model
        if cloud:
            facts = target.facts(provider, model, presume_thinking=True)
        else:
            facts = _with_litellms_efforts(target.facts(provider, model))
        is_openai_model = facts.maker == "openai" or provider == "openai"
        self._base_model = None  # The model behind a Bedrock ARN, from --option model.
        if provider == "bedrock" and "arn:" in target.model and "arn:" not in model and facts.maker:
            self._base_model = model
        self._detail = detail_for(facts, target.originals) if is_openai_model else None
        self.facts = facts = at_detail(facts, self._detail or "")
        settings = without_none(
            api="chat" if provider == "ollama" else None,
            detail="original" if self._detail == "original" else None,
            base_model=self._base_model and facts.name,
        )
        url, recipe = self._url and public_url(self._url), target.recipe(facts, provider)
        self.identity = Identity(
            cloud.route if cloud else "litellm", target.model, recipe, url, settings
        )
        # Earlier releases sent no `detail`, so OpenAI's reasoning models saw photos at full size.
        saw_full_size = facts.original and provider != "openai"
        change = None
        if self._base_model:
            change = RequestChange("base_model", self._depends_on_base_model)
        is_billed = not provider.startswith("ollama") and bool(facts.maker or not target.base_url)
        self.limits = Limits(
            frozenset({"temperature", "reasoning_effort", "schema", "extra_body", "tools"}),
            facts.max_tokens if facts.maker or facts.reasons else open_model_max_tokens(model),
            thinking=ANY_THINKING,
            concurrency=USUAL_CALLS if is_billed else FEW_CALLS,
            adapts=True,
            billed=is_billed,
            uses_cache_breakpoints=not facts.caches_automatically,
            former_images=None if saw_full_size else target.recipe(ModelFacts(), provider),
            change=change,
            why_unsupported=self._why_unsupported,
            may_ignore_max_tokens=bool(target.base_url)
            or provider == "openrouter"
            or not facts.maker,
            context_advice=OLLAMA_CONTEXT_ADVICE if provider.startswith("ollama") else None,
        )
        self._api = chat_api(self._arguments)
        self._quirks = Quirks(self._api)

    def open(self) -> None:
        try:
            self._litellm = litellm = _import_litellm()
        except ImportError as error:
            raise missing_extra("litellm", f"--backend {self._target.model}", error) from None
        for name in filter(is_secret_name, os.environ):  # litellm finds its keys by itself.
            keep_key_secret(os.environ[name].strip())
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
        return [await self._quirks.ask(c, self._arguments(c), self._complete) for c in calls]

    async def close(self) -> None:
        await self._litellm.close_litellm_async_clients()
        self._litellm.in_memory_llm_clients_cache.flush_cache()

    async def _complete(self, arguments: dict[str, Any]) -> Outcome:
        try:
            response = await self._litellm.acompletion(**arguments)
            if arguments.get("stream"):
                body = await _streamed(response)
            else:
                body = response.model_dump(warnings=False)
        except CallError as error:
            return error.failure
        except self._litellm.UnsupportedParamsError as error:
            return Failure("fatal", clean_message(f"{error}"))
        except Exception as error:  # noqa: BLE001 (litellm lets its providers' own errors through)
            return _failure(error)
        outcome = self._api.outcome(body)
        return replace(outcome, rate_limits=stated_rate_limits(_headers_of(response)))

    def _arguments(self, call: Call) -> dict[str, Any]:
        """The keyword arguments of `litellm.acompletion` for one call."""
        params = call.request.params
        cache_mark = CACHE_CONTROL if self.limits.uses_cache_breakpoints else {}
        is_at_openai = self._provider == "openai" and self.facts.maker
        extra_body = params.extra_body or {}
        if self._provider == "openrouter":
            extra_body = merged(NO_TRAINING, extra_body)
        return without_none(
            model=self._model,
            messages=chat_messages(call, self._detail, cache_mark),
            **self._controls(params),
            tools=deepcopy(chat_tools(params)),
            **({"store": False} | STANDARD_TIER if is_at_openai else {}),
            extra_body=deepcopy(extra_body) or None,  # litellm modifies it in place.
            api_base=self._url,
            timeout=self._target.timeout_for(params),
            num_retries=0,
            max_retries=0,
            **self._account,
        )

    def _controls(self, params: Params) -> dict[str, Any]:
        """The arguments that litellm translates for each model in its own way."""
        return without_none(
            max_tokens=params.max_tokens,
            temperature=params.temperature,
            **self._thinking(params),
            response_format=response_format(params),
            base_model=self._base_model and _bedrock_id(self._base_model, self.facts),
        )

    def _depends_on_base_model(self, request: Request) -> bool:
        """Whether knowing the model behind an ARN changes how litellm sends this request."""
        params = request.params
        return bool(params.schema) or (self.facts.adaptive and params.asks_for_thinking)

    def _why_unsupported(self, params: Params) -> str | None:
        """Why litellm would reject or weaken these parameters, or None if it would send them."""
        controls = {
            "--temperature": params.temperature,
            "--reasoning-effort": params.reasoning_effort,
            "--thinking": params.thinking,
            "--constrain": params.schema,
        }
        flags = " or ".join(without_none(**controls))
        if not flags or not find_spec("litellm"):
            return None
        litellm = _import_litellm()
        provider, _, model = self._model.partition("/")
        if provider not in litellm.provider_list:
            return None  # `open` reports the unknown provider.
        fix = "Leave it out."
        if "arn:" in model and not self._base_model:
            fix = "Say which model the ARN stands for, with --option model=NAME."
            if not self.facts.maker and (params.schema or params.asks_for_thinking):
                return f"how to ask for thinking or a schema depends on the model. {fix}"
        try:
            sent = litellm.utils.get_optional_params(
                model=model, custom_llm_provider=provider, **self._controls(params)
            )
        except litellm.BadRequestError as error:
            cause = re.split(r"(?:, for model|\. To drop|\. Set `)", clean_message(str(error)))[0]
            return f"litellm refuses {flags} ({cause}). {fix}"
        if params.schema and "tools" in sent and not sent.get("tool_choice"):
            return f"by this route, --constrain would hold the reply to no schema. {fix}"
        return None

    def _thinking(self, params: Params) -> dict[str, Any]:
        effort, maker = params.reasoning_effort, self.facts.maker
        if maker == "anthropic":
            return {"reasoning_effort": effort, "thinking": claude_thinking(params, self.facts)}
        if params.thinking_budget:
            return {"thinking": {"type": "enabled", "budget_tokens": params.thinking_budget}}
        if params.thinking == "on" and not effort and maker == "gemini":
            return {"thinking": {"type": "enabled"}}
        # Grok always thinks, and some versions reject an effort, so no default is sent.
        if params.thinking == "on" and maker == "xai":
            return {"reasoning_effort": effort}
        return {"reasoning_effort": effort_of(params)}


def _import_litellm() -> Any:
    for name, value in _OFFLINE_IMPORT.items():
        os.environ.setdefault(name, value)
    import litellm

    litellm.suppress_debug_info = True
    litellm.telemetry = False
    return litellm


def _bedrock_id(given_name: str, facts: ModelFacts) -> str:
    """A model's id at Bedrock, as litellm's table has it. Some ids add a date and a version."""
    table = _import_litellm().model_cost
    plain = f"us.{facts.maker}.{facts.name}"
    versioned = re.compile(rf"{re.escape(plain)}(-\d{{8}})?(-v\d(:\d+)?)?")
    if "." in given_name.partition("-")[0] and given_name in table:
        return given_name
    return next(filter(versioned.fullmatch, table), plain)


async def _streamed(stream: Any) -> dict[str, Any]:
    """Assemble the response from litellm's stream. Raises CallError if it is incomplete."""
    chunks = []
    try:
        async for chunk in stream:
            chunks.append(chunk.model_dump(warnings=False))
    except Exception:
        if not chunks:
            raise
    return complete_response(chunks, CHAT_STREAM)


def _split(name: str) -> tuple[str, str]:
    provider, slash, model = name.partition("/")
    if not slash:
        raise InputError(
            f"--backend litellm:{provider} names no provider. Write litellm:PROVIDER/MODEL."
        )
    return provider, model


def _with_litellms_efforts(facts: ModelFacts) -> ModelFacts:
    """Adjust a model's effort levels to those that litellm accepts for it.

    litellm turns an effort into Claude's thinking, and sends "minimal" as "low", so that level is
    left out. For makers other than Anthropic and OpenAI it also accepts "disable" for "none".
    """
    if facts.maker == "anthropic" and facts.thinking:
        levels = facts.efforts if facts.adaptive else EFFORTS[EFFORTS.index("low") :]
        none = ("none",) if "off" in facts.thinking else ()
        return replace(facts, efforts=(*none, *levels), effort_needs_thinking=False)
    can_stop = "none" in facts.efforts and facts.maker != "openai"
    return replace(facts, efforts=(*facts.efforts, "disable")) if can_stop else facts


def _chosen_endpoint(base_url: str | None, provider: str, others: Sequence[str]) -> str | None:
    """The address from --base-url or the environment, or None for the provider's default.

    litellm would read these variables itself, but the address must be part of the cache key.
    """
    variables = [f"{provider.upper()}_BASE_URL", f"{provider.upper()}_API_BASE", *others]
    variable = next((name for name in variables if os.environ.get(name)), "")
    return endpoint(base_url, variable, "") if base_url or variable else None


def _headers_of(response: Any) -> dict[str, str]:
    """The provider's headers, which litellm passes on under a prefix."""
    passed_on = getattr(response, "_hidden_params", {}).get("additional_headers") or {}
    return {name.lower().removeprefix("llm_provider-"): value for name, value in passed_on.items()}


def _failure(error: BaseException) -> Failure:
    """Classify a litellm exception, by the provider's own response if the exception holds one.

    litellm rewrites statuses and drops error codes.
    """
    original = None
    cause: BaseException | None = error
    while cause is not None:
        response = getattr(cause, "response", None)
        if hasattr(response, "status_code") and not type(cause).__module__.startswith("litellm"):
            original = response
        cause = cause.__cause__ or cause.__context__
    if original is not None and original.status_code >= 400:
        return http_failure(original.status_code, original.headers, original.text)
    if type(error).__name__ == "ContentPolicyViolationError":
        return Failure("rejected", clean_message(str(error)), blocked=True)
    status = getattr(error, "status_code", 500)
    # Without an error response, these statuses mean a success that litellm could not parse.
    if status in (200, 400, 422) or "finished with MALFORMED_" in str(error):
        return replace(no_answer("The response holds no answer", str(error)), cause="no answer")
    return replace(http_failure(status, {}, str(error)), maybe_billed=status != 429)
