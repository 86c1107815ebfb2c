"""How many tokens a request will be billed for, and what they cost in US dollars."""

import math
import time
from collections.abc import Callable, Sequence
from datetime import UTC, datetime
from functools import lru_cache

from ...core import Request, Usage
from ..backend import Identity
from .model_facts import ModelFacts

Price = Callable[[Usage], float]

BATCH_PRICE_SHARE = 0.5
"""The price of a batched request, as a share of the usual price."""
_CACHE_WRITE_SURCHARGE = 0.25
_PROVIDER_IDS = {
    "gemini": "google",
    "bedrock": "aws",
    "vertex": "google",
    "vertex_ai": "google",
    "xai": "x-ai",
    "together_ai": "together",
}

Size = tuple[int, int]
_TILE_PIXELS = 512
_CHARS_PER_TOKEN = 4.7  # Measured on the built-in prompt with OpenAI's cl100k tokeniser.
_TOKENS_PER_MESSAGE = 5
# For a model with no published formula: a typical rule, and the most that any known rule bills.
_GUESSED_PATCH_PIXELS = 28
_GUESSED_MAX_PHOTO_TOKENS = 2500
_WORST_PHOTO_TOKENS = 6404
_TOOL_INSTRUCTION_TOKENS = 1000
"""An upper bound on the instructions that a provider adds to a request with tools."""


def stated_price(read: float, written: float, cached: float | None = None) -> Price:
    """A Price from the user's rates per million input, output and cached input tokens."""
    saving = 0 if cached is None else read - cached

    def price(usage: Usage) -> float:
        reading = read * (usage.input + _CACHE_WRITE_SURCHARGE * usage.cache_write)
        return (reading - saving * usage.cache_read + written * usage.output) / 1e6

    return price


def list_price(identity: Identity, facts: ModelFacts) -> Price | None:
    """A model's Price in genai-prices' offline table, or None if the table lacks the model.

    A known model has its maker's price, whichever route reaches it.
    """
    provider, model = identity.route, identity.model
    if provider == "litellm":
        provider, _, model = model.partition("/")
    if facts.maker:
        provider, model = facts.maker, facts.name

    def price(usage: Usage) -> float:
        minute = int(time.time()) // 60
        return _listed_usd(_PROVIDER_IDS.get(provider, provider), model, usage, minute)

    try:
        return price if price(Usage(input=1, output=1)) > 0 else None
    except LookupError:
        return None


@lru_cache(maxsize=4096)
def _listed_usd(provider: str, model: str, usage: Usage, minute: int) -> float:
    """Look up a cost at a minute of Unix time, since prices change by the date and by the hour."""
    from genai_prices import Usage as Tokens
    from genai_prices import calc_price

    tokens = Tokens(
        input_tokens=max(usage.input, usage.cache_read + usage.cache_write),
        output_tokens=usage.output,
        cache_read_tokens=usage.cache_read,
        cache_write_tokens=usage.cache_write,
    )
    moment = datetime.fromtimestamp(60 * minute, UTC)
    found = calc_price(tokens, model, provider_id=provider, genai_request_timestamp=moment)
    return float(found.total_price)


def worst_cost(price: Price, usage: Usage) -> float:
    """The most that this usage can cost, since some models write every prompt to their cache."""
    return max(price(usage), price(Usage(usage.input, usage.output, cache_write=usage.input)))


def expected_input_tokens(facts: ModelFacts, request: Request, sizes: Sequence[Size]) -> int:
    """The input tokens that a request with photos of these sizes is likely to be billed for."""
    text = sum(_TOKENS_PER_MESSAGE + len(m.text) / _CHARS_PER_TOKEN for m in request.messages)
    text += len(request.tool_text) / _CHARS_PER_TOKEN
    return round(text) + sum(_photo_tokens(facts, size) for size in sizes)


def cumulative_input_tokens(
    facts: ModelFacts, request: Request, sizes: Sequence[Size]
) -> list[int]:
    """The expected input tokens of a request, as a running total after each of its parts."""
    photos, total, totals = iter(sizes), 0.0, []
    for message in request.messages:
        total += _TOKENS_PER_MESSAGE
        for part in message.parts:
            if isinstance(part, str):
                total += len(part) / _CHARS_PER_TOKEN
            else:
                total += _photo_tokens(facts, next(photos))
            totals.append(round(total))
    return totals


def worst_usage(facts: ModelFacts, request: Request, sizes: Sequence[Size]) -> Usage:
    """The most that a request can use: a token for each byte, and a reply of `max_tokens`."""
    text = sum(4 * _TOKENS_PER_MESSAGE + len(m.text.encode()) for m in request.messages)
    if request.params.tools:
        text += _TOOL_INSTRUCTION_TOKENS + len(request.tool_text.encode())
    photos = sum(
        _photo_tokens(facts, size) if facts.tokens else max(_WORST_PHOTO_TOKENS, _patches(size))
        for size in sizes
    )
    return Usage(input=text + photos, output=facts.max_tokens_to_send(request.params))


def _photo_tokens(facts: ModelFacts, size: Size) -> int:
    if (rule := facts.tokens) is None:
        return min(_GUESSED_MAX_PHOTO_TOKENS, _patches(size))
    width, height = facts.images.fit(*size)
    tiles = math.ceil(width / _TILE_PIXELS) * math.ceil(height / _TILE_PIXELS)
    patches = facts.images.patches(width, height)
    return rule.base + rule.per_tile * tiles + math.ceil(rule.per_patch * patches)


def _patches(size: Size) -> int:
    return math.ceil(size[0] / _GUESSED_PATCH_PIXELS) * math.ceil(size[1] / _GUESSED_PATCH_PIXELS)
