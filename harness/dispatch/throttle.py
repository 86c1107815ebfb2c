"""How many calls may be in flight: fewer under rate limits, and back up when they lift."""

_GAIN_PER_REPLY = 0.25


class Throttle:
    def __init__(self, ceiling: int) -> None:
        self._ceiling = ceiling
        self._level = float(ceiling)
        self.epoch = 0
        """Counts the cuts. Calls that left before a cut say nothing about the level after it."""

    @property
    def limit(self) -> int:
        return int(self._level)

    def succeeded(self) -> None:
        self._level = min(self._ceiling, self._level + _GAIN_PER_REPLY)

    def throttled(self, sent_in_epoch: int) -> None:
        if sent_in_epoch == self.epoch:
            self._level = max(1.0, self._level / 2)
            self.epoch += 1
