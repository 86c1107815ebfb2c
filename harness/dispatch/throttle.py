"""How many calls may be in flight: fewer under rate limits, and back up when they lift."""

_GAIN_PER_REPLY = 0.25


class Throttle:
    """Each call turned away gives up one slot, and four replies win one back.

    A burst of rejections thus leaves as many slots as the provider accepted. Halving instead would
    let an occasional stray 429 hold a whole run at a crawl.
    """

    def __init__(self, ceiling: int) -> None:
        self._ceiling = ceiling
        self._level = float(ceiling)

    @property
    def limit(self) -> int:
        return int(self._level)

    def succeeded(self) -> None:
        self._level = min(self._ceiling, self._level + _GAIN_PER_REPLY)

    def throttled(self) -> None:
        self._level = max(1.0, self._level - 1)
