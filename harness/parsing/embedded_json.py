"""Find the JSON in a reply, with or without fences and prose around it."""

import json
import re
from collections.abc import Iterator
from itertools import islice
from typing import Any

_OPENING = re.compile(r'\{\s*"')
_MOST_ATTEMPTS = 200
_decode = json.JSONDecoder(strict=False).raw_decode


def json_objects(text: str) -> Iterator[dict[str, Any]]:
    """Yield each outermost object that decodes."""
    end = 0
    for opening in islice(_OPENING.finditer(text), _MOST_ATTEMPTS):
        if opening.start() >= end:
            try:
                found, end = _decode(text, opening.start())
            except (ValueError, RecursionError):
                continue
            yield found
