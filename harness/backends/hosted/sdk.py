"""What the hosted backends share: parts of their bodies, and the use of an SDK's client."""

import asyncio
import json
import os
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from types import ModuleType
from typing import Any
from urllib.parse import parse_qsl, urlsplit

import msgspec

from ...core import InputError, Outcome, Reply, Stop, Usage, clean_text, without_secrets
from ..backend import Call
from ..failures import CallError, connection_failure, http_failure, no_answer

_MISSHAPEN = (AttributeError, LookupError, TypeError, ValueError)


class Api(msgspec.Struct, frozen=True):
    """One HTTP endpoint: where it is, how a call is written and how its response is read."""

    path: str
    body: Callable[[Call], dict[str, Any]]
    read: Callable[[dict[str, Any]], Outcome]

    def write(self, call: Call) -> dict[str, Any]:
        """The body of a call, with the user's --extra-body merged into it."""
        return merged(self.body(call), call.request.params.extra_body or {})

    def outcome(self, body: object) -> Outcome:
        try:
            if isinstance(body, dict):
                return self.read(body)
        except _MISSHAPEN:
            pass  # Whatever shape it has, it is not the documented one.
        return no_answer("The response holds no answer", body)


class SdkClient:
    """Posts through an SDK's client, which brings authentication, versions and proxies.

    The body is encoded here and the response is read as plain JSON. That halves the work per call,
    and a paid reply cannot be lost to the SDK's validation.
    """

    def __init__(self, sdk: ModuleType, library: Any, timeout: float) -> None:
        import httpx2

        self._sdk, self._http, self._timeout = sdk, httpx2, timeout
        self.library = library

    async def get(self, path: str) -> Any:
        return await self.library.get(path, cast_to=self._http.Response)

    async def post(self, path: str, content: bytes) -> Any:
        return await self.library.post(path, content=content, cast_to=self._http.Response)

    @contextmanager
    def translating(self) -> Iterator[None]:
        """Raise whatever goes wrong with a call as a CallError."""
        try:
            yield
        except self._sdk.APIStatusError as error:
            response = error.response
            failure = http_failure(error.status_code, response.headers, response.text)
            raise CallError(failure, error.status_code) from None
        except (self._sdk.APIError, self._http.HTTPError, TimeoutError) as error:
            raise CallError(connection_failure(error)) from None
        except _MISSHAPEN as error:
            raise CallError(no_answer("The response cannot be read", repr(error))) from None

    async def ask(self, api: Api, call: Call) -> Outcome:
        content = msgspec.json.encode(api.write(call))
        try:
            with self.translating():
                async with asyncio.timeout(self._timeout):
                    response = await self.post(api.path, content)
            return api.outcome(json.loads(response.content))
        except CallError as error:
            return error.failure
        except (ValueError, RecursionError):
            return no_answer("The response is not JSON", response.text)


class SdkBackend(ABC):
    _api: Api
    _key: Any

    @abstractmethod
    def _connect(self) -> SdkClient: ...

    @cached_property
    def _client(self) -> SdkClient:
        """Made at the first call, so that photos are prepared while the SDK is being imported."""
        return self._connect()

    async def send(self, calls: Sequence[Call]) -> list[Outcome]:
        return [await self._client.ask(self._api, call) for call in calls]

    async def close(self) -> None:
        if client := vars(self).pop("_client", None):
            await client.library.close()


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


def split_query(url: str) -> tuple[str, dict[str, str]]:
    """An address and its query apart, since the SDKs append their paths to the whole text."""
    address, _, query = url.partition("?")
    return address, dict(parse_qsl(query, keep_blank_values=True))


def first_set(*variables: str) -> str:
    """The first of these environment variables that is set, or else the first."""
    return next((name for name in variables if os.environ.get(name)), variables[0])


def api_key(variable: str, *, required: bool = True) -> str:
    key = os.environ.get(variable, "").strip()
    if not key and required:
        raise InputError(f"{variable} is not set. Set it to your API key: export {variable}=...")
    if not (key.isascii() and key.isprintable()):
        raise InputError(f"{variable} holds characters that no key has. Copy the key again.")
    return key or "none"


def make_reply(
    text: str,
    stop: Stop,
    native_stop: object,
    body: dict[str, Any],
    usage: Usage | None,
    thoughts: Iterable[object] = (),
) -> Reply:
    model = body.get("model")
    return Reply(
        clean_text(text),
        stop,
        clean_text(str(native_stop)) if native_stop else None,
        clean_text(str(model)) if model else None,
        usage,
        thoughts=clean_text("\n\n".join(t for t in thoughts if t and isinstance(t, str))) or None,
    )


def tokens(usage: object, *path: str) -> int:
    """A count from a usage object. Servers omit or null any part, and no reply is lost to that."""
    for key in path:
        usage = usage.get(key) if isinstance(usage, dict) else None
    return int(usage) if isinstance(usage, int | float) and 0 <= usage < 1e9 else 0


def merged(body: dict[str, Any], extra: dict[str, Any]) -> dict[str, Any]:
    """The body with the extra fields. Where both have an object, it gets the fields of both."""
    body = dict(body)
    for name, value in extra.items():
        are_objects = isinstance(value, dict) and isinstance(body.get(name), dict)
        body[name] = merged(body[name], value) if are_objects else value
    return body


def given(**fields: object) -> dict[str, Any]:
    """Leave out what the user did not set: many models reject even a default value."""
    return {name: value for name, value in fields.items() if value is not None}
