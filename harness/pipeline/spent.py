"""What one command spent on a run, which is no part of what the run's folder keeps."""

from collections.abc import Sequence
from typing import NamedTuple

from ..core import counted, dollars
from ..dispatch.backend_queue import BackendQueue
from ..dispatch.spending import Budget, total
from .plan import Plan


class RunCost(NamedTuple):
    """The US dollars that a command spent on one run. None means that the price is unknown."""

    usd: float | None
    possible_usd: float | None
    """The most that calls of unknown cost may add."""
    warnings: list[str]


def spent_on(plans: Sequence[Plan], budget: Budget) -> RunCost:
    """Add up what was spent on the plans of one run. Each `Dispatcher.ask` for it made one."""
    last = plans[-1]
    spendings = [queue.spending for plan in plans for queue in plan.queues if queue.is_used]
    if spendings:
        usd = total([spending.usd for spending in spendings])
    else:  # Nothing was spent, but an unknown price is never shown as zero.
        is_unpriced = any(reply.cost_usd is None for reply in last.journal.replies())
        usd = None if is_unpriced and not last.job.experiment.cost.price else 0.0
    possible, warnings = total([0.0, *(spending.possible_usd for spending in spendings)]), []
    if calls := sum(spending.unconfirmed_calls for spending in spendings):
        at_most = "" if possible is None else f", up to {dollars(possible)}"
        warnings.append(
            f"{counted(calls, 'call')} ended with no word of the cost. "
            f"The provider may still bill for that{at_most}, and the amount spent leaves it out."
        )
    if usd and budget.max_cost is not None and budget.spent > budget.max_cost:
        warnings.append(
            f"--max-cost ${budget.max_cost:g} was passed: a call with no worst case cost more "
            "than was left."
        )
    return RunCost(usd, possible, warnings)


def cost_of(queues: Sequence[BackendQueue]) -> RunCost:
    """Add up what was spent through some queues."""
    spendings = [queue.spending for queue in queues if queue.is_used]
    usd = total([0.0, *(spending.usd for spending in spendings)])
    return RunCost(usd, total([0.0, *(spending.possible_usd for spending in spendings)]), [])
