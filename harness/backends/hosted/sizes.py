"""Refuse a response that is too large, before it fills the memory."""

from collections.abc import AsyncIterator

import httpx2

from ...core import Failure
from ..failures import CallError

MOST_FOR_A_REPLY, MOST_FOR_A_DOWNLOAD = 100_000_000, 1_000_000_000
"""In bytes. The longest reply with log-probabilities takes about a tenth of the first limit."""
UNCOMPRESSED = {"Accept-Encoding": "identity"}
"""Headers for every request. A compressed body could expand far beyond the limit."""


async def limit_size(response: httpx2.Response) -> None:
    """A response hook for the HTTP client, which runs before any of the body is read."""
    is_download = response.request.method == "GET" and response.is_success
    max_bytes = MOST_FOR_A_DOWNLOAD if is_download else MOST_FOR_A_REPLY
    length = response.headers.get("content-length", "")
    if length.isdecimal() and int(length) > max_bytes:
        raise _too_large(max_bytes)
    assert isinstance(response.stream, httpx2.AsyncByteStream)
    response.stream = _LimitedStream(response.stream, max_bytes)


class _LimitedStream(httpx2.AsyncByteStream):
    def __init__(self, stream: httpx2.AsyncByteStream, max_bytes: int) -> None:
        self._stream, self._max_bytes = stream, max_bytes

    async def __aiter__(self) -> AsyncIterator[bytes]:
        size = 0
        async for chunk in self._stream:
            if (size := size + len(chunk)) > self._max_bytes:
                raise _too_large(self._max_bytes)
            yield chunk

    async def aclose(self) -> None:
        await self._stream.aclose()


def _too_large(max_bytes: int) -> CallError:
    message = (
        f"The response is over the limit of {max_bytes // 10**6:,} MB. Check the server's address."
    )
    return CallError(Failure("rejected", message, maybe_billed=True))
