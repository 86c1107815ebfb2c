"""What a dry run shows: the requests that a command would send, and their cost."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, NotRequired, TypedDict

import msgspec

from ..core import log
from ..dispatch.spending import total


@dataclass(frozen=True, kw_only=True)
class CostEstimate:
    """What a command would send. Costs are None where the price is unknown."""

    run: Path
    status: str = "dry-run"
    counts: dict[str, int]
    """The number of `samples`, and how many are `cached`, or `failed` for an unreadable photo."""
    requests: int
    pending: int
    """How many requests wait in a batch. They are not sent again."""
    input_tokens: int
    output_tokens: int
    cost_usd: float | None
    """The expected cost in US dollars."""
    max_cost_usd: float | None
    """The cost in the worst case."""
    warnings: list[str]
    minutes: float | None = None
    """The time needed at your rate limit or the provider's last reported one; else None."""

    def to_dict(self) -> dict[str, Any]:
        """The document that `--dry-run --json` prints."""
        document: dict[str, Any] = msgspec.to_builtins(self, enc_hook=str)
        return document | {"metrics": {}}


class TotalEstimate(TypedDict):
    """The sum of the estimates of several `runs`. For a study it also lists the `errors`."""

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


def sum_of(estimates: Sequence[CostEstimate]) -> TotalEstimate:
    """Add up several runs' estimates. A sum is None if any of its parts is unknown."""
    for estimate in estimates:
        if estimate.cost_usd is None and len(estimates) > 1:
            log.warning(f"The total is unknown because {estimate.run} has no price.")
    return TotalEstimate(
        status="dry-run",
        counts={name: sum(one.counts[name] for one in estimates) for name in estimates[0].counts},
        requests=sum(one.requests for one in estimates),
        pending=sum(one.pending for one in estimates),
        input_tokens=sum(one.input_tokens for one in estimates),
        output_tokens=sum(one.output_tokens for one in estimates),
        cost_usd=total([one.cost_usd for one in estimates]),
        max_cost_usd=total([one.max_cost_usd for one in estimates]),
        minutes=total([one.minutes for one in estimates if one.requests] or [None]),
        runs=[str(one.run) for one in estimates],
    )
