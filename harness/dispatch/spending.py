"""What one command has spent, and whether it may spend more."""

from dataclasses import dataclass

from ..backends import Backend, Call, Price, highest, worst_usage
from ..core import Outcome, Reply, Usage


@dataclass
class Budget:
    """One cap, which several runs may share."""

    cap: float | None
    committed: float = 0.0
    """Spent, reserved, or perhaps billed without our hearing how much."""


class Spending:
    """A call is let through only if the cap holds even when everything in flight costs its most."""

    def __init__(self, backend: Backend, price: Price | None, budget: Budget) -> None:
        self._facts, self._price, self._budget, self.cap = backend.facts, price, budget, budget.cap
        self.usd: float | None = 0.0 if price else None
        self._is_free = price is not None and not price(Usage(input=1, output=1))
        self._dearest = 0.0
        self.unconfirmed_calls = 0

    def worst(self, call: Call) -> float:
        if self._price is None or self._is_free:
            return 0.0
        sizes = [(call.photos[i].width, call.photos[i].height) for i in call.request.images]
        bound = highest(self._price, worst_usage(self._facts, call.request, sizes))
        return max(bound, self._dearest)  # A provider may bill more than its formula says.

    def reserve(self, usd: float) -> bool:
        if self.cap is not None and self._budget.committed + usd > self.cap:
            return False
        self.commit(usd)
        return True

    def commit(self, usd: float) -> None:
        self._budget.committed += usd

    def settle(self, outcome: Outcome, reserved: float, share: float = 1.0) -> float | None:
        """Swap a reservation for what the call cost, and return that if it is known."""
        if self._price and outcome.usage:
            cost = self._price(outcome.usage)
            if cost > reserved > 0:
                self._dearest = max(self._dearest, cost)
            self.commit(cost * share - reserved)
            self.usd = None if self.usd is None else self.usd + cost * share
            return cost * share
        if isinstance(outcome, Reply):
            self.usd = None
        elif outcome.maybe_billed:
            self.unconfirmed_calls += 1
        else:
            self.commit(-reserved)
        return None
