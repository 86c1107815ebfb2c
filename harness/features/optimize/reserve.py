"""Work out how much of the budget the verdict needs, so that the search cannot spend it."""

from collections.abc import Mapping

from ...pipeline.estimate import CostEstimate
from ...pipeline.job import Job

MARGIN = 1.25
"""Money is set aside for this many times the expected cost."""


class Reserve:
    """The cost of asking the starting prompt, and the dearest other, about the held-out samples."""

    def __init__(self, estimates: Mapping[Job, CostEstimate], max_cost: float | None) -> None:
        """`estimates` has each prompt's estimate for those samples, the starting prompt's first."""
        self._estimates, self._start = estimates, next(iter(estimates))
        self._usd = {job: estimate.cost_usd or 0.0 for job, estimate in estimates.items()}
        self._max_cost, self._has_learnt = max_cost, False

    @property
    def is_a_guess(self) -> bool:
        """True if there is a budget to keep, and no reply has yet shown what a sample costs."""
        return self._max_cost is not None and any(self._usd.values()) and not self._has_learnt

    @property
    def usd(self) -> float:
        """The dollars to keep back.

        The verdict's last call also needs room for its worst case. The search leaves that much
        unspent, since its own last call needed it too.
        """
        dearest = max(usd for job, usd in self._usd.items() if job is not self._start)
        return MARGIN * (self._usd[self._start] + dearest)

    def learn(self, job: Job, usd_per_sample: float) -> None:
        """Take note of what a job's samples have really cost."""
        counts = self._estimates.get(job, self._estimates[self._start]).counts
        unasked, expected = counts["samples"] - counts["failed"], 0.0
        if job in self._estimates:
            unasked, expected = unasked - counts["cached"], self._estimates[job].cost_usd or 0
        self._usd[job], self._has_learnt = max(expected, usd_per_sample * unasked), True
