"""The building blocks of the JSON schemas for hosted models' structured output.

They use only what every provider's strict mode takes: no bounds, patterns or optional fields.
"""

from collections.abc import Iterable, Mapping
from typing import Any

Schema = dict[str, Any]


def object_of(properties: Mapping[str, Schema]) -> Schema:
    """An object with just these properties, in this order."""
    return {
        "type": "object",
        "properties": dict(properties),
        "required": list(properties),
        "additionalProperties": False,
    }


def text(description: str) -> Schema:
    return {"type": "string", "description": description}


def whole_number(description: str) -> Schema:
    return {"type": "integer", "description": description}


def one_of(words: Iterable[str]) -> Schema:
    return {"type": "string", "enum": list(words)}


def list_of(items: Schema) -> Schema:
    return {"type": "array", "items": items}
