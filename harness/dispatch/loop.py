"""An event loop that Ctrl-C winds down gently, so that paid replies can still arrive."""

import asyncio
import math
import signal
import threading
import time
from collections.abc import Callable, Coroutine
from contextlib import suppress
from typing import Any

from ..core import INTERRUPTED_TWICE, log

_POLL_SECONDS = 0.2
_SECONDS_TO_CANCEL = 2
"""How long cancelled work is waited for. Code that blocks cannot be cancelled."""


class InterruptibleLoop:
    """Runs coroutines, one after another, on one event loop in a background thread.

    Unlike the main thread, a background thread can run a loop inside a notebook, and never gets a
    KeyboardInterrupt in the middle of saving a reply. The loop runs only during `run`.
    """

    def __init__(self) -> None:
        self._runner = asyncio.Runner(loop_factory=asyncio.new_event_loop)
        self._idle = threading.Event()
        self._idle.set()

    @property
    def is_stuck(self) -> bool:
        """True if the last work was given up while it still blocked the loop."""
        return not self._idle.is_set()

    def run(
        self,
        work: Coroutine[Any, Any, None],
        wind_down: Callable[[], Coroutine[Any, Any, None]] = lambda: asyncio.sleep(0),
    ) -> bool:
        """Run the work to its end, and return whether the user interrupted it.

        The first Ctrl-C runs `wind_down`, and cancels the work when that returns. The second
        cancels it at once.
        """
        loop = self._runner.get_loop()
        task = loop.create_task(work)

        def wind_down_then_cancel() -> None:
            winding_down = loop.create_task(wind_down())
            winding_down.add_done_callback(lambda _: task.cancel())
            task.add_done_callback(lambda _: winding_down.cancel())

        def on_interrupt(count: int) -> None:
            loop.call_soon_threadsafe(task.cancel if count > 1 else wind_down_then_cancel)
            if count == 1:
                with suppress(OSError):  # The terminal may be gone, and the replies matter more.
                    log.warning("Waiting for paid replies. Ctrl-C again to stop now.")

        interrupts = self._in_thread(lambda: self._runner.run(asyncio.wait([task])), on_interrupt)
        # Ray removes the SIGTERM handler, so install it again. That is impossible outside the main
        # thread, and for a handler that was not set from Python.
        with suppress(ValueError, TypeError):
            signal.signal(signal.SIGTERM, signal.getsignal(signal.SIGTERM))
        if task.done() and not task.cancelled() and (error := task.exception()):
            while isinstance(error, ExceptionGroup):
                error = error.exceptions[0]
            raise error
        return interrupts > 0

    def close(self) -> None:
        if not self.is_stuck:
            self._in_thread(self._runner.close, lambda count: None)

    def _in_thread(self, call: Callable[[], object], on_interrupt: Callable[[int], None]) -> int:
        """Wait for a call in another thread, and return how often the user pressed Ctrl-C."""

        def run() -> None:
            try:
                call()
            finally:
                self._idle.set()

        self._idle.clear()
        threading.Thread(target=run, name="harness-dispatch", daemon=True).start()
        interrupts = handled = 0
        give_up = math.inf
        while time.monotonic() < give_up:
            try:
                if handled < interrupts:  # In the try, as another Ctrl-C may come meanwhile.
                    handled = interrupts
                    on_interrupt(handled)
                if self._idle.wait(_POLL_SECONDS):  # Windows delivers no Ctrl-C to an endless wait.
                    break
            except KeyboardInterrupt:
                interrupts += 1
                if interrupts == 2:
                    give_up = time.monotonic() + _SECONDS_TO_CANCEL
                    INTERRUPTED_TWICE.set()
        return interrupts
