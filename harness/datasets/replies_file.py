"""Replies that were gathered elsewhere, as JSON Lines."""

import json
from pathlib import Path

from ..core import InputError, clean_text
from ..files.folders import portable_name
from ..files.text import read_text

_SHAPE = 'Each line must be {"image": path within --data, "reply": text or null}.'


def read_replies(path: Path, data: Path) -> dict[str, str | None]:
    """Map each image to its reply. A retry may follow a null, but two answers cannot both stand."""
    replies: dict[str, str | None] = {}
    prefixes = [portable_name(str(root)) + "/" for root in (data, data.resolve())]
    for number, line in enumerate(read_text(path).split("\n"), 1):
        if not line.strip():
            continue
        image, reply = _entry(line, f"{path}, line {number}")
        image = next((image.removeprefix(p) for p in prefixes if image.startswith(p)), image)
        earlier = replies.get(image)
        if earlier is not None and reply not in (None, earlier):
            raise InputError(
                f"{path}, line {number}: {image} already has a different reply. Delete one."
            )
        replies[image] = earlier if reply is None else reply
    if replies and all(reply is None for reply in replies.values()):
        raise InputError(f"{path}: no line has a reply. {_SHAPE}")
    return replies


def _entry(line: str, where: str) -> tuple[str, str | None]:
    try:
        entry = json.loads(line.lstrip("\ufeff"))
    except (ValueError, RecursionError):
        raise InputError(f"{where}: this is not JSON. {_SHAPE}") from None
    if not isinstance(entry, dict):
        raise InputError(f"{where}: this is not a JSON object. {_SHAPE}")
    image = entry.get("image", entry.get("image_path"))
    reply = entry.get("reply", entry.get("response"))
    if not isinstance(image, str):
        raise InputError(f"{where}: no image is named. {_SHAPE}")
    if not isinstance(reply, str | None):
        raise InputError(f"{where}: the reply is not text. {_SHAPE}")
    return portable_name(image.strip()), reply and clean_text(reply)
