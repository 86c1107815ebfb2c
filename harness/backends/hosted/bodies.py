"""What the hosted formats share in writing a request's body and reading a response's."""

import json
from collections.abc import Callable, Iterable
from typing import Any

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from ...core import Failure, Outcome, Reply, Stop, Usage, clean_text, without_keys
from ..backend import Call
from ..failures import no_answer

MISSHAPEN = (ArithmeticError, AttributeError, LookupError, TypeError, ValueError)
"""What reading a body raises if it does not have the documented shape."""
_TICKS_A_DOLLAR = 10**10


class StreamFormat(Struct, frozen=True):
    """How an endpoint streams a response."""

    fields: dict[str, Any]
    """The request fields that turn streaming on."""
    joined: Callable[[list[dict[str, Any]]], dict[str, Any] | None]
    """Builds the response from the events, or returns None if they end before it does."""
    last_events: tuple[str, ...] = ()
    """The types of the events after which nothing more is to be read."""


class Api(Struct, frozen=True):
    """One HTTP endpoint: where it is, how a call is written and how its response is read."""

    path: str
    body: Callable[[Call], dict[str, Any]]
    read: Callable[[dict[str, Any]], Outcome]
    usage: Callable[[object], Usage | None]
    """Reads a response's `usage`."""
    live_fields: Callable[[Call], dict[str, Any]] = lambda call: {}
    """The fields that a request has only outside a batch, such as its service tier."""
    stream: StreamFormat | None = None
    optional_fields: tuple[str, ...] = ()
    """The fields that are left out from then on if a server rejects them."""
    unfinished: Callable[[dict[str, Any]], str | None] = lambda body: None
    """The path at which to look again, if a response is still being written in the background."""

    def write(self, call: Call, *, live: bool = False) -> dict[str, Any]:
        """The body of a call, with the user's --extra-body merged into it."""
        body = self.body(call) | (self.live_fields(call) if live else {})
        return merged(body, call.request.params.extra_body or {})

    def outcome(self, body: object) -> Outcome:
        """What a response holds. One with no answer is still billed, if it says so."""
        if not isinstance(body, dict):
            return no_answer("The response holds no answer", body)
        try:
            found = self.read(body)
        except MISSHAPEN:
            found = no_answer("The response holds no answer", body)
        charge = _stated_charge(body.get("usage"))
        if isinstance(found, Failure):
            return replace(found, usage=self.usage(body.get("usage")), cost_usd=charge)
        return _without_keys(replace(found, cost_usd=charge) if charge else found)


def _stated_charge(usage: object) -> float | None:
    """The US dollars that a response's `usage` says were charged, as OpenRouter's and xAI's do."""
    if not isinstance(usage, dict):
        return None
    charge = _amount(usage.get("cost")) or _amount(usage.get("cost_in_usd_ticks")) / _TICKS_A_DOLLAR
    if usage.get("is_byok") and isinstance(details := usage.get("cost_details"), dict):
        charge += _amount(details.get("upstream_inference_cost"))  # Billed to the user's own key.
    return charge or None


def _amount(value: object) -> float:
    return float(value) if isinstance(value, int | float) and 0 < value < 1e15 else 0.0


def _without_keys(reply: Reply) -> Reply:
    """Mask the API keys in a reply, since a gateway may quote them."""
    text = msgspec.json.encode(reply).decode()
    if (hidden := without_keys(text)) == text:
        return reply
    # Its tokens would spell the key out.
    return replace(msgspec.json.decode(hidden, type=Reply), tokens=None)


def decoded(content: bytes) -> object:
    """The document, or else the text. A stray byte or control character costs no reply."""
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
