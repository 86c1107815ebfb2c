"""The contents of metrics.json."""

from collections.abc import Mapping, Sequence
from typing import Annotated, Any, Literal, TypedDict, cast

from msgspec import Meta, Struct

from ..stats.intervals import Estimate

RunStatus = Literal["complete", "incomplete"]


class Counts(TypedDict):
    """How a run's `samples` ended. `cached` ones needed no call, and are among the others."""

    samples: int
    answered: int
    invalid: int
    refused: int
    truncated: int
    failed: int
    cached: int


def summed_counts(tallies: Sequence[Mapping[str, Any]]) -> Counts:
    """Add up tallies of samples, by the names that Counts has."""
    sums = {name: sum(tally.get(name, 0) for tally in tallies) for name in Counts.__annotations__}
    return cast(Counts, sums)


class Scores(Struct, frozen=True, kw_only=True):
    """A run's scores, with what they were computed from. An older run lacks the optional fields."""

    scorer: int
    """The SCORER_VERSION that computed the scores."""
    interval: str = "95%, delete-one-cluster jackknife with Wilson"
    journal_bytes: int
    """The size of the journal that was scored. A larger journal means that the scores are stale."""
    journal_replies: int | None = None
    cost_usd: float | None
    """What all the run's replies cost, whichever command bought them."""
    published: dict[str, float | None] | None = None
    """The values that an earlier scorer gave the same replies, which nothing can compute again."""
    status: RunStatus
    counts: Counts
    served_models: dict[str, int]
    headline: Annotated[list[str], Meta(min_length=1)]
    warnings: list[str]
    notice: str | None = None
    taxonomy: dict[str, Any] | None = None
    names_as_written: bool = False
    curves: dict[str, Any] = {}
    metrics: dict[str, Estimate]

    def values(self) -> dict[str, float | None]:
        """The value of each metric, without its interval."""
        return {name: estimate.value for name, estimate in self.metrics.items()}
