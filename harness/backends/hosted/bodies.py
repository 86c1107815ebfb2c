"""What the hosted formats share in writing a request's body and reading a response's."""

import json
from collections.abc import Callable, Iterable
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from ...core import Failure, Outcome, Reply, Stop, Usage, clean_text
from ..backend import Call
from ..failures import no_answer

MISSHAPEN = (ArithmeticError, AttributeError, LookupError, TypeError, ValueError)
"""What reading a body raises if it does not have the documented shape."""


class Api(Struct, frozen=True):
    """One HTTP endpoint: where it is, how a call is written and how its response is read."""

    path: str
    body: Callable[[Call], dict[str, Any]]
    read: Callable[[dict[str, Any]], Outcome]
    usage: Callable[[object], Usage | None]
    """Reads a response's `usage`."""
    live_fields: Callable[[Call], dict[str, Any]] = lambda call: {}
    """What a body gains outside a batch, so that a long call outlives a quiet connection."""
    joined: Callable[[list[dict[str, Any]]], dict[str, Any]] | None = None
    """Makes of a stream's events the response that they stand for."""
    unfinished: Callable[[dict[str, Any]], str | None] = lambda body: None
    """The path at which to look again, if a response is still being written in the background."""

    def write(self, call: Call) -> dict[str, Any]:
        """The body of a call, with the user's --extra-body merged into it."""
        return merged(self.body(call), call.request.params.extra_body or {})

    def outcome(self, body: object) -> Outcome:
        """What a response holds. One with no answer is still billed, if it says so."""
        if not isinstance(body, dict):
            return no_answer("The response holds no answer", body)
        try:
            found = self.read(body)
        except MISSHAPEN:
            found = no_answer("The response holds no answer", body)
        if isinstance(found, Failure):
            return replace(found, usage=self.usage(body.get("usage")))
        return found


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
