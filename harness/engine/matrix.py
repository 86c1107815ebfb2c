"""Several runs under one estimate, one consent and one cap."""

from collections.abc import Sequence
from typing import Any

from ..core import log
from ..dispatch import Budget
from .costs import CONFIRM_ABOVE_USD, CostEstimate, too_dear
from .preparing import PreparedRun
from .result import Result
from .running import Confirm, OnProgress, ask_and_score


class Matrix:
    def __init__(self, estimates: Sequence[CostEstimate], cap: float | None) -> None:
        self._estimates, self._budget = estimates, Budget(cap)
        self.results: list[Result] = []

    def estimate(self) -> dict[str, Any]:
        """The sum of the runs' estimates, in the shape of one."""
        each = [estimate.to_dict() for estimate in self._estimates]
        sums = ("requests", "pending", "input_tokens", "output_tokens", "cost_usd", "max_cost_usd")
        counts = {
            key: sum(e["counts"][key] for e in each) for key in ("samples", "cached", "failed")
        }
        total = {key: _total([e[key] for e in each]) for key in sums}
        for unpriced in (e for e in each if e["cost_usd"] is None):
            log.warning(f"The total is unknown because {unpriced['run']} has no price.")
        return {"status": "dry-run", "counts": counts, **total, "runs": [e["run"] for e in each]}

    def check_keys(self, prepared_runs: Sequence[PreparedRun]) -> None:
        """Refuse a missing key before the first run is paid for."""
        for prepared, estimate in zip(prepared_runs, self._estimates, strict=True):
            if estimate.requests and not prepared.backend.limits.in_process:
                prepared.backend.open()

    def get_consent(self, confirm: Confirm | None) -> None:
        usd = sum(estimate.cost_usd or 0 for estimate in self._estimates)
        if self._budget.cap is not None and usd > self._budget.cap:
            log.warning(
                f"All the runs need about ${usd:,.2f}, so --max-cost will cut the last short."
            )
        if usd > CONFIRM_ABOVE_USD and self._budget.cap is None and not (confirm and confirm(usd)):
            raise too_dear(usd)

    def run(self, prepared: PreparedRun, on_progress: OnProgress | None) -> Result:
        self.results.append(ask_and_score(prepared, on_progress, lambda usd: True, self._budget))
        return self.results[-1]

    @property
    def spent(self) -> float | None:
        usd: float | None = _total([result.cost_usd for result in self.results])
        return usd


def _total(amounts: Sequence[Any]) -> Any:
    return None if None in amounts else sum(amounts)
