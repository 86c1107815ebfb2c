"""Read a streamed response, and tell a complete one from one that broke off.

A call is also streamed when its server rejects it otherwise, as DashScope does for Qwen's thinking
models.
"""

from collections.abc import AsyncGenerator
from contextlib import aclosing
from typing import Any, cast

from msgspec.structs import replace

from ..failures import CallError, connection_failure, no_answer
from .bodies import StreamFormat, json_or_text

Event = dict[str, Any]
DONE = "[DONE]"
"""The last event of a Chat Completions stream, which is not JSON."""


async def read_stream(
    response: Any, stream: StreamFormat, sdk_error: type[Exception]
) -> dict[str, Any]:
    """Read a stream and assemble its response. Raises CallError if the reply is incomplete.

    A connection that fails after the reply is complete does no harm. `sdk_error` is the exception
    that the SDK raises for a dropped connection.
    """
    import httpx2

    events: list[Event] = []
    source = cast(AsyncGenerator[httpx2.ServerSentEvent], aiter(httpx2.EventSource(response)))
    try:
        async with aclosing(source):
            async for sent in source:
                if sent.data.strip():
                    events.append(_decode_event(sent.data, events))
                    if events[-1].get("type") in stream.last_events:
                        break
    except CallError:
        # A Chat Completions reply is complete before [DONE], so an error after it is harmless.
        if DONE not in stream.last_events or stream.assemble(events) is None:
            raise
    except (httpx2.TransportError, sdk_error) as error:
        if isinstance(error.__cause__, CallError):
            raise error.__cause__ from None
        if not _has_begun(events):
            raise CallError(connection_failure(error)) from None
    return complete_response(events, stream)


def complete_response(events: list[Event], stream: StreamFormat) -> dict[str, Any]:
    """Assemble the response from a stream's events. Raises CallError if the stream ended early."""
    if (body := stream.assemble(events)) is None:
        raise _broke_off(events, {"message": "The stream ended early."})
    return body


def _decode_event(data: str, before: list[Event]) -> Event:
    """Decode an event.

    Raises CallError for an error or an unreadable event, since part of the text may then be
    missing.
    """
    event = {"type": DONE} if data.strip() == DONE else json_or_text(data.encode())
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
