"""The parts that every provider's request and response bodies have."""

from typing import Any

from ...core import Reply, Stop, Usage, clean_text


def make_reply(
    text: str, stop: Stop, native_stop: object, body: dict[str, Any], usage: Usage | None
) -> Reply:
    model = body.get("model")
    return Reply(
        clean_text(text),
        stop,
        clean_text(str(native_stop)) if native_stop else None,
        clean_text(str(model)) if model else None,
        usage,
    )


def tokens(usage: object, *path: str) -> int:
    """A count from a usage object. Servers omit or null any part, and no reply is lost to that."""
    for key in path:
        usage = usage.get(key) if isinstance(usage, dict) else None
    return int(usage) if isinstance(usage, int | float) and 0 <= usage < 1e9 else 0


def given(**fields: object) -> dict[str, Any]:
    """Leave out what the user did not set: many models reject even a default value."""
    return {name: value for name, value in fields.items() if value is not None}
