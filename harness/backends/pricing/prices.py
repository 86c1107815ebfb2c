"""What tokens cost, in US dollars."""

from collections.abc import Callable
from functools import lru_cache

from ...core import Usage
from ..backend import Identity

Price = Callable[[Usage], float]

BATCH_SHARE = 0.5
_CACHE_WRITE_SURCHARGE = 0.25
_PROVIDER_IDS = {
    "gemini": "google",
    "vertex_ai": "google",
    "xai": "x-ai",
    "together_ai": "together",
}


def stated_price(read: float, written: float, cached: float | None = None) -> Price:
    """From the user's rates per million tokens."""
    saving = 0 if cached is None else read - cached

    def price(usage: Usage) -> float:
        reading = read * (usage.input + _CACHE_WRITE_SURCHARGE * usage.cache_write)
        return (reading - saving * usage.cache_read + written * usage.output) / 1e6

    return price


def list_price(identity: Identity) -> Price | None:
    """From genai-prices' offline table, or None if it does not have the model."""
    from genai_prices import Usage as Tokens
    from genai_prices import calc_price

    provider, model = identity.route, identity.model
    if provider == "litellm":
        provider, _, model = model.partition("/")

    @lru_cache(maxsize=4096)
    def price(usage: Usage) -> float:
        tokens = Tokens(
            input_tokens=max(usage.input, usage.cache_read + usage.cache_write),
            output_tokens=usage.output,
            cache_read_tokens=usage.cache_read,
            cache_write_tokens=usage.cache_write,
        )
        found = calc_price(tokens, model, provider_id=_PROVIDER_IDS.get(provider, provider))
        return float(found.total_price)

    try:
        return price if price(Usage(input=1, output=1)) > 0 else None
    except LookupError:
        return None


def highest(price: Price, usage: Usage) -> float:
    """Some models write every prompt to their cache unasked, at a higher rate."""
    return max(price(usage), price(Usage(usage.input, usage.output, cache_write=usage.input)))
