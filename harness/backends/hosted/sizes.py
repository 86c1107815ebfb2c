"""Refuse a response that is too large, before it fills the memory."""

from collections.abc import AsyncIterator

import httpx2

from ...core import Failure
from ..failures import CallError

MOST_FOR_A_REPLY, MOST_FOR_A_DOWNLOAD = 100_000_000, 1_000_000_000
"""Bytes. The longest reply, with its log-probabilities, takes about a tenth of the first."""
UNCOMPRESSED = {"Accept-Encoding": "identity"}
"""Headers for every request, so that the bytes that arrive are all that the memory must hold."""


async def limit_size(response: httpx2.Response) -> None:
    """A hook for an HTTP client, which calls it before any of the body is read."""
    is_download = response.request.method == "GET" and response.is_success
    most = MOST_FOR_A_DOWNLOAD if is_download else MOST_FOR_A_REPLY
    length = response.headers.get("content-length", "")
    if length.isdecimal() and int(length) > most:
        raise _too_large(most)
    assert isinstance(response.stream, httpx2.AsyncByteStream)
    response.stream = _Limited(response.stream, most)


class _Limited(httpx2.AsyncByteStream):
    def __init__(self, stream: httpx2.AsyncByteStream, most: int) -> None:
        self._stream, self._most = stream, most

    async def __aiter__(self) -> AsyncIterator[bytes]:
        size = 0
        async for chunk in self._stream:
            if (size := size + len(chunk)) > self._most:
                raise _too_large(self._most)
            yield chunk

    async def aclose(self) -> None:
        await self._stream.aclose()


def _too_large(most: int) -> CallError:
    message = f"The response is over the limit of {most // 10**6:,} MB. Check the server's address."
    return CallError(Failure("rejected", message, maybe_billed=True))
