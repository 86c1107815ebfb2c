"""The price of a run, and the estimate that is shown before it."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, NotRequired, TypedDict

import msgspec

from ..backends.backend import Backend
from ..backends.pricing.prices import Price, list_price, stated_price
from ..core import InputError
from ..settings import Settings


@dataclass(frozen=True, kw_only=True)
class CostEstimate:
    """What a command would send. Costs are None where the price is unknown."""

    run: Path
    status: str = "dry-run"
    counts: dict[str, int]
    """`samples`, and of those the `cached` ones and the `failed` ones, whose photos cannot open."""
    requests: int
    pending: int
    """Requests that wait in a batch, and are not sent again."""
    input_tokens: int
    output_tokens: int
    cost_usd: float | None
    max_cost_usd: float | None
    warnings: list[str]
    minutes: float | None = None
    """How long it takes at the rate limit that is given, or was last heard; None without one."""

    def to_dict(self) -> dict[str, Any]:
        """The document that `--dry-run --json` prints."""
        document: dict[str, Any] = msgspec.to_builtins(self, enc_hook=str)
        return document | {"metrics": {}}


class TotalEstimate(TypedDict):
    """The sum of several `runs`' estimates. A study's also lists its `errors`."""

    status: Literal["dry-run"]
    counts: dict[str, int]
    requests: int
    pending: int
    input_tokens: int
    output_tokens: int
    cost_usd: float | None
    max_cost_usd: float | None
    minutes: float | None
    runs: list[str]
    errors: NotRequired[list[dict[str, str | None]]]


def find_price(
    backend: Backend, settings: Settings, how: str = "as --price INPUT,OUTPUT"
) -> Price | None:
    """The stated or the list price. `how` tells the user where to state one."""
    if settings["price"]:
        return stated_price(*settings["price"])
    if backend.limits.free:
        return stated_price(0, 0)
    price = list_price(backend.identity, backend.facts)
    if price is None and settings["max_cost"] is not None:
        raise InputError(
            f"--max-cost: the price of {backend.identity.model} is unknown, so no cap can be kept. "
            f"Give it {how} in US dollars per million tokens."
        )
    return price
