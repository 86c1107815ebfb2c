"""What tokens cost."""

from collections.abc import Callable

from ..core import Usage
from .backend import Identity

Price = Callable[[Usage], float]

_PROVIDER_IDS = {
    "gemini": "google",
    "vertex_ai": "google",
    "xai": "x-ai",
    "together_ai": "together",
}


def find_price(identity: Identity) -> Price | None:
    """The list price in US dollars from genai-prices' offline table, or None if it has none."""
    from genai_prices import Usage as Tokens
    from genai_prices import calc_price

    provider, model = identity.route, identity.model
    if provider == "litellm":
        provider, _, model = model.partition("/")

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
