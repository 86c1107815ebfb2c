"""Ask the user before a command spends much."""

from collections.abc import Callable

from ..backends.backend import Backend
from ..backends.pricing.prices import Price, stated_price
from ..core import InputError

Confirm = Callable[[float], bool]
"""Is given the expected cost in US dollars, and returns whether to go on."""
CONFIRM_ABOVE_USD = 25
_DEAR_RATES = (10, 50)


class Consent:
    """Keeps a command's expected total, and asks once, when that passes what needs no consent."""

    def __init__(self, confirm: Confirm | None, *, has_cap: bool) -> None:
        """A cap is consent in itself."""
        self._confirm, self.is_given = confirm, has_cap
        self.expected_usd, self._is_guess = 0.0, False

    def expect(
        self, backend: Backend, price: Price | None, cost_at: Callable[[Price], float]
    ) -> None:
        """Add some requests to the total. A provider's model with no price counts as a dear one."""
        if price:
            self.expected_usd += cost_at(price)
        elif backend.limits.billed:
            self.expected_usd += cost_at(stated_price(*_DEAR_RATES))
            self._is_guess = True

    def require(self, besides: float = 0) -> None:
        """Raise InputError if the total and `besides` need a consent that is not given."""
        usd = self.expected_usd + besides
        if self.is_given or usd <= CONFIRM_ABOVE_USD:
            return
        if self._confirm and self._confirm(usd):
            self.is_given = True
        elif self._is_guess:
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
