"""Gemini, Grok and every other provider that litellm reaches."""

import os
from collections.abc import Sequence
from typing import Any

from msgspec.structs import replace

from ...core import Failure, InputError, Outcome, missing_extra, public_url
from ..backend import Call, Identity, Limits, NoOptions, Target
from ..failures import described, http_failure, no_answer
from ..pricing.model_facts import model_facts
from .chat_completions import chat_messages, read_chat
from .sdk import Api, endpoint, given

# Without these, importing litellm downloads two tables and reads any .env file nearby.
_OFFLINE_IMPORT = {
    "LITELLM_LOCAL_MODEL_COST_MAP": "True",
    "LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS": "True",
    "LITELLM_MODE": "PRODUCTION",
}


class LitellmBackend:
    libraries: Sequence[str] = ("litellm",)

    def __init__(self, target: Target) -> None:
        provider, slash, model = target.model.partition("/")
        if not slash:
            raise InputError(
                f"--backend litellm:{target.model} names no provider. Write litellm:PROVIDER/MODEL."
            )
        target.options_as(NoOptions)
        self._target = target
        self._url = _chosen_endpoint(target.base_url, provider)
        self._api = Api("", self._arguments, read_chat)
        self.facts = facts = model_facts(provider, model, target.warn)
        url = self._url and public_url(self._url)
        self.identity = Identity("litellm", target.model, target.recipe(facts, provider), url)
        self.limits = Limits(frozenset({"temperature", "reasoning_effort"}), facts.max_tokens)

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
        provider = self._target.model.partition("/")[0]
        if provider not in litellm.provider_list:
            raise InputError(
                f"--backend: litellm has no provider {provider!r}. Check its spelling."
            )
        found = litellm.validate_environment(self._target.model, api_base=self._url)
        if not found["keys_in_environment"] and found["missing_keys"]:
            names = " or ".join(found["missing_keys"])
            raise InputError(f"{self._target.model} needs credentials. Set {names}.")

    async def send(self, calls: Sequence[Call]) -> list[Outcome]:
        return [await self._complete(call) for call in calls]

    async def close(self) -> None:
        await self._litellm.close_litellm_async_clients()
        self._litellm.in_memory_llm_clients_cache.flush_cache()

    async def _complete(self, call: Call) -> Outcome:
        try:
            response = await self._litellm.acompletion(**self._api.write(call))
        except self._litellm.UnsupportedParamsError as error:
            return Failure("fatal", described(f"{error}"))
        except Exception as error:  # noqa: BLE001 (litellm lets its providers' own errors through)
            return _failure(error)
        return self._api.outcome(response.model_dump(warnings=False))

    def _arguments(self, call: Call) -> dict[str, Any]:
        params = call.request.params
        return given(
            model=self._target.model,
            messages=chat_messages(
                call, "high" if self._target.model.startswith("openai/") else None
            ),
            max_tokens=params.max_tokens,
            temperature=params.temperature,
            reasoning_effort=params.reasoning_effort,
            api_base=self._url,
            timeout=self._target.timeout,
            num_retries=0,
            max_retries=0,
        )


def _chosen_endpoint(base_url: str | None, provider: str) -> str | None:
    """litellm would read these variables itself, but the cache key has to know of them."""
    variables = [f"{provider.upper()}_BASE_URL", f"{provider.upper()}_API_BASE"]
    variable = next((name for name in variables if os.environ.get(name)), "")
    return endpoint(base_url, variable, "") if base_url or variable else None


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
    status = getattr(error, "status_code", 500)
    # With no such response, these are litellm's words for a success that it could not read.
    if status in (200, 400, 422):
        return no_answer("The response holds no answer", str(error))
    return replace(http_failure(status, {}, str(error)), maybe_billed=True)
