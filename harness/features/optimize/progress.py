"""Report the many askings of one search as the progress of one run."""

from ...pipeline.dispatcher import Dispatcher, OnProgress
from ...pipeline.progress import Progress, RunProgress


class SearchProgress:
    """Turns the Dispatcher's reports, which count only the current asking, into running totals."""

    dispatcher: Dispatcher

    def __init__(self, on_progress: OnProgress | None, label: str, expected: int) -> None:
        self._on_progress, self._label = on_progress, label
        self.expected: int | None = expected
        """About how many samples the whole search asks about. None during the last asking."""

    def show(self, current: Progress) -> None:
        if not self._on_progress:
            return
        done = self.dispatcher.samples_done
        to_ask = done + current.total - current.done
        if self.expected is not None:
            to_ask = max(to_ask + 1, self.expected)
        run = RunProgress(self._label, done, to_ask, "done" if done == to_ask else "asking")
        self._on_progress(Progress(done, to_ask, self.dispatcher.total_spending.usd, (run,)))
