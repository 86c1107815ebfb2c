"""One attempt at a call, through a provider's SDK."""

import asyncio
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import aclosing, contextmanager
from functools import cached_property, partial
from http import HTTPStatus
from types import ModuleType
from typing import Any

import msgspec
from msgspec.structs import replace

from ...core import Allowance, Failure, Outcome, stated_allowances
from ..backend import Call, Target
from ..failures import CallError, connection_failure, http_failure, no_answer
from .access import split_query
from .bodies import MISSHAPEN, Api, decoded
from .quirks import Quirks
from .streams import read_stream

_LONGEST_CALL = 3 * 3600
"""Seconds, for a streamed or background call that keeps showing signs of life."""
_FIRST_POLL, _SLOWEST_POLL = 0.25, 5


class SdkClient:
    """Posts through an SDK's client, which brings authentication, versions and proxies.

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
        self.library = make(
            base_url=address,
            default_query=query,
            max_retries=0,
            timeout=target.timeout,
            http_client=sdk.DefaultAsyncHttpxClient(
                event_hooks={"response": [limit_size]}, headers=UNCOMPRESSED
            ),
            **options,
        )

    async def get(self, path: str) -> Any:
        """The whole response, within --timeout however slowly it trickles in."""
        async with asyncio.timeout(self._target.timeout):
            return await self.library.get(path, cast_to=self._http.Response)

    async def post(self, path: str, content: bytes, **options: Any) -> Any:
        return await self.library.post(
            path, content=content, cast_to=self._http.Response, **options
        )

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
            if isinstance(error.__cause__, CallError):
                raise error.__cause__ from None
            raise CallError(connection_failure(error)) from None
        except MISSHAPEN as error:
            raise CallError(no_answer("The response cannot be read", repr(error))) from None

    async def ask(self, api: Api, call: Call) -> Outcome:
        """Make one attempt, in the form that this server turns out to take."""
        self._quirks = self._quirks or Quirks(api)
        body = api.write(call, live=True)
        return await self._quirks.ask(call, body, partial(self._ask_with, api, call))

    async def _ask_with(self, api: Api, call: Call, sent: dict[str, Any]) -> Outcome:
        """A call that streams or is polled times out only by falling silent."""
        content = msgspec.json.encode(sent)
        seconds, give_up = self._target.timeout_for(call.request.params), time.monotonic()
        give_up += max(seconds, _LONGEST_CALL)

        def heard(patience: float = seconds) -> None:
            if not deadline.expired():
                left = min(patience, give_up - time.monotonic())
                deadline.reschedule(asyncio.get_running_loop().time() + left)

        receipt, body = call.receipt, None
        allowances: tuple[Allowance, ...] = ()
        try:
            with self.translating():
                async with asyncio.timeout(seconds) as deadline:
                    if receipt and (path := receipt.get()):
                        body = await self._polled_again(api, path, heard)
                    if body is None:
                        body, allowances = await self._posted(api, content, seconds, heard)
                    if isinstance(body, dict) and (path := api.unfinished(body)):
                        if receipt:
                            receipt.set(path)
                        body = await self._polled(api, path, heard)
        except CallError as error:
            return error.failure
        outcome = api.outcome(body)
        if receipt and isinstance(outcome, Failure):
            receipt.set(None)
        return replace(outcome, allowances=allowances)

    async def _polled_again(self, api: Api, path: str, heard: Callable[[], None]) -> object:
        """A response that an earlier try or command lost sight of. None if it has expired."""
        try:
            return await self._polled(api, path, heard)
        except CallError as error:
            if error.status != HTTPStatus.NOT_FOUND:
                raise
        return None

    async def _posted(
        self, api: Api, content: bytes, seconds: float, heard: Callable[[float], None]
    ) -> tuple[object, tuple[Allowance, ...]]:
        response = await self.post(api.path, content, stream=True, options={"timeout": seconds})
        async with aclosing(response):
            if api.stream and "text/event-stream" in response.headers.get("content-type", ""):
                heard(_LONGEST_CALL)  # From here the HTTP client's own timeout notices silence.
                body: object = await read_stream(response, api.stream, self._sdk.APIConnectionError)
            else:
                body = decoded(await response.aread())
        return body, stated_allowances(dict(response.headers.multi_items()))

    async def _polled(self, api: Api, path: str, heard: Callable[[], None]) -> object:
        """The response once it is finished. It is paid for, so a failed look is not the end."""
        wait = _FIRST_POLL
        while True:
            await asyncio.sleep(min(wait, self._target.timeout / 4))
            wait = min(1.5 * wait, _SLOWEST_POLL)
            try:
                with self.translating():
                    body = decoded((await self.get(path)).content)
            except CallError as error:
                if error.failure.kind != "transient":
                    raise CallError(
                        replace(error.failure, maybe_billed=True), error.status
                    ) from None
                continue
            if isinstance(body, dict) and "status" in body:
                if not api.unfinished(body):
                    return body
                heard()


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
