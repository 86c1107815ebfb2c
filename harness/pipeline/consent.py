"""Ask the user before a command spends much."""

from collections.abc import Callable, Sequence

from ..backends.backend import Backend
from ..backends.pricing.prices import Price, stated_price
from ..core import InputError, Usage, dollars, log
from ..dispatch.backend_queue import BackendQueue
from .estimate import TotalEstimate
from .plan import Plan

Confirm = Callable[[float], bool]
"""Is given the expected cost in US dollars, and returns whether to go on."""
CONFIRM_ABOVE_USD = 25
_ASSUMED_RATES = (10, 50)
"""The dollars per million tokens, in and out, at which a model with no known price is counted."""


class Consent:
    """Asks once for a whole command, when its expected total passes CONFIRM_ABOVE_USD."""

    def __init__(self, confirm: Confirm | None, max_cost: float | None) -> None:
        self._confirm, self._max_cost = confirm, max_cost
        self._is_given = max_cost is not None  # Giving --max-cost is consent in itself.

    def expire(self) -> None:
        """Forget a consent that was given to an estimate. One to a --max-cost still holds."""
        self._is_given = self._max_cost is not None

    def unaffordable_plans(self, plans: Sequence[Plan]) -> dict[Plan, InputError]:
        """Find the runs that --max-cost would leave with no reply while others spent the money."""
        if self._max_cost is None or len(plans) < 2:
            return {}
        first_calls = {plan: usd for plan in plans if (usd := plan.first_call_usd())}
        too_dear = {plan: usd for plan, usd in first_calls.items() if usd > self._max_cost}
        # A command that collects a batch must go on, however low its budget.
        if len(too_dear) in (0, len(first_calls)) or any(plan.waits_for_batch for plan in plans):
            return {}
        return {
            plan: InputError(
                f"--max-cost ${self._max_cost:g}: one call to {plan.job.spec.model} can cost up to "
                f"{dollars(usd)}, so that run would get no reply. Raise --max-cost, or lower "
                "--max-tokens."
            )
            for plan, usd in too_dear.items()
        }

    def warn_if_over_budget(self, plans: Sequence[Plan]) -> None:
        """Say beforehand that --max-cost will not cover several runs."""
        if self._max_cost is None or len(plans) < 2:
            return
        if (usd := sum(plan.expected_usd(_price_of) for plan in plans)) > self._max_cost:
            log.warning(f"All the runs need about ${usd:,.2f}, so --max-cost will end them early.")

    def require(self, plans: Sequence[Plan], spent_before: float) -> None:
        """Raise InputError if the plans, on top of what was spent before, lack consent."""
        if self._is_given:
            return
        if usd := sum(plan.expected_usd(_price_of) for plan in plans):
            is_guessed = any(_is_guessed(queue) for plan in plans for queue in plan.queues)
            self._require(spent_before + usd, is_guessed)

    def require_for(self, backend: Backend, estimate: TotalEstimate) -> None:
        """Raise InputError if a whole estimate of calls to one backend lacks consent."""
        if (usd := estimate["cost_usd"]) is not None:
            self._require(usd, False)
        elif backend.limits.billed:
            usage = Usage(estimate["input_tokens"], estimate["output_tokens"])
            self._require(stated_price(*_ASSUMED_RATES)(usage), True)

    def _require(self, usd: float, is_guessed: bool) -> None:
        if self._is_given or usd <= CONFIRM_ABOVE_USD:
            return
        if self._confirm and self._confirm(usd):
            self._is_given = True
        elif is_guessed:
            raise InputError(
                f"A model's price is unknown. At a dear model's rates this would cost ${usd:,.2f}, "
                f"and over ${CONFIRM_ABOVE_USD} needs your consent. Pass --price INPUT,OUTPUT in "
                "US dollars per million tokens, and --max-cost with the most that you will spend."
            )
        else:
            raise InputError(
                f"This is expected to cost ${usd:,.2f}, and over ${CONFIRM_ABOVE_USD} needs your "
                "consent. Pass --max-cost with the most that you will spend, or see the details "
                "with --dry-run."
            )


def _price_of(queue: BackendQueue) -> Price | None:
    if _is_guessed(queue):
        return stated_price(*_ASSUMED_RATES)
    return queue.spending.price if queue.spending.has_price else None


def _is_guessed(queue: BackendQueue) -> bool:
    """True if a provider bills for the queue's calls, at a price that is unknown."""
    return queue.spending.price is None and queue.backend.limits.billed
