"""Read a streamed response, and tell one that is whole from one that broke off."""

from collections.abc import AsyncGenerator
from contextlib import aclosing
from typing import Any, cast

from msgspec.structs import replace

from ..failures import CallError, connection_failure, no_answer
from .bodies import StreamFormat, decoded

Event = dict[str, Any]
DONE = "[DONE]"
"""The last event of a Chat Completions stream, which is not JSON."""


async def read_stream(
    response: Any, stream: StreamFormat, sdk_error: type[Exception]
) -> dict[str, Any]:
    """The response that a stream stands for. Raises CallError if it is not whole.

    What becomes of the connection once the reply is whole does not matter. An SDK may raise its
    own `sdk_error` for a connection that drops.
    """
    import httpx2

    events: list[Event] = []
    source = cast(AsyncGenerator[httpx2.ServerSentEvent], aiter(httpx2.EventSource(response)))
    try:
        async with aclosing(source):
            async for sent in source:
                if sent.data.strip():
                    events.append(_readable(sent.data, events))
                    if events[-1].get("type") in stream.last_events:
                        break
    except CallError:
        # Only a format whose reply is whole before its last event can spare what follows.
        if DONE not in stream.last_events or stream.joined(events) is None:
            raise
    except (httpx2.TransportError, sdk_error) as error:
        if isinstance(error.__cause__, CallError):
            raise error.__cause__ from None
        if not _has_begun(events):
            raise CallError(connection_failure(error)) from None
    return whole_response(events, stream)


def whole_response(events: list[Event], stream: StreamFormat) -> dict[str, Any]:
    """The response that these events make up. Raises CallError if they end before it does."""
    if (body := stream.joined(events)) is None:
        raise _broke_off(events, {"message": "The stream ended early."})
    return body


def _readable(data: str, before: list[Event]) -> Event:
    """Decode an event. After an error or an unreadable one, a part of the text may be missing."""
    event = {"type": DONE} if data.strip() == DONE else decoded(data.encode())
    if not isinstance(event, dict):
        raise _broke_off(before, {"message": "An event of the stream cannot be read."})
    if event.get("error") or event.get("type") == "error":
        raise _broke_off(before, event.get("error") or event)
    return event


def _broke_off(events: list[Event], error: object) -> CallError:
    failure = no_answer("The reply broke off", {"error": error})
    return CallError(replace(failure, cause="no answer" if _has_begun(events) else None))


def _has_begun(events: list[Event]) -> bool:
    """Whether the model has written anything, which is then billed."""
    return any(event.get("type") not in ("ping", "message_start", DONE) for event in events)
