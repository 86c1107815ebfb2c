"""Azure, OpenRouter and Ollama, which all speak OpenAI's formats."""

import asyncio
import os
import re
from collections.abc import Awaitable, Callable
from typing import Any
from urllib.parse import quote, unquote, urlencode, urlsplit

from msgspec.structs import replace

from ...core import InputError
from ..backend import Call, Target
from ..failures import clean_message
from ..pricing.model_facts import ANY_THINKING
from .access import api_key, endpoint, first_set
from .anthropic import CACHE_CONTROL
from .bodies import merged, without_none
from .openai import NO_TRAINING, OpenAILike, openai_client
from .sdk import SdkClient

_ENTRA_SCOPE = "https://cognitiveservices.azure.com/.default"
_OLLAMA_PORT = 11434
OLLAMA_CONTEXT_ADVICE = "Raise OLLAMA_CONTEXT_LENGTH on the server, or pass a --resolution."


class AzureBackend(OpenAILike):
    """Azure OpenAI, where the model's name is that of a deployment."""

    route, _max_tokens_field = "azure", "max_completion_tokens"

    def __init__(self, target: Target) -> None:
        variable = first_set("AZURE_OPENAI_ENDPOINT", "AZURE_API_BASE")
        if not (target.base_url or os.environ.get(variable)):
            raise InputError(
                "--backend azure: needs your resource's address. Set AZURE_OPENAI_ENDPOINT to it, "
                "as https://NAME.openai.azure.com."
            )
        super().__init__(target, _azure_address(endpoint(target.base_url, variable, "")))
        named = re.search(r"/deployments/([^/?]+)", self._url)
        if named and unquote(named[1]) != target.model:
            raise InputError(
                f"--backend azure:{target.model}: the address is that of the deployment "
                f"{unquote(named[1])}, which would answer instead. End the address before /openai."
            )
        if not self.facts.maker:
            target.warn(
                f"The deployment {target.model} does not say which model it is, so its price and "
                "photo rule are unknown. Pass --option model=NAME before you buy replies."
            )

    def open(self) -> None:
        variable = first_set("AZURE_OPENAI_API_KEY", "AZURE_API_KEY", "AZURE_OPENAI_AD_TOKEN")
        self._key = api_key(variable) if os.environ.get(variable) else _entra_tokens()
        is_key = isinstance(self._key, str) and variable.endswith("KEY")
        self._headers = {"api-key": self._key} if is_key else {}

    def _route_fields(self, call: Call) -> dict[str, Any]:
        return super()._route_fields(call) | {"store": False}

    def _connect(self) -> SdkClient:
        """Use the v1 API, which needs no version, unless the environment names a dated one."""
        url = self._url
        version = os.environ.get(first_set("OPENAI_API_VERSION", "AZURE_API_VERSION"))
        if version and url.endswith("/openai/v1") and version not in ("v1", "preview", "latest"):
            is_chat = self.identity.settings["api"] == "chat"
            path = f"/deployments/{quote(self._target.model)}" if is_chat else ""
            url = f"{url.removesuffix('/v1')}{path}?{urlencode({'api-version': version})}"
        return openai_client(url, self._key, self._target, default_headers=self._headers)


def _azure_address(url: str) -> str:
    """The base URL for an address copied from the portal: a resource's, or a deployment's."""
    parts = urlsplit(url)
    path = parts.path.rstrip("/").removesuffix("/chat/completions").removesuffix("/responses")
    if "/openai/" not in f"{path}/":
        path += "/openai/v1"
    elif path.endswith("/openai") and not parts.query:
        path += "/v1"
    return parts._replace(path=path).geturl()


def _entra_tokens() -> Callable[[], Awaitable[str]]:
    """A source of fresh Entra tokens, by `az login`, a managed identity or a service principal."""
    fix = "Set AZURE_OPENAI_API_KEY, or sign in with `az login`"
    try:
        from azure.core.exceptions import AzureError
        from azure.identity import DefaultAzureCredential, get_bearer_token_provider
    except ImportError:
        raise InputError(f'azure: has no key. {fix} after: pip install ".[azure]"') from None
    token = get_bearer_token_provider(DefaultAzureCredential(), _ENTRA_SCOPE)
    try:
        token()
    except AzureError as error:
        raise InputError(f"azure: has no key ({clean_message(str(error))}). {fix}.") from None
    return lambda: asyncio.to_thread(token)


class OpenRouterBackend(OpenAILike):
    route, _max_tokens_field = "openrouter", "max_tokens"
    _has_responses = False

    def __init__(self, target: Target) -> None:
        variable = first_set("OPENROUTER_BASE_URL", "OPENROUTER_API_BASE")
        super().__init__(
            target, endpoint(target.base_url, variable, "https://openrouter.ai/api/v1")
        )
        is_claude = self.facts.maker == "anthropic"
        self.limits = replace(
            self.limits,
            thinking=ANY_THINKING,
            uses_cache_breakpoints=is_claude,
            may_ignore_max_tokens=True,
        )
        self._cache_mark = CACHE_CONTROL if is_claude else {}

    def open(self) -> None:
        self._key = api_key("OPENROUTER_API_KEY")

    def _route_fields(self, call: Call) -> dict[str, Any]:
        params = call.request.params
        reasoning = without_none(
            effort=params.reasoning_effort,
            max_tokens=params.thinking_budget,
            enabled={"on": True, "off": False}.get(str(params.thinking)),
        )
        has_controls = reasoning or params.schema or params.logprobs or params.token_logprobs
        # Without this, OpenRouter may pick a host that silently ignores those parameters.
        strict = {"require_parameters": True} if has_controls else None
        return merged(NO_TRAINING, without_none(reasoning=reasoning or None, provider=strict))

    def _service_tier(self) -> dict[str, Any]:
        """Send no service tier, since OpenRouter states its charge."""
        return {}


class OllamaBackend(OpenAILike):
    route, _max_tokens_field = "ollama", "max_tokens"
    _has_responses = False

    def __init__(self, target: Target) -> None:
        variable = first_set("OLLAMA_HOST", "OLLAMA_API_BASE")
        host = (target.base_url or os.environ.get(variable) or "localhost").strip().rstrip("/")
        if "://" not in host:
            host = f"http://{host}" if ":" in host else f"http://{host}:{_OLLAMA_PORT}"
        super().__init__(target, f"{endpoint(host.removesuffix('/v1'), variable, '')}/v1")
        # Ollama may run only one request at once, and time in its queue counts against --timeout.
        self.limits = replace(
            self.limits,
            free=True,
            billed=False,
            concurrency=2,
            context_advice=OLLAMA_CONTEXT_ADVICE,
        )

    def open(self) -> None:
        self._key = api_key("OLLAMA_API_KEY", required=False)
