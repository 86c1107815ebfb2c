"""What one command has spent."""

from ..backends import Price
from ..core import Outcome, Reply


class Spending:
    def __init__(self, price: Price | None) -> None:
        self._price = price
        self.usd: float | None = 0.0 if price else None

    def charge(self, outcome: Outcome) -> float | None:
        if self._price is None or outcome.usage is None:
            if isinstance(outcome, Reply):
                self.usd = None
            return None
        cost = self._price(outcome.usage)
        if self.usd is not None:
            self.usd += cost
        return cost
