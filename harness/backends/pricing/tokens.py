"""How many tokens a request will be billed for, before it is sent."""

import math
from collections.abc import Sequence

from ...core import Request, Usage
from .model_facts import ModelFacts

Size = tuple[int, int]

_TILE = 512
_CHARS_PER_TOKEN = 4.7  # Measured on the built-in prompt with OpenAI's cl100k tokeniser.
_TOKENS_PER_MESSAGE = 5
# For a model with no published formula: a middling guess, and the most that any known rule bills.
_GUESSED_PATCH, _GUESSED_MOST = 28, 2500
_MOST_FOR_ANY_PHOTO = 6404


def expected_input(facts: ModelFacts, request: Request, sizes: Sequence[Size]) -> int:
    text = sum(_TOKENS_PER_MESSAGE + len(m.text) / _CHARS_PER_TOKEN for m in request.messages)
    return round(text) + sum(_photo_tokens(facts, size) for size in sizes)


def worst_usage(facts: ModelFacts, request: Request, sizes: Sequence[Size]) -> Usage:
    """No token is shorter than a byte, and no reply is longer than its cap."""
    text = sum(4 * _TOKENS_PER_MESSAGE + len(m.text.encode()) for m in request.messages)
    photos = sum(
        _photo_tokens(facts, size) if facts.tokens else max(_MOST_FOR_ANY_PHOTO, _patches(size))
        for size in sizes
    )
    return Usage(input=text + photos, output=request.params.max_tokens)


def _photo_tokens(facts: ModelFacts, size: Size) -> int:
    if (rule := facts.tokens) is None:
        return min(_GUESSED_MOST, _patches(size))
    width, height = facts.images.fit(*size)
    tiles = math.ceil(width / _TILE) * math.ceil(height / _TILE)
    patches = facts.images.patches(width, height)
    return rule.base + rule.per_tile * tiles + math.ceil(rule.per_patch * patches)


def _patches(size: Size) -> int:
    return math.ceil(size[0] / _GUESSED_PATCH) * math.ceil(size[1] / _GUESSED_PATCH)
