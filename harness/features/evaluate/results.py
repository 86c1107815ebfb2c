"""The results of several models' runs, with their comparison."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, TypedDict

from ...dispatch.spending import total
from ...runs.finding import open_runs
from ...runs.resolver_choice import AS_WRITTEN
from ...runs.result import Result
from ...runs.summary import as_html, as_text
from ...storage.scores import RunStatus
from ..compare.grouping import leaderboards_of
from ..compare.leaderboards import Standings, overview_rows


class CostFields(TypedDict):
    """The certain cost, and the most that may have been spent besides. None means unknown."""

    cost_usd: float | None
    possible_cost_usd: float | None


@dataclass(frozen=True, kw_only=True, repr=False)
class Results:
    """The results of several backends' runs, and their comparison.

    Index it or loop over it to get each Result, or pass it to any function that takes several runs.
    """

    status: RunStatus
    """"incomplete" if any run is incomplete or could not begin, and otherwise "complete"."""
    cost_usd: float | None
    """What this command certainly spent; None where a price is unknown."""
    possible_cost_usd: float | None
    """The most that this command may have spent besides, on calls whose cost is unknown."""
    runs: list[Result]
    """Each backend's Result, in the order that the backends were given."""
    comparison: list[Standings]
    """A leaderboard for each test set, with the runs ranked and tested against the best."""
    errors: list[dict[str, str]]
    """Each `backend` that could not begin once others had been paid for, and its `error`."""

    def to_dict(self) -> dict[str, Any]:
        """The document that `--json` prints. Its keys are this class's fields."""
        return vars(self) | {"runs": [result.to_dict() for result in self.runs]}

    def __iter__(self) -> Iterator[Result]:
        return iter(self.runs)

    def __len__(self) -> int:
        return len(self.runs)

    def __getitem__(self, index: int) -> Result:
        return self.runs[index]

    def __repr__(self) -> str:
        return "\n\n".join(as_text(_sentences(b), overview_rows(b)) for b in self.comparison)

    def _repr_html_(self) -> str:
        return "".join(as_html(_sentences(b), overview_rows(b)) for b in self.comparison)


def _sentences(leaderboard: Standings) -> list[str]:
    caveats = [f"Scored with {AS_WRITTEN}."] if leaderboard["names_as_written"] else []
    return [leaderboard["verdict"], *caveats]


def gather_results(results: Sequence[Result], errors: Sequence[dict[str, str]] = ()) -> Results:
    """Gather several runs' results, with their total cost and their comparison."""
    complete = not errors and all(result.status == "complete" for result in results)
    return Results(
        status="complete" if complete else "incomplete",
        **spending_of(results),
        runs=list(results),
        comparison=comparison_of(results),
        errors=list(errors),
    )


def only_retired_are_incomplete(results: Sequence[Result]) -> bool:
    """True if some runs are incomplete, and all of those because their models are retired."""
    return {result.retired for result in results if result.status != "complete"} == {True}


def spending_of(results: Sequence[Result]) -> CostFields:
    """What one command spent on all these runs."""
    return CostFields(
        cost_usd=total([result.cost_usd for result in results]),
        possible_cost_usd=total([result.possible_cost_usd for result in results]),
    )


def comparison_of(results: Sequence[Result]) -> list[Standings]:
    """Make a leaderboard for each test set among these runs."""
    if not results:
        return []
    return [leaderboard.to_dict() for leaderboard in leaderboards_of(open_runs(results, ""))]
