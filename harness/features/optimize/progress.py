"""Report the many rounds of requests of one search as the progress of one run."""

from ...pipeline.dispatcher import Dispatcher, OnProgress
from ...pipeline.progress import Progress, RunProgress


class SearchProgress:
    """Turns a Dispatcher's reports, which count only the current round, into running totals."""

    def __init__(
        self, dispatcher: Dispatcher, on_progress: OnProgress | None, label: str, expected: int
    ) -> None:
        """`expected` is about how many samples the whole search will ask about."""
        self._dispatcher, self._on_progress, self._label = dispatcher, on_progress, label
        self._expected: int | None = expected
        dispatcher.on_progress = self._show

    def expect_no_more(self) -> None:
        """Note that the next round is the last, so that the total becomes exact."""
        self._expected = None

    def _show(self, current: Progress) -> None:
        if not self._on_progress:
            return
        done = self._dispatcher.samples_done
        to_ask = done + current.total - current.done
        if self._expected is not None:
            to_ask = max(to_ask + 1, self._expected)
        run = RunProgress(self._label, done, to_ask, "done" if done == to_ask else "asking")
        self._on_progress(Progress(done, to_ask, self._dispatcher.total_spending.usd, (run,)))
