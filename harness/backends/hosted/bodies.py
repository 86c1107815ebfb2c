"""Helpers that the hosted formats share, to write request bodies and read response bodies."""

import json
from collections.abc import Callable, Iterable
from typing import Any

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from ...core import Failure, Outcome, Reply, Stop, Usage, clean_text, without_keys
from ..backend import Call
from ..failures import no_answer

MALFORMED_ERRORS = (ArithmeticError, AttributeError, LookupError, TypeError, ValueError)
"""The errors that reading a body raises if the body does not have the documented shape."""
_TICKS_PER_DOLLAR = 10**10


class StreamFormat(Struct, frozen=True):
    """How an endpoint streams a response."""

    fields: dict[str, Any]
    """The request fields that turn streaming on."""
    assemble: Callable[[list[dict[str, Any]]], dict[str, Any] | None]
    """Builds the response from the events, or returns None if the stream ended early."""
    last_events: tuple[str, ...] = ()
    """The types of the events that end a stream."""


class Api(Struct, frozen=True):
    """One HTTP endpoint: its path, how to write a call's body and how to read the response."""

    path: str
    body: Callable[[Call], dict[str, Any]]
    read: Callable[[dict[str, Any]], Outcome]
    usage: Callable[[object], Usage | None]
    """Reads a response's `usage`."""
    live_fields: Callable[[Call], dict[str, Any]] = lambda call: {}
    """The fields that a request has only outside a batch, such as its service tier."""
    stream: StreamFormat | None = None
    optional_fields: tuple[str, ...] = ()
    """The request fields that can be dropped if a server rejects them."""
    poll_path: Callable[[dict[str, Any]], str | None] = lambda body: None
    """Returns the path to poll, if a response is still being written in the background."""

    def write(self, call: Call, *, live: bool = False) -> dict[str, Any]:
        """The body of a call, with the user's --extra-body merged in. `live` means not batched."""
        body = self.body(call) | (self.live_fields(call) if live else {})
        return merged(body, call.request.params.extra_body or {})

    def outcome(self, body: object) -> Outcome:
        """Read a response. A Failure also keeps the usage and charge that the response states."""
        if not isinstance(body, dict):
            return no_answer("The response holds no answer", body)
        try:
            found = self.read(body)
        except MALFORMED_ERRORS:
            found = no_answer("The response holds no answer", body)
        charge = _stated_charge(body.get("usage"))
        if isinstance(found, Failure):
            return replace(found, usage=self.usage(body.get("usage")), cost_usd=charge)
        return _without_keys(replace(found, cost_usd=charge) if charge else found)


def _stated_charge(usage: object) -> float | None:
    """The charge in US dollars that a response's `usage` states, as at OpenRouter and xAI."""
    if not isinstance(usage, dict):
        return None
    charge = (
        _amount(usage.get("cost")) or _amount(usage.get("cost_in_usd_ticks")) / _TICKS_PER_DOLLAR
    )
    if usage.get("is_byok") and isinstance(details := usage.get("cost_details"), dict):
        charge += _amount(details.get("upstream_inference_cost"))  # Billed to the user's own key.
    return charge or None


def _amount(value: object) -> float:
    """The value if it is a plausible positive number, or else 0."""
    return float(value) if isinstance(value, int | float) and 0 < value < 1e15 else 0.0


def _without_keys(reply: Reply) -> Reply:
    """Mask the API keys in a reply, since a gateway may quote them."""
    text = msgspec.json.encode(reply).decode()
    if (hidden := without_keys(text)) == text:
        return reply
    # The reply's list of tokens would still spell out the key.
    return replace(msgspec.json.decode(hidden, type=Reply), tokens=None)


def json_or_text(content: bytes) -> object:
    """Parse JSON leniently, so that a stray byte loses no reply. Anything else stays text."""
    text = content.decode("utf-8-sig", errors="replace")
    try:
        return json.loads(text, strict=False)
    except (ValueError, RecursionError):
        return text


def make_reply(
    text: str,
    stop: Stop,
    native_stop: object,
    body: dict[str, Any],
    usage: Usage | None,
    thoughts: Iterable[object] = (),
) -> Reply:
    """Build a Reply from the fields of a response, with every text cleaned."""
    model = body.get("model")
    return Reply(
        clean_text(text),
        stop,
        clean_text(str(native_stop)) if native_stop else None,
        clean_text(str(model)) if model else None,
        usage,
        thoughts=clean_text("\n\n".join(t for t in thoughts if t and isinstance(t, str))) or None,
    )


def token_count(usage: object, *path: str) -> int:
    """The count at this path in a usage object, or 0, since servers omit or null any part."""
    for key in path:
        usage = usage.get(key) if isinstance(usage, dict) else None
    return int(usage) if isinstance(usage, int | float) and 0 <= usage < 1e9 else 0


def merged(body: dict[str, Any], extra: dict[str, Any]) -> dict[str, Any]:
    """Merge extra fields into a body. Nested objects are merged too, and `extra` wins."""
    body = dict(body)
    for name, value in extra.items():
        are_objects = isinstance(value, dict) and isinstance(body.get(name), dict)
        body[name] = merged(body[name], value) if are_objects else value
    return body


def without_none(**fields: object) -> dict[str, Any]:
    """The fields that are not None. Many models reject a field even at its default value."""
    return {name: value for name, value in fields.items() if value is not None}
