"""What the backends built on the openai and anthropic SDKs share."""

import asyncio
import json
import os
from collections.abc import Callable, Sequence
from types import ModuleType
from typing import Any
from urllib.parse import urlsplit

import msgspec

from ..core import InputError, Outcome, without_secrets
from .backend import Call
from .failures import connection_failure, http_failure, no_answer


class Api(msgspec.Struct, frozen=True):
    """One HTTP endpoint: where it is, how a call is written and how its response is read."""

    path: str
    write: Callable[[Call], dict[str, Any]]
    read: Callable[[dict[str, Any]], Outcome]

    def outcome(self, body: object) -> Outcome:
        try:
            if isinstance(body, dict):
                return self.read(body)
        except (AttributeError, LookupError, TypeError, ValueError):
            pass  # Whatever shape it has, it is not the documented one.
        return no_answer("The response holds no answer", body)


class SdkClient:
    """Posts through an SDK's client, which brings authentication, versions and proxies.

    The body is encoded here and the response is read as plain JSON. That halves the work per call,
    and a paid reply cannot be lost to the SDK's validation.
    """

    def __init__(self, sdk: ModuleType, client: Any, timeout: float) -> None:
        self._sdk, self._client, self._timeout = sdk, client, timeout

    async def send(self, api: Api, calls: Sequence[Call]) -> list[Outcome]:
        return [await self._post(api, call) for call in calls]

    async def _post(self, api: Api, call: Call) -> Outcome:
        import httpx2

        try:
            async with asyncio.timeout(self._timeout):
                response = await self._client.post(
                    api.path, content=msgspec.json.encode(api.write(call)), cast_to=httpx2.Response
                )
        except self._sdk.APIStatusError as error:
            return http_failure(error.status_code, error.response.headers, error.response.text)
        except (self._sdk.APIError, httpx2.HTTPError, TimeoutError) as error:
            return connection_failure(error)
        try:
            body = json.loads(response.content)
        except (ValueError, RecursionError):
            return no_answer("The response is not JSON", response.text)
        return api.outcome(body)

    async def close(self) -> None:
        await self._client.close()


def endpoint(base_url: str | None, variable: str, default: str) -> str:
    url = (base_url or os.environ.get(variable) or default).strip()
    try:
        parts = urlsplit(url)
        usable = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        usable = False
    if not usable:
        raise InputError(
            f"{'--base-url' if base_url else variable}: {without_secrets(url)!r} is not an "
            "address. Write it like http://localhost:8000/v1."
        )
    return url


def api_key(variable: str, *, required: bool = True) -> str:
    key = os.environ.get(variable, "").strip()
    if not key and required:
        raise InputError(f"{variable} is not set. Set it to your API key: export {variable}=...")
    if not (key.isascii() and key.isprintable()):
        raise InputError(f"{variable} holds characters that no key has. Copy the key again.")
    return key or "none"
