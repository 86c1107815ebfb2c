"""One attempt at a call, through a provider's SDK."""

import asyncio
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import aclosing, contextmanager
from functools import cached_property, partial
from http import HTTPStatus
from types import ModuleType
from typing import Any

import msgspec
from msgspec.structs import replace

from ...core import Failure, Outcome, StatedRateLimit, stated_rate_limits
from ..backend import Call, Target
from ..failures import CallError, connection_failure, http_failure, no_answer
from .access import split_query
from .bodies import MALFORMED_ERRORS, Api, json_or_text
from .quirks import Quirks
from .streams import read_stream

_MAX_CALL_SECONDS = 3 * 3600
"""The limit for a streamed or background call that keeps making progress."""
_CALLS_PER_CLIENT = 8
_FIRST_POLL_SECONDS, _MAX_POLL_SECONDS = 0.25, 5


class SdkClient:
    """Posts through an SDK's client, which handles authentication, versions and proxies.

    The body is encoded here and the response is read as plain JSON. That halves the work per call,
    and a paid reply cannot be lost to the SDK's validation.
    """

    def __init__(
        self, sdk: ModuleType, make: Callable[..., Any], url: str, target: Target, **options: Any
    ) -> None:
        import httpx2

        from .sizes import UNCOMPRESSED, limit_size

        self._sdk, self._http, self._target = sdk, httpx2, target
        self._quirks: Quirks | None = None
        address, query = split_query(url)
        certificates = httpx2.create_ssl_context()

        def new_client() -> Any:
            http_client = sdk.DefaultAsyncHttpxClient(
                event_hooks={"response": [limit_size]}, headers=UNCOMPRESSED, verify=certificates
            )
            usual = {"base_url": address, "default_query": query, "timeout": target.timeout}
            return make(**usual, max_retries=0, http_client=http_client, **options)

        self._new_client, self.library = new_client, new_client()
        self._calls_on = {self.library: 0}
        """How many calls each of the SDK's clients is making."""

    async def close(self) -> None:
        for client in self._calls_on:
            await client.close()

    @contextmanager
    def _client_with_room(self) -> Iterator[Any]:
        """Lend a client with few calls, since each call inspects all of its client's sockets."""
        with_room = (one for one, calls in self._calls_on.items() if calls < _CALLS_PER_CLIENT)
        client = next(with_room, None) or self._new_client()
        self._calls_on[client] = self._calls_on.get(client, 0) + 1
        try:
            yield client
        finally:
            self._calls_on[client] -= 1

    async def get(self, path: str, query: Mapping[str, Any] | None = None) -> Any:
        """Download a whole response within --timeout, even if its bytes keep trickling in."""
        async with asyncio.timeout(self._target.timeout):
            options = {"params": query} if query else {}
            return await self.library.get(path, cast_to=self._http.Response, options=options)

    async def post(self, path: str, content: bytes, client: Any = None, **options: Any) -> Any:
        return await (client or self.library).post(
            path, content=content, cast_to=self._http.Response, **options
        )

    @contextmanager
    def raising_call_errors(self) -> Iterator[None]:
        """Turn any error of the SDK, the network or a malformed body into a CallError."""
        try:
            yield
        except self._sdk.APIStatusError as error:
            response = error.response
            failure = http_failure(error.status_code, response.headers, response.text)
            raise CallError(failure, error.status_code) from None
        except (self._sdk.APIError, self._http.HTTPError, TimeoutError) as error:
            if isinstance(error.__cause__, CallError):
                raise error.__cause__ from None
            raise CallError(connection_failure(error)) from None
        except MALFORMED_ERRORS as error:
            raise CallError(no_answer("The response cannot be read", repr(error))) from None

    async def ask(self, api: Api, call: Call) -> Outcome:
        """Make one attempt at a call, adapted to the quirks of this server."""
        self._quirks = self._quirks or Quirks(api)
        body = api.write(call, live=True)
        return await self._quirks.ask(call, body, partial(self._send_body, api, call))

    async def _send_body(self, api: Api, call: Call, sent: dict[str, Any]) -> Outcome:
        """Send one body and read the outcome, or resume polling if the call has a receipt.

        A streamed or polled call times out only when the server falls silent.
        """
        content = msgspec.json.encode(sent)
        seconds = self._target.timeout_for(call.request.params)
        give_up_at = time.monotonic() + max(seconds, _MAX_CALL_SECONDS)

        def extend_deadline(extension: float = seconds) -> None:
            if not deadline.expired():
                left = min(extension, give_up_at - time.monotonic())
                deadline.reschedule(asyncio.get_running_loop().time() + left)

        receipt, body = call.receipt, None
        rate_limits: tuple[StatedRateLimit, ...] = ()
        try:
            with self.raising_call_errors():
                async with asyncio.timeout(seconds) as deadline:
                    if receipt and (path := receipt.get()):
                        body = await self._resume_polling(api, path, extend_deadline)
                    if body is None:
                        body, rate_limits = await self._post_and_read(
                            api, content, seconds, extend_deadline
                        )
                    if isinstance(body, dict) and (path := api.poll_path(body)):
                        if receipt:
                            receipt.set(path)
                        body = await self._poll(api, path, extend_deadline)
        except CallError as error:
            return error.failure
        outcome = api.outcome(body)
        if receipt and isinstance(outcome, Failure):
            receipt.set(None)
        return replace(outcome, rate_limits=rate_limits)

    async def _resume_polling(
        self, api: Api, path: str, extend_deadline: Callable[[], None]
    ) -> object:
        """Poll for a response that an earlier attempt started. Returns None if it has expired."""
        try:
            return await self._poll(api, path, extend_deadline)
        except CallError as error:
            if error.status != HTTPStatus.NOT_FOUND:
                raise
        return None

    async def _post_and_read(
        self, api: Api, content: bytes, seconds: float, extend_deadline: Callable[[float], None]
    ) -> tuple[object, tuple[StatedRateLimit, ...]]:
        """Post a body, and return the response with the rate limits that its headers state."""
        with self._client_with_room() as client:
            timeout = {"timeout": seconds}
            response = await self.post(api.path, content, client, stream=True, options=timeout)
            async with aclosing(response):
                if api.stream and "text/event-stream" in response.headers.get("content-type", ""):
                    # From here on, the HTTP client's own read timeout detects a silent server.
                    extend_deadline(_MAX_CALL_SECONDS)
                    lost = self._sdk.APIConnectionError
                    body: object = await read_stream(response, api.stream, lost)
                else:
                    body = json_or_text(await response.aread())
        return body, stated_rate_limits(dict(response.headers.multi_items()))

    async def _poll(self, api: Api, path: str, extend_deadline: Callable[[], None]) -> object:
        """Poll until a background response is finished.

        The response is already paid for, so a transient error does not end the polling.
        """
        wait = _FIRST_POLL_SECONDS
        while True:
            await asyncio.sleep(min(wait, self._target.timeout / 4))
            wait = min(1.5 * wait, _MAX_POLL_SECONDS)
            try:
                with self.raising_call_errors():
                    body = json_or_text((await self.get(path)).content)
            except CallError as error:
                if error.failure.kind != "transient":
                    raise CallError(
                        replace(error.failure, maybe_billed=True), error.status
                    ) from None
                continue
            if isinstance(body, dict) and "status" in body:
                if not api.poll_path(body):
                    return body
                extend_deadline()


class SdkBackend(ABC):
    """The base of the backends that send through the openai or the anthropic SDK."""

    _api: Api
    _key: Any

    @abstractmethod
    def _connect(self) -> SdkClient: ...

    @cached_property
    def _client(self) -> SdkClient:
        """The client, made at the first call so that photos are prepared during the import."""
        return self._connect()

    async def send(self, calls: Sequence[Call]) -> list[Outcome]:
        return [await self._client.ask(self._api, call) for call in calls]

    async def close(self) -> None:
        if client := vars(self).pop("_client", None):
            await client.close()
